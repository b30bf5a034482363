"""The cluster part of the way to an end state: who has yet to leave, which seats are open, and what fits now."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from operator import add, le, sub
from typing import Any, NamedTuple

import numpy as np

from kubeplace.model.objects import HOSTNAME_LABEL
from kubeplace.solver.greedy.framework import Rejection
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.plans.limits import LOADED, arrival_requests, capacity, node_requests
from kubeplace.solver.plans.ties import TieReader
from kubeplace.solver.problem.arrays import Integers, Placement
from kubeplace.solver.problem.movable import Movability

Amounts = tuple[int, ...]
Zone = tuple[int, ...] | None
"""A node's domains under a class's spread and affinity keys, the hostname aside. None for no node."""
Mark = tuple[int, int]
NO_ROOM = Rejection("NodeResourcesFit", ("no room",), resolvable=True)


class Move(NamedTuple):
    pod: int
    source: int
    """-1 for a Pending pod."""
    target: int


class Board:
    """A *leaver* has yet to reach its place, and may take any open *seat* of its class.

    `lift` and `put` change this and the reference together. Resource sums only guide the search and keep `--max-load`:
    the reference has the last word.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        ties: TieReader,
        movability: Movability,
        max_load: float,
        target: Placement,
        like: Integers,
    ) -> None:
        cluster = self.cluster = scheduler.cluster
        self.scheduler, self.ties = scheduler, ties
        self.class_of: list[int] = like.tolist()
        self.leavers: dict[int, int] = {}
        """The node that each is on, or was lifted from."""
        self.leavers_on: dict[int, dict[int, None]] = defaultdict(dict)
        self.seats: dict[int, dict[Zone, dict[int, int]]] = defaultdict(dict)
        """By class, zone and node."""
        self.surplus: Counter[tuple[int, Zone]] = Counter()
        """A class's leavers in a zone, less its seats there."""
        self.need: dict[int, Amounts] = {}
        """By class."""
        self.held: dict[int, Amounts] = {}
        """What each leaver takes from its node."""
        self.moves: list[Move] = []
        self._parking: dict[int, int] = {}
        self._zones: dict[int, list[Zone]] = {}
        """By class and node. The last entry stands for no node."""
        self._zones_by_keys: dict[tuple[str, ...], list[Zone]] = {}
        self._journal: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

        # The profile may ignore a resource, and then the end state can exceed it.
        limit = np.maximum(cluster.allocatable, node_requests(cluster, target))
        if max_load < 100:
            limit[:, LOADED] = capacity(cluster, max_load)[:, LOADED]
        self.room: list[Amounts] = list(map(tuple, (limit - node_requests(cluster, cluster.node_of)).tolist()))
        self.promised: list[Amounts] = [(0,) * limit.shape[1]] * len(limit)
        """What each node's open seats need."""
        self._add_differences(target)

        self.quota = [*(item.most for item in movability.wave_limits), movability.max_wave_evictions]
        """The evictions that each limit still allows in this wave. The cluster's comes last."""
        self._full_quota = self.quota.copy()
        self.limits_of = {pod: [-1] for pod, node in self.leavers.items() if node >= 0}
        for number, item in enumerate(movability.wave_limits):
            for pod in item.pods.tolist():
                if pod in self.limits_of:
                    self.limits_of[pod].append(number)

    def _add_differences(self, target: Placement) -> None:
        """A pod stays if another of its class would take its place."""
        pods = np.flatnonzero(target != self.cluster.node_of)
        changes = list(zip(pods.tolist(), self.cluster.node_of[pods].tolist(), target[pods].tolist(), strict=True))
        wanted = Counter((self.class_of[pod], node) for pod, _, node in changes)
        for pod, home, _ in changes:
            pod_class = self.class_of[pod]
            if pod_class not in self.need:
                self._learn_class(pod)
            if wanted[pod_class, home]:
                wanted[pod_class, home] -= 1
            else:
                self._enlist(pod, home, tuple(self.cluster.requested[pod].tolist()))
        for (pod_class, node), count in wanted.items():
            if count and node >= 0:
                self._open(pod_class, node, count)

    def _learn_class(self, pod: int) -> None:
        ties, pod_class = self.ties.on_arrival(pod), self.class_of[pod]
        named = {spread.key for spread in ties.spreads} | {term.key for term in ties.affinity + ties.anti_affinity}
        keys = tuple(sorted(named - {HOSTNAME_LABEL}))
        if keys not in self._zones_by_keys:
            domains = [self.cluster.node_lookup.domains(key).tolist() for key in keys]
            zones = [tuple(column[node] for column in domains) for node in range(len(self.cluster.nodes))]
            self._zones_by_keys[keys] = [*zones, None]
        self._zones[pod_class] = self._zones_by_keys[keys]
        self.need[pod_class] = tuple(arrival_requests(self.cluster, pod).tolist())

    # Questions

    def zone(self, pod_class: int, node: int) -> Zone:
        return self._zones[pod_class][node]

    def open_seats(self) -> Iterator[tuple[int, int]]:
        """Each class with each node on which it has a seat."""
        return ((number, node) for number, zones in self.seats.items() for nodes in zones.values() for node in nodes)

    def fits(self, amounts: Amounts, node: int) -> bool:
        room = self.room[node]
        return all(map(le, amounts, room)) or all(a <= free or not a for a, free in zip(amounts, room, strict=True))

    def is_settled(self, node: int) -> bool:
        """Whether all its seats could be taken with nobody leaving. Taking one of them then costs no one any room."""
        return self.fits(self.promised[node], node)

    def may_lift(self, pod: int) -> bool:
        return all(map(self.quota.__getitem__, self.limits_of.get(pod, ())))

    def refusal(self, pod: int, node: int) -> Rejection | None:
        return self.scheduler.check(pod, node) if self.fits(self.need[self.class_of[pod]], node) else NO_ROOM

    # Changes

    def lift(self, pod: int) -> None:
        """Evicts a leaver, if it is on a node."""
        node = self.leavers[pod]
        self._set_lifted(pod, node, 1)
        self._journal.append((self._set_lifted, (pod, node, -1)))
        if node >= 0:
            self.scheduler.evict(pod)

    def put(self, pod: int, node: int) -> None:
        """Places a lifted pod in one of its class's seats."""
        source, pod_class = self.leavers[pod], self.class_of[pod]
        self.scheduler.place(pod, node)
        self._open(pod_class, node, -1)
        self._discharge(pod)
        self.room[node] = tuple(map(sub, self.room[node], self.need[pod_class]))
        self.moves.append(Move(pod, source, node))
        self._journal.append((self._take_back, ()))

    def move_seat(self, pod_class: int, old: int, new: int) -> None:
        """Between waves only, as is `park`."""
        self._open(pod_class, old, -1)
        self._open(pod_class, new, 1)

    def park(self, pod: int, node: int) -> None:
        """Puts the pod in a class of its own with one seat, on this node. Once there it rejoins its class."""
        self._parking[pod] = pod_class = self.class_of[pod]
        source, own = self.leavers[pod], -1 - pod
        self._discharge(pod)
        self.class_of[pod], self.need[own], self._zones[own] = own, self.need[pod_class], self._zones[pod_class]
        self._enlist(pod, source, self.held[pod])
        self._open(own, node, 1)

    def mark(self) -> Mark:
        return len(self._journal), self.scheduler.checkpoint()

    def undo(self, mark: Mark) -> None:
        while len(self._journal) > mark[0]:
            action, arguments = self._journal.pop()
            action(*arguments)
        self.scheduler.rollback(mark[1])

    def finish_wave(self) -> list[Move]:
        wave, self.moves = self.moves, []
        self.quota = self._full_quota.copy()
        self._journal.clear()
        for pod, _, node in wave:
            if pod in self._parking:
                self.class_of[pod] = self._parking.pop(pod)
                self._enlist(pod, node, self.need[self.class_of[pod]])
        return wave

    def _set_lifted(self, pod: int, node: int, sign: int) -> None:
        if sign > 0:
            del self.leavers_on[node][pod]
        else:
            self.leavers_on[node][pod] = None
        if node >= 0:
            self.room[node] = tuple(map(add if sign > 0 else sub, self.room[node], self.held[pod]))
            for limit in self.limits_of[pod]:
                self.quota[limit] -= sign

    def _take_back(self) -> None:
        pod, source, node = self.moves.pop()
        pod_class = self.class_of[pod]
        self.room[node] = tuple(map(add, self.room[node], self.need[pod_class]))
        self._open(pod_class, node, 1)
        self.leavers[pod] = source
        self.surplus[pod_class, self.zone(pod_class, source)] += 1

    def _enlist(self, pod: int, node: int, held: Amounts) -> None:
        pod_class = self.class_of[pod]
        self.leavers[pod], self.held[pod] = node, held
        self.leavers_on[node][pod] = None
        self.surplus[pod_class, self.zone(pod_class, node)] += 1

    def _discharge(self, pod: int) -> None:
        pod_class = self.class_of[pod]
        self.surplus[pod_class, self.zone(pod_class, self.leavers.pop(pod))] -= 1

    def _open(self, pod_class: int, node: int, count: int) -> None:
        zone = self.zone(pod_class, node)
        nodes = self.seats[pod_class].setdefault(zone, {})
        nodes[node] = nodes.get(node, 0) + count
        if not nodes[node]:
            del nodes[node]
        self.surplus[pod_class, zone] -= count
        need = self.need[pod_class]
        self.promised[node] = tuple([total + count * a for total, a in zip(self.promised[node], need, strict=True)])
