"""VolumeBinding's score, which runs only with the StorageCapacityScoring feature gate."""

from collections import defaultdict

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import PersistentVolumeClaim
from kubeplace.model.quantity import scheduler_units
from kubeplace.solver.greedy.claims import sufficient_capacities, tracks_capacity
from kubeplace.solver.greedy.framework import MAX_SCORE, Integers, PerNode
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.volume_pool import volume_pool


@per_cluster
def _volume_sizes(cluster: Cluster, storage_class: str) -> Integers:
    """The last entry stands for no volume."""
    volumes = volume_pool(cluster, storage_class).volumes
    return np.array([*(scheduler_units("storage", volume.size) for volume in volumes), 0], dtype=np.int64)


@per_cluster
def _node_capacities(cluster: Cluster, storage_class: str, size: int) -> Integers:
    """-1 where the driver reports none."""
    found = np.full(len(cluster.nodes), -1)
    for item in sufficient_capacities(cluster, storage_class, size) if tracks_capacity(cluster, storage_class) else ():
        found[cluster.node_lookup.label_selector(item.node_topology)] = scheduler_units("storage", item.capacity or 0)
    return found


def capacity_scores(
    cluster: Cluster, table: Integers, matches: list[tuple[PersistentVolumeClaim, PerNode]], nodes: Integers
) -> Integers:
    """The mean over classes of how full the matched volumes get or, on a node without any, the reported capacity."""
    static = np.zeros(len(nodes), dtype=np.bool_)
    for _, position in matches:
        static |= position >= 0
    sums: dict[str, Integers] = defaultdict(lambda: np.zeros((3, len(nodes)), dtype=np.int64))
    for claim, position in matches:
        requested, capacity, claims = sums[claim.storage_class]
        reported = _node_capacities(cluster, claim.storage_class, claim.size)[nodes]
        provisioned = ~static & (reported >= 0)
        counts = provisioned | (position >= 0)
        claims += counts
        requested += counts * scheduler_units("storage", claim.size)
        capacity += _volume_sizes(cluster, claim.storage_class)[position]
        capacity[provisioned] = reported[provisioned]
    total, classes = np.zeros((2, len(nodes)), dtype=np.int64)
    for requested, capacity, claims in sums.values():
        used = np.where(requested < capacity, requested * MAX_SCORE // np.maximum(capacity, 1), MAX_SCORE)
        total += table[used] * (claims > 0)
        classes += claims > 0
    scores: Integers = (2 * total + classes) // np.maximum(2 * classes, 1)
    return scores
