"""The pod's requests must fit, and the score is how empty or how full they leave the node."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod
from kubeplace.model.requests import PODS, is_extended, is_scalar
from kubeplace.solver.greedy.framework import MAX_SCORE, Check, Integers, Nodes, PerNode, Plugin, Scorer
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.profile import Profile, Strategy
from kubeplace.solver.greedy.state import ClusterState

UNRESOLVABLE_FROM = (1, 34, 0)


def is_ignored(profile: Profile, resource: str) -> bool:
    """Whether the filter passes over the resource. Scores and the node's sums still count it."""
    ignored = resource in profile.ignored_resources or resource.partition("/")[0] in profile.ignored_resource_groups
    return ignored and is_extended(resource)


@per_cluster
def scored_column(cluster: Cluster, resource: str) -> tuple[int, bool] | None:
    """The resource's column, and whether it counts only for pods that request it. None if it never counts."""
    if resource not in cluster.resources or resource == "pods":
        return None
    return cluster.resources.index(resource), is_scalar(resource)


@per_cluster
def shape_table(cluster: Cluster, shape: tuple[tuple[int, int], ...]) -> Integers:
    """The score for each utilization from 0 to 100."""
    points = [(utilization, score * 10) for utilization, score in shape]
    table = np.full(MAX_SCORE + 1, points[0][1], dtype=np.int64)
    for (x0, y0), (x1, y1) in pairwise(points):
        # Go's division truncates toward zero, which shows on falling segments.
        table[x0 : x1 + 1] = y0 + np.sign(y1 - y0) * (abs(y1 - y0) * np.arange(x1 - x0 + 1) // (x1 - x0))
    table[points[-1][0] :] = points[-1][1]
    return table


def fit_scores(
    cluster: Cluster, profile: Profile, allocatable: Integers, node_sum: Integers, request: Integers
) -> Integers:
    """The last axis of each array is `cluster.resources`; the others broadcast.

    `node_sum` is the sum of `Requests.non_zero` without the pod, and `request` is the pod's `Requests.score`.
    """
    total: PerNode = 0
    weights: PerNode = 0
    for resource, weight in profile.resource_weights:
        found = scored_column(cluster, resource)
        if found is None:
            continue
        column, optional = found
        capacity, asked = allocatable[..., column], request[..., column]
        counts = (capacity > 0) & (asked > 0) if optional else capacity > 0
        used = np.minimum(node_sum[..., column] + asked, capacity)
        share = capacity - used if profile.strategy is Strategy.LEAST_ALLOCATED else used
        score = share * MAX_SCORE // np.maximum(capacity, 1)
        if profile.strategy is Strategy.REQUESTED_TO_CAPACITY_RATIO:
            score = shape_table(cluster, profile.shape)[score]
            counts = counts & (score > 0)
        counted_weight = counts * weight
        total, weights = total + score * counted_weight, weights + counted_weight
    if isinstance(total, int):
        return np.zeros(np.broadcast_shapes(allocatable.shape, node_sum.shape, request.shape)[:-1], dtype=np.int64)
    weights = np.maximum(weights, 1)
    rounds = profile.strategy is Strategy.REQUESTED_TO_CAPACITY_RATIO
    scores: Integers = (2 * total + weights) // (2 * weights) if rounds else total // weights
    return scores


class NodeResourcesFit(Plugin):
    name = "NodeResourcesFit"
    reports_all = True

    def __init__(self, state: ClusterState, profile: Profile) -> None:
        super().__init__(state, profile)
        # Pods that differ mostly still share their amounts.
        self._check = lru_cache(maxsize=2**16)(self._new_check)

    def checks(self, pod: Pod) -> list[Check]:
        resources, amounts = self.cluster.resources, self.cluster.requests(pod).fit.tolist()
        checks = [self._check(PODS, 1)]
        for column, amount in enumerate(amounts):
            # A request of zero passes even on a node that is overcommitted.
            if amount > 0 and column != PODS and not is_ignored(self.profile, resources[column]):
                checks.append(self._check(column, amount))
        return checks

    def _new_check(self, column: int, amount: int) -> Check:
        reason = "Too many pods" if column == PODS else f"Insufficient {self.cluster.resources[column]}"
        allocatable, requested = self.state.allocatable[column], self.state.requested[column]

        def fits(nodes: Nodes) -> PerNode:
            return requested[nodes] + amount <= allocatable[nodes]

        if column == PODS or self.state.version < UNRESOLVABLE_FROM:
            return Check(reason, fits, resolvable=True)
        return Check(reason, fits, resolvable=lambda nodes: amount <= allocatable[nodes])

    def scorer(self, pod: Pod) -> Scorer:
        allocatable, node_sum = self.state.allocatable.T, self.state.non_zero_requested.T
        request = self.cluster.requests(pod).score
        return lambda nodes: fit_scores(self.cluster, self.profile, allocatable, node_sum, request)[nodes]
