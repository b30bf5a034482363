"""The exact change of the score when one pod moves."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Placement
from kubeplace.solver.problem.score.loads import earned
from kubeplace.solver.problem.score.score import Score

MAX_CACHED_CELLS = 2**19
"""Of classes by nodes."""


class _Row(NamedTuple):
    """What a pod of one class brings to each node."""

    solo: Integers
    rise: Integers
    slopes: Integers


class ScoreTracker:
    def __init__(self, score: Score, placement: Placement) -> None:
        self.score = score
        self.placement = placement.copy()
        self._levels, self._slopes = score.loaded(placement)
        self._earned = earned(self._slopes, self._levels)
        self._all_nodes: Integers = np.arange(score.problem.node_count)
        self._whole_row = lru_cache(MAX_CACHED_CELLS // max(1, len(self._all_nodes)))(self._row)

    def _row(self, pod_class: int, nodes: Integers | None = None) -> _Row:
        nodes = self._all_nodes if nodes is None else nodes
        rise, slopes = self._brings(pod_class, nodes)
        return _Row(self.score.solo(pod_class, nodes, rise), rise, slopes)

    def _brings(self, pod_class: int, nodes: Integers) -> tuple[Integers, Integers]:
        loads = self.score.terms.loads
        slopes = self.score.weight[pod_class] * loads.slopes[loads.view_of[pod_class], nodes]
        return loads.rise(pod_class, nodes), slopes

    def gains(self, pod: int, nodes: Integers | None = None) -> Integers:
        """For each of `nodes`, or of all, the change of the total if the free `pod` alone went there."""
        score, here = self.score, int(self.placement[pod])
        pod_class = int(score.problem.class_of[pod])
        if nodes is None:
            asked, row, position = self._all_nodes, self._whole_row(pod_class), here
            levels, slopes, before = self._levels, self._slopes, self._earned
        else:
            asked = np.append(nodes[nodes != here], here) if here >= 0 else nodes
            row, position = self._row(pod_class, asked), -1
            levels, slopes, before = self._levels[asked], self._slopes[asked], self._earned[asked]
        worth = row.solo + earned(slopes + row.slopes, levels + row.rise) - before
        if here >= 0:
            without = earned(slopes[position] - row.slopes[position], levels[position] - row.rise[position])
            worth[position] = row.solo[position] + before[position] - without
        for index, rate, is_counted in score.pairs_of[pod_class]:
            pairs = score.terms.pairs[index]
            worth += pairs.worth(pod, rate, is_counted, self.placement)[pairs.topology.of_node[asked]]
        if here < 0:
            return worth
        worth -= worth[position]
        if nodes is None:
            return worth
        gains = np.zeros(len(nodes), np.int64)
        gains[nodes != here] = worth[:-1]
        return gains

    def move(self, pod: int, node: int) -> None:
        """Node -1 takes the pod off."""
        pod_class = int(self.score.problem.class_of[pod])
        nodes = np.array([self.placement[pod], node])
        rise, slopes = self._brings(pod_class, nodes)
        for position, sign in enumerate((-1, 1)):
            if (changed := nodes[position]) >= 0:
                self._levels[changed] += sign * rise[position]
                self._slopes[changed] += sign * slopes[position]
        self._earned[nodes] = earned(self._slopes[nodes], self._levels[nodes])
        self.placement[pod] = node
