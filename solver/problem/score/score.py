"""The score of a placement, defined once.

Each free pod earns the mean of what the score plugins give its node if it comes first and if it comes last, times its
size. Twice that mean is twice "first", which is constant, plus "last" less "first", which `Loads` and `Pairs` hold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Placement, group
from kubeplace.solver.problem.problem import Problem
from kubeplace.solver.problem.score.loads import Loads, earned
from kubeplace.solver.problem.score.pairs import Pairs

AVERAGE_NODE = 10_000
"""The weight of a pod that fills an average node."""

Preference: TypeAlias = Callable[[Integers], Integers]
"""From nodes to the weighted scores that one plugin gives a pod that comes first."""


class Terms(NamedTuple):
    resource_points: Callable[[Integers | int, Integers], Integers]
    """From classes and nodes to the first scores of the resource plugins."""
    taste_of: Integers
    """By class. Classes with the same taste differ in their requests only."""
    tastes: Sequence[Sequence[Preference]]
    loads: Loads
    pairs: Sequence[Pairs]


@dataclass(frozen=True, eq=False)
class Score:
    """Higher is better. The terms are made on first use."""

    problem: Problem
    weight: Integers
    """By class: its pods' size. Zero for those that are not free."""
    point: int
    """The steps into which last less first divides a scheduler point."""
    make_terms: Callable[[], Terms]

    @cached_property
    def terms(self) -> Terms:
        return self.make_terms()

    @property
    def unit(self) -> int:
        """What a pod the size of an average node earns from one scheduler point."""
        return 2 * self.point * AVERAGE_NODE

    def move_charge(self, points: float) -> Integers:
        """By class: what a move must earn if each of its pods is to gain so many points."""
        # No move earns more than this, and sums of it stay within 64 bits.
        most = 2.0**60 / max(256, len(self.problem.home))
        charge: Integers = np.rint(np.minimum(2.0 * self.point * min(points, most) * self.weight, most)).astype(
            np.int64
        )
        return charge

    def first(self, classes: Integers | int, nodes: Integers) -> Integers:
        """The weighted total of a pod that finds only the pods that cannot move, whether or not the filters pass."""
        terms = self.terms
        points = terms.resource_points(classes, nodes).astype(np.int64)
        batches: list[tuple[int, Integers]]
        if isinstance(classes, int):
            batches = [(int(terms.taste_of[classes]), np.arange(len(nodes)))]
        else:
            tastes, numbers = np.unique(terms.taste_of[classes], return_inverse=True)
            batches = list(zip(tastes.tolist(), group(numbers, len(tastes)), strict=True))
        for taste, positions in batches:
            for preference in terms.tastes[taste]:
                points[positions] += preference(nodes[positions])
        return points

    def solo(self, classes: Integers | int, nodes: Integers, rise: Integers) -> Integers:
        """The part of a pod's score that no other free pod changes."""
        return self.weight[classes] * (
            2 * self.point * self.first(classes, nodes) - self.terms.loads.alone(classes, nodes, rise)
        )

    def loaded(self, placement: Placement) -> tuple[Integers, Integers]:
        """Nodes by hinges: the levels, and the slopes of all who are scored on them."""
        loads, (classes, nodes) = self.terms.loads, self._placed(placement)
        levels, slopes = loads.fixed.copy(), loads.common.copy()
        np.add.at(levels, nodes, loads.rise(classes, nodes))
        np.add.at(slopes, nodes, self.weight[classes, None] * loads.slopes[loads.view_of[classes], nodes])
        return levels, slopes

    def total(self, placement: Placement) -> int:
        """A pod without a node earns nothing."""
        loads, (classes, nodes) = self.terms.loads, self._placed(placement)
        levels, slopes = self.loaded(placement)
        by_pod = self.solo(classes, nodes, loads.rise(classes, nodes))
        by_node = earned(slopes, levels) - earned(loads.common, loads.fixed)
        pairs: int = sum(pairs.total(placement) for pairs in self.terms.pairs)
        return pairs + sum(map(int, by_pod)) + sum(map(int, by_node))

    def net(self, placement: Placement) -> int:
        """The total less the problem's charge for each move."""
        problem = self.problem
        charges = self.move_charge(problem.move_points)[problem.class_of[problem.moved(placement)]]
        return self.total(placement) - sum(map(int, charges))

    @cached_property
    def pairs_of(self) -> list[list[tuple[int, int, bool]]]:
        """For each class, the pair terms that it is in: their index, its rate, and whether it is counted."""
        found: list[list[tuple[int, int, bool]]] = [[] for _ in self.weight]
        for index, pairs in enumerate(self.terms.pairs):
            rates = dict(zip(self.problem.class_of[pairs.readers].tolist(), pairs.rates.tolist(), strict=True))
            counted = set(self.problem.class_of[pairs.counted].tolist())
            for pod_class in counted | rates.keys():
                found[pod_class].append((index, rates.get(pod_class, 0), pod_class in counted))
        return found

    def _placed(self, placement: Placement) -> tuple[Integers, Integers]:
        pods = self.problem.free_pods[placement[self.problem.free_pods] >= 0]
        return self.problem.class_of[pods], placement[pods]
