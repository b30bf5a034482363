"""NodeResourcesFit and NodeResourcesBalancedAllocation."""

from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from kubeplace.model.requests import CPU, MEMORY
from kubeplace.solver.greedy.config import Profile, Strategy
from kubeplace.solver.greedy.framework import MAX_SCORE
from kubeplace.solver.greedy.non_zero import non_zero_requests
from kubeplace.solver.greedy.plugins import node_resources_balanced_allocation as balanced
from kubeplace.solver.greedy.plugins import node_resources_fit as fit
from kubeplace.solver.problem.arrays import Floats, Integers, Mask, sum_rows
from kubeplace.solver.problem.score.loads import FULL, Loads, shares
from kubeplace.solver.problem.score.score import AVERAGE_NODE
from kubeplace.solver.problem.score.subjects import Subjects

FIT, BALANCED = fit.NodeResourcesFit.name, balanced.NodeResourcesBalancedAllocation.name
NON_ZERO, COUNTED, INCOMING = range(3)
"""The variants of a request that the plugins read."""
SHAPES = {Strategy.LEAST_ALLOCATED: ((0, 10), (100, 0)), Strategy.MOST_ALLOCATED: ((0, 0), (100, 10))}

Gauge = tuple[int, int]
"""A variant and a resource."""


class Hinge(NamedTuple):
    gauge: Gauge
    less: Gauge | None = None
    percent: int = 0


Curve = dict[Hinge, Floats]
"""The slope on each node, in points for a full gauge."""


class ResourceScores:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects, self.cluster = subjects, subjects.cluster
        cluster, problem = subjects.cluster, subjects.problem
        self.requests = np.zeros((len(problem.free), 3, len(cluster.resources)), np.int64)
        """Classes by variants by resources."""
        self.profile_of = np.zeros(len(problem.free), np.int64)
        version = subjects.config.version_for(cluster)
        numbers = {profile.name: number for number, profile in enumerate(subjects.config.profiles)}
        for pod_class, _, pod, profile in subjects.all:
            requests = cluster.requests(pod)
            self.requests[pod_class] = non_zero_requests(cluster, version, pod), requests.counted, requests.score
            self.profile_of[pod_class] = numbers[profile.name]

        fixed = np.flatnonzero(problem.fixed_placement >= 0)
        _, examples, shape = np.unique(cluster.shape_of[fixed], return_index=True, return_inverse=True)
        rows = [non_zero_requests(cluster, version, cluster.pods[pod]) for pod in fixed[examples].tolist()]
        non_zero = np.array(rows, np.int64).reshape(len(rows), len(cluster.resources))[shape]
        sums = [sum_rows(problem.home[fixed], row, problem.node_count) for row in (non_zero, cluster.requested[fixed])]
        self.fixed = np.stack(sums, axis=1)
        """Nodes by variants by resources."""

    def weights(self) -> Integers:
        """By class: the mean share of an average node's cpu and memory."""
        allocatable = self.cluster.allocatable[:, [CPU, MEMORY]].astype(np.float64)
        asked = np.minimum(self.requests[:, NON_ZERO, [CPU, MEMORY]], allocatable.max(axis=0, initial=0))
        size = (asked / np.maximum(allocatable.sum(axis=0) / max(1, len(allocatable)), 1)).mean(axis=1)
        return np.where(self.subjects.problem.free, np.maximum(np.rint(size * AVERAGE_NODE), 1), 0).astype(np.int64)

    def points(self, classes: Integers | int, nodes: Integers) -> Integers:
        cluster, version = self.cluster, self.subjects.version
        allocatable, fixed, requests = cluster.allocatable[nodes], self.fixed[nodes], self.requests[classes]
        incoming, counted = requests[..., INCOMING, :], requests[..., COUNTED, :]
        points = np.zeros(len(nodes), np.int64)
        for number, profile in enumerate(self.subjects.config.profiles):
            uses = self.profile_of[classes] == number
            if uses.any() and (weight := profile.weights.get(FIT)):
                points += weight * uses * fit.fit_scores(cluster, profile, allocatable, fixed[:, NON_ZERO], incoming)
            if uses.any() and (weight := profile.weights.get(BALANCED)):
                scores = balanced.balanced_scores(cluster, profile, version, allocatable, fixed[:, COUNTED], counted)
                points += weight * (uses & balanced.is_scored(cluster, profile, version, counted)) * scores
        return points

    def loads(self, weight: Integers, point: int) -> Loads:
        problem = self.subjects.problem
        view_of, views = self._views()
        fits = [self._fit_curve(profile, asked) for profile, asked in views]
        balances = [self._balance_curve(profile, asked) for profile, asked in views]
        hinges = list(dict.fromkeys(hinge for curve in fits + balances for hinge in curve))
        gauges = list(dict.fromkeys(gauge for hinge in hinges for gauge in (hinge.gauge, hinge.less) if gauge))
        variants, columns = np.array(gauges, np.int64).reshape(-1, 2).T
        forms = np.array([[(h.gauge == gauge) - (h.less == gauge) for h in hinges] for gauge in gauges], np.float64)
        forms = forms.reshape(len(gauges), len(hinges))
        allocatable = self.cluster.allocatable[:, columns]
        per_unit = FULL * (allocatable > 0) / np.maximum(allocatable, 1)
        thresholds = np.array([hinge.percent * FULL // 100 for hinge in hinges], np.int64)
        fixed = (shares(self.fixed[:, variants, columns], per_unit) @ forms).astype(np.int64) - thresholds

        def slopes_of(curves: list[Curve]) -> Integers:
            slopes = np.zeros((len(curves), *fixed.shape), np.int64)
            for view, curve in enumerate(curves):
                for hinge, slope in curve.items():
                    slopes[view, :, hinges.index(hinge)] = np.rint(slope * point / FULL)
            return slopes

        slopes, marginal, common = slopes_of(fits), slopes_of([]), np.zeros_like(fixed)
        if self.subjects.version < balanced.SCORES_THE_CHANGE_FROM:
            # The curve credits a pod with what it does for its neighbours' balance, which the scheduler never weighs.
            # In full, that outbids the pod's own scores.
            slopes += slopes_of(balances) // 2
        else:
            # The plugin scores half of the change, and this stands in for both first and last.
            marginal = slopes_of(balances)
            classes = problem.class_of[problem.free_pods]
            mean_weights = np.bincount(view_of[classes], weight[classes], len(views)) / max(1, len(classes))
            common = np.rint(np.tensordot(mean_weights, marginal, 1)).astype(np.int64)
        return Loads(self.requests[:, variants, columns], per_unit, forms, fixed, view_of, slopes, marginal, common)

    def _views(self) -> tuple[Integers, list[tuple[Profile, Mask]]]:
        """A curve depends on the profile, and on which resources the pod requests at all."""
        free = self.subjects.problem.free
        keys = np.column_stack([self.profile_of[free], self.requests[free, COUNTED] > 0])
        profiles = self.subjects.config.profiles
        scored = {name for p in profiles for name in (*p.balanced_resources, *dict(p.resource_weights))}
        keys[:, 1:] *= np.array([name in scored for name in self.cluster.resources])
        distinct, numbers = np.unique(keys, axis=0, return_inverse=True)
        view_of = np.zeros(len(free), np.int64)
        view_of[free] = numbers.ravel()
        return view_of, [(profiles[key[0]], key[1:] > 0) for key in distinct]

    def _columns(self, resources: list[tuple[str, int]], asked: Mask) -> dict[int, Floats]:
        """The weight of each resource that counts, by node."""
        weights: dict[int, Floats] = {}
        for name, weight in resources:
            found = fit.scored_column(self.cluster, name)
            if found is not None and (asked[found[0]] or not found[1]):
                has = self.cluster.allocatable[:, found[0]] > 0
                weights[found[0]] = weights.get(found[0], 0.0) + weight * has.astype(np.float64)
        return weights

    def _fit_curve(self, profile: Profile, asked: Mask) -> Curve:
        if FIT not in profile.weights:
            return {}
        weights = self._columns(list(profile.resource_weights), asked)
        curve: Curve = {}
        for column, weight in weights.items():
            share = profile.weights[FIT] * weight / np.maximum(sum(weights.values()), 1)
            for (x0, y0), (x1, y1) in pairwise(SHAPES.get(profile.strategy, profile.shape)):
                slope = share * (y1 - y0) * 10 * 100 / (x1 - x0)
                for percent, sign in ((x0, 1), (x1, -1)):
                    hinge = Hinge((NON_ZERO, column), percent=percent)
                    curve[hinge] = curve.get(hinge, 0.0) + sign * slope
        return curve

    def _balance_curve(self, profile: Profile, asked: Mask) -> Curve:
        """The deviation of k fractions is taken as the sum of their distances over k * sqrt(k - 1).

        That is exact for two, and for more if all but one are equal.
        """
        if BALANCED not in profile.weights or not balanced.is_scored(
            self.cluster, profile, self.subjects.version, asked.astype(np.int64)
        ):
            return {}
        has = self._columns([(name, 1) for name in profile.balanced_resources], asked)
        count = np.maximum(sum(has.values()), 2)
        slope = -MAX_SCORE * profile.weights[BALANCED] / (count * np.sqrt(count - 1))
        return {
            Hinge((COUNTED, one), (COUNTED, other)): slope * has[one] * has[other]
            for one, other in permutations(has, 2)
        }
