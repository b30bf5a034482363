"""Where the pods are now, and what they have taken."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kubeplace.model.cluster import Cluster, Version
from kubeplace.model.lookup import Indices, Mask
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import Integers
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.non_zero import non_zero_requests


class Reservation(NamedTuple):
    """What Reserve settled for a claim that waits for its first consumer."""

    volume: str | None
    """The PersistentVolume that it took, or None if one is made for `node`."""
    node: int


class Tracker:
    """Something derived from the placement. It is built when first needed, and then told of each change."""

    def __init__(self, state: ClusterState) -> None:
        self.state = state

    def update(self, pod: int, node: int, change: int) -> None:
        """The pod came to the node (+1) or left it (-1)."""
        raise NotImplementedError

    def catch_up(self) -> None:
        for pod, node in enumerate(self.state.node_of.tolist()):
            if node >= 0:
                self.update(pod, node, 1)


SomeTracker = TypeVar("SomeTracker", bound=Tracker)


def _load(cluster: Cluster, version: Version, pod: Pod) -> tuple[Integers, Integers]:
    requests = cluster.requests(pod)
    return requests.counted, non_zero_requests(cluster, version, pod) if pod.spec.init_containers else requests.non_zero


@per_cluster
def _loads(cluster: Cluster, version: Version) -> Integers:
    _, first, shape = np.unique(cluster.shape_of, return_index=True, return_inverse=True)
    rows = [_load(cluster, version, cluster.pods[pod]) for pod in first.tolist()]
    return np.array(rows, dtype=np.int64).reshape(len(rows), 2, len(cluster.resources))[shape]


class ClusterState:
    def __init__(self, cluster: Cluster, version: Version, node_of: Indices, *, oversights: bool = False) -> None:
        self.cluster = cluster
        self.version = version
        self.oversights = oversights
        self.node_of = np.array(node_of, dtype=np.int32)
        self.pods = list(cluster.pods)
        """Each pod as it is now, which after an eviction is its replacement."""
        self.shapes: list[int] = cluster.shape_of.tolist()
        self.loads = _loads(cluster, version).copy()
        """For each pod, its part of Requested and of NonZeroRequested."""

        # Resources by nodes, so that one resource is contiguous.
        self.allocatable = np.ascontiguousarray(cluster.allocatable.T)
        placed = self.node_of >= 0
        sums = np.zeros((len(cluster.nodes), *self.loads.shape[1:]), dtype=np.int64)
        np.add.at(sums, self.node_of[placed], self.loads[placed])
        self._sums = np.ascontiguousarray(sums.transpose(1, 2, 0))
        self.requested: Integers = self._sums[0]
        self.non_zero_requested: Integers = self._sums[1]

        self.reservations: dict[str, Reservation] = {}
        self.taken_volumes: dict[str, Mask] = {}
        self.trial_changes: dict[int, int] = {}
        """The pods that a trial has added to its node (+1) or taken off it (-1)."""
        self.prepared: dict[Hashable, Any] = {}
        """What the plugins made of each shape and family. A tracker clears it when that no longer holds."""
        self._trackers: dict[type[Tracker], Any] = {}

    def tracker(self, kind: type[SomeTracker]) -> SomeTracker:
        found: SomeTracker | None = self._trackers.get(kind)
        if found is None:
            found = self._trackers[kind] = kind(self)
            found.catch_up()
        return found

    def forget(self, kind: type[Tracker]) -> None:
        self._trackers.pop(kind, None)
        self.prepared.clear()

    def add(self, pod: int, node: int) -> None:
        self.node_of[pod] = node
        self._sums[:, :, node] += self.loads[pod]
        for tracker in self._trackers.values():
            tracker.update(pod, node, 1)

    def discard(self, pod: int) -> None:
        node = self.node_of.item(pod)
        self.node_of[pod] = -1
        self._sums[:, :, node] -= self.loads[pod]
        for tracker in self._trackers.values():
            tracker.update(pod, node, -1)

    def become(self, pod: int, successor: Pod, shape: int) -> None:
        """Changes a pod that is off any node. Its namespace and labels stay."""
        self.pods[pod], self.shapes[pod] = successor, shape
        self.loads[pod] = _load(self.cluster, self.version, successor)

    def try_adding(self, pod: int, node: int) -> None:
        self.add(pod, node)
        if self.trial_changes.pop(pod, 0) == 0:
            self.trial_changes[pod] = 1

    def try_discarding(self, pod: int) -> None:
        self.discard(pod)
        if self.trial_changes.pop(pod, 0) == 0:
            self.trial_changes[pod] = -1

    @contextmanager
    def trial_with(self, pods: Iterable[int], node: int) -> Iterator[None]:
        """The node with these pods added for the time being."""
        added = list(pods)
        for pod in added:
            self.try_adding(pod, node)
        try:
            yield
        finally:
            for pod in added:
                self.try_discarding(pod)


class Residents(Tracker):
    """The pods on each node."""

    def __init__(self, state: ClusterState) -> None:
        super().__init__(state)
        self.on: list[set[int]] = [set() for _ in state.cluster.nodes]

    def update(self, pod: int, node: int, change: int) -> None:
        if change > 0:
            self.on[node].add(pod)
        else:
            self.on[node].remove(pod)
