"""Counts of pods per topology domain, kept up to date as pods come and go."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Indices, Mask
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import Integers, Nodes, PerNode
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.state import ClusterState, Tracker

Key = TypeVar("Key", bound=Hashable)

DENSE_FROM = 64
"""Most tallies have a few domains. Only one with this many is worth the memory of an array over all nodes."""


@per_cluster
def own_domains(cluster: Cluster) -> Indices:
    """Each node as a domain of its own."""
    return np.arange(len(cluster.nodes), dtype=np.int32)


class Tally:
    __slots__ = ("_counted", "_dense", "counts", "domains")

    def __init__(self, domains: Indices, counted: Mask | None = None) -> None:
        """Pods count only on the `counted` nodes, and never on a node whose domain is -1."""
        self.domains = domains
        self.counts: dict[int, int] = {}
        """Only the domains that are not at zero."""
        self._counted = counted
        self._dense: Integers | None = None

    def add(self, node: int, change: int) -> None:
        domain = self.domains.item(node)
        if domain < 0 or (self._counted is not None and not self._counted.item(node)):
            return
        count = self.counts.pop(domain, 0) + change
        if count:
            self.counts[domain] = count
        if self._dense is not None:
            self._dense[domain] = count

    def at(self, nodes: Nodes) -> PerNode:
        """The count in each node's domain."""
        if isinstance(nodes, int):
            return self.counts.get(self.domains.item(nodes), 0)
        if not self.counts:
            return 0
        dense = self._dense
        if dense is None:
            # The last entry stays 0, for domain -1.
            dense = np.zeros(len(self.domains) + 1, dtype=np.int64)
            dense[list(self.counts)] = list(self.counts.values())
            if len(self.counts) >= DENSE_FROM:
                self._dense = dense
        return dense.take(self.domains[nodes])

    def is_zero(self, nodes: Nodes) -> PerNode:
        return self.at(nodes) == 0


class Census(Tracker):
    """Tallies of the pods that selectors match."""

    def __init__(self, state: ClusterState) -> None:
        super().__init__(state)
        self._tallies: dict[Hashable, Tally] = {}
        self._watching: dict[int, list[Tally]] = {}
        self.size = 0
        """How many pairs of pod and tally are kept."""

    def tally(self, key: Hashable, pods: Callable[[], Indices], domains: Indices, counted: Mask | None = None) -> Tally:
        """The key must determine all the other arguments."""
        tally = self._tallies.get(key)
        if tally is None:
            tally = self._tallies[key] = Tally(domains, counted)
            members = pods()
            self.size += len(members) + DENSE_FROM
            for pod, node in zip(members.tolist(), self.state.node_of[members].tolist(), strict=True):
                self._watching.setdefault(pod, []).append(tally)
                if node >= 0:
                    tally.add(node, 1)
        return tally

    def update(self, pod: int, node: int, change: int) -> None:
        for tally in self._watching.get(pod, ()):
            tally.add(node, change)

    def catch_up(self) -> None:
        """Each tally counts for itself when it is made."""


class Holdings(Tracker, Generic[Key]):
    """Tallies of the pods that hold something, such as a port, by what they hold."""

    reads_requests = True
    """If not, pods that differ only in their requests are asked once."""

    def __init__(self, state: ClusterState) -> None:
        super().__init__(state)
        self._tallies: dict[Key, Tally] = {}
        self._known: dict[int, tuple[Tally, ...]] = {}

    def held_by(self, pod: Pod) -> Iterable[Key]:
        raise NotImplementedError

    def new_tally(self, key: Key) -> Tally:
        return Tally(own_domains(self.state.cluster))

    def holders(self, key: Key) -> Tally:
        tally = self._tallies.get(key)
        if tally is None:
            tally = self._tallies[key] = self.new_tally(key)
        return tally

    def tallies_of(self, pod: int) -> tuple[Tally, ...]:
        shape = self.state.shapes[pod]
        like = shape if self.reads_requests else self.state.cluster.family(shape)
        tallies = self._known.get(like)
        if tallies is None:
            tallies = self._known[like] = tuple(map(self.holders, self.held_by(self.state.pods[pod])))
        return tallies

    def update(self, pod: int, node: int, change: int) -> None:
        for tally in self.tallies_of(pod):
            tally.add(node, change)
