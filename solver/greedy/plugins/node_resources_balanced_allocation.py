"""Prefers nodes whose resources end up equally full.

The floating-point operations are in kube-scheduler's order: any other gives other results at integer boundaries.
"""

import numpy as np

from kubeplace.model.cluster import Cluster, Version
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import MAX_SCORE, Integers, PerNode, Plugin, Scorer
from kubeplace.solver.greedy.plugins.node_resources_fit import scored_column
from kubeplace.solver.greedy.profile import Profile

SKIPS_BEST_EFFORT_FROM = (1, 33, 0)
SCORES_THE_CHANGE_FROM = (1, 36, 0)


def _columns(cluster: Cluster, profile: Profile) -> list[tuple[int, bool]]:
    return [found for resource in profile.balanced_resources if (found := scored_column(cluster, resource))]


def is_scored(cluster: Cluster, profile: Profile, version: Version, request: Integers) -> PerNode:
    """False where the plugin skips the pod, because it requests none of the resources."""
    columns = [column for column, _ in _columns(cluster, profile)]
    return version < SKIPS_BEST_EFFORT_FROM or request[..., columns].any(axis=-1)


def _balance(fractions: list[PerNode], counts: list[PerNode]) -> PerNode:
    if len(fractions) == 2:
        deviation = np.abs((fractions[0] - fractions[1]) / 2) * (counts[0] & counts[1])
    else:
        number = np.maximum(sum(counts), 1)
        mean = sum(fraction * count for fraction, count in zip(fractions, counts, strict=True)) / number
        squares = sum((fraction - mean) ** 2 * count for fraction, count in zip(fractions, counts, strict=True))
        difference: PerNode = 0.0
        for fraction, count in zip(fractions, counts, strict=True):
            difference = np.where(count, fraction - difference, difference)
        deviation = np.where(number == 2, np.abs(difference / 2), np.sqrt(squares / number))
    return ((1 - deviation) * float(MAX_SCORE)).astype(np.int64)


def balanced_scores(
    cluster: Cluster, profile: Profile, version: Version, allocatable: Integers, node_sum: Integers, request: Integers
) -> Integers:
    """The last axis of each array is `cluster.resources`; the others broadcast. See also `is_scored`.

    `node_sum` is the sum of `Requests.counted` without the pod, and `request` is the pod's own.
    """
    columns = _columns(cluster, profile)
    counts = [
        (allocatable[..., column] > 0) & (request[..., column] > 0) if optional else allocatable[..., column] > 0
        for column, optional in columns
    ]

    def balance(added: Integers) -> PerNode:
        if not columns:
            return np.full(np.broadcast_shapes(allocatable.shape, node_sum.shape, request.shape)[:-1], MAX_SCORE)
        fractions = [
            np.minimum((node_sum[..., column] + added[..., column]) / np.maximum(allocatable[..., column], 1), 1.0)
            for column, _ in columns
        ]
        return _balance(fractions, counts)

    scores: Integers = balance(request)
    if version >= SCORES_THE_CHANGE_FROM:
        half = MAX_SCORE // 2
        scores = half + (half + scores - balance(np.zeros_like(request))) // 2
    return scores


class NodeResourcesBalancedAllocation(Plugin):
    name = "NodeResourcesBalancedAllocation"

    def scorer(self, pod: Pod) -> Scorer | None:
        cluster, profile, version = self.cluster, self.profile, self.state.version
        allocatable, node_sum, request = self.state.allocatable.T, self.state.requested.T, cluster.requests(pod).counted
        if not is_scored(cluster, profile, version, request):
            return None
        return lambda nodes: balanced_scores(cluster, profile, version, allocatable, node_sum, request)[nodes]
