"""Moves pods one at a time on the reference scheduler, within a plan's limits. It never looks ahead."""

from collections.abc import Callable

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.solver.greedy.plugins.priority_sort import queue_order
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.state import Residents
from kubeplace.solver.options import Options
from kubeplace.solver.plans.limits import LOADED, capacity
from kubeplace.solver.problem.arrays import Mask
from kubeplace.solver.problem.movable import movability

NODES_TO_TRY = 20
"""For each Pending pod that needs room made."""


class Mover:
    def __init__(self, cluster: Cluster, options: Options, should_stop: Callable[[], bool] | None = None) -> None:
        self.cluster, self.options = cluster, options
        self.scheduler = Scheduler(cluster, options.scheduler, seed=options.seed)
        self.movability = movability(cluster, options)
        self.closed: Mask = self.movability.drained.copy()
        """Nodes that take no more pods."""
        self.stopped = False
        self._should_stop = should_stop
        self._capacity = np.maximum(cluster.allocatable[:, LOADED].T, 1)
        self._limit = capacity(cluster, options.max_load)[:, LOADED].T
        self._size = (cluster.requested / np.maximum(cluster.allocatable.sum(axis=0), 1)).sum(axis=1)

    def out_of_time(self) -> bool:
        self.stopped = self.stopped or (self._should_stop is not None and self._should_stop())
        return self.stopped

    @property
    def moves(self) -> int:
        """A pod counts once, however often it has moved."""
        home = self.cluster.node_of
        return int(np.count_nonzero((self.scheduler.node_of != home) & (home >= 0)))

    @property
    def within_max_moves(self) -> bool:
        return self.options.max_moves is None or self.moves <= self.options.max_moves

    def load(self) -> np.ndarray:
        """Each node's mean share of cpu and memory in use."""
        shares: np.ndarray = (self.scheduler.state.requested[LOADED] / self._capacity).mean(axis=0)
        return shares

    def tenants(self, node: int) -> list[int]:
        """The pods that keep the node from being freed, the largest first."""
        residents = self.scheduler.state.tracker(Residents).on[node]
        return sorted((pod for pod in residents if not self.movability.daemon[pod]), key=lambda pod: -self._size[pod])

    def may_move(self, pod: int) -> bool:
        return bool(self.movability.movable[pod] or self.movability.queued[pod])

    def has_headroom(self, pod: int) -> Mask:
        """The open nodes that the pod would not fill beyond `max_load`."""
        if self.options.max_load >= 100:
            return ~self.closed
        state = self.scheduler.state
        after = state.requested[LOADED] + state.loads[pod, 0, LOADED, None]
        mask: Mask = ~self.closed & (after <= self._limit).all(axis=0)
        return mask

    def destinations(self, pod: int) -> Mask:
        nodes = self.scheduler.feasible(pod) & self.has_headroom(pod)
        return nodes & self.cluster.node_lookup.ready if self.cluster.node_of[pod] >= 0 else nodes

    def schedule(self, pod: int, among: Mask | bool = True, *, fullest: bool = False) -> bool:
        """Places the pod where the scheduler would, or on the fullest node that takes it."""
        nodes = np.flatnonzero(self.destinations(pod) & among)
        if len(nodes):
            node = nodes[self.load()[nodes].argmax()] if fullest else self.scheduler.best_node(pod, nodes)
            self.scheduler.place(pod, int(node))
        return bool(len(nodes))

    def waiting(self) -> list[int]:
        pods = np.flatnonzero(self.movability.queued & (self.scheduler.node_of < 0))
        return queue_order(self.scheduler.state, pods.tolist())

    def place_pending(self) -> None:
        while sum(not self.out_of_time() and self.schedule(pod) for pod in self.waiting()):
            pass

    def empty(self, node: int, among: Mask | bool = True) -> int | None:
        """Moves the node's pods away and closes it. If one cannot go, changes nothing and returns that pod."""
        pods = self.tenants(node)
        stuck = next((pod for pod in pods if not self.may_move(pod)), None)
        if stuck is not None:
            return stuck
        mark, was_closed = self.scheduler.checkpoint(), self.closed[node]
        self.closed[node] = True
        for pod in pods:
            self.scheduler.evict(pod)
            if not (self.schedule(pod, among, fullest=True) and self.within_max_moves):
                self.scheduler.rollback(mark)
                self.closed[node] = was_closed
                return pod
        return None

    def try_move(self, pod: int, place: Callable[[int], bool]) -> bool:
        """Evicts the pod and calls `place` with the node that it left. Undoes both unless that succeeds."""
        home, mark = int(self.scheduler.node_of[pod]), self.scheduler.checkpoint()
        self.scheduler.evict(pod)
        moved = place(home) and self.within_max_moves
        if not moved:
            self.scheduler.rollback(mark)
        return moved

    def make_room_for(self, pod: int) -> bool:
        """Places a Pending pod on one of the nodes that lack least, after sending its pods elsewhere one by one."""
        allocatable, need = self.cluster.allocatable, self.cluster.requested[pod]
        nodes = np.flatnonzero(self.scheduler.fixed_mask(pod) & (allocatable >= need).all(axis=1) & ~self.closed)
        shortage = (self.scheduler.state.requested.T[nodes] + need - allocatable[nodes]).clip(0)
        nearest = nodes[np.argsort((shortage / np.maximum(need, 1)).sum(axis=1), kind="stable")]
        return any(self._clear(node, pod) for node in nearest[:NODES_TO_TRY].tolist())

    def _clear(self, node: int, pod: int) -> bool:
        mark, elsewhere = self.scheduler.checkpoint(), np.arange(len(self.closed)) != node

        def send_away(other: int) -> bool:
            return self.try_move(other, lambda _: self.schedule(other, elsewhere))

        if any(
            send_away(other) and self.schedule(pod, ~elsewhere) for other in filter(self.may_move, self.tenants(node))
        ):
            return True
        self.scheduler.rollback(mark)
        return False
