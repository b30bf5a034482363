"""The problem seen from afar: kinds of like nodes, the kinds that each class can reach, and how many fit on a node.

Everything here errs on the generous side, so that whatever is impossible here is impossible in the cluster.
"""

from functools import cached_property

import numpy as np

from kubeplace.solver.problem.arrays import Floats, Integers, Mask, Placement, among, sum_rows
from kubeplace.solver.problem.primitives import Exclusion, Spread
from kubeplace.solver.problem.problem import Problem

MOST_KINDS = 96
MOST_CLOSE_LOOKS = 2000
NO_CAP = 10**6


def number_rows(rows: np.ndarray) -> Integers:
    """Equal rows get equal numbers, from 0 up."""
    rows = np.ascontiguousarray(rows)
    return np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel(), return_inverse=True)[1]


def first_of_each(numbers: Integers) -> Integers:
    return np.unique(numbers, return_index=True)[1]


class Aggregate:
    """Arrays by class cover the free classes only, in the order of `classes`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.classes = np.flatnonzero(problem.free)
        self.need = problem.least_need[self.classes]
        self.size = np.bincount(problem.class_of)[self.classes]
        self.running = problem.running[self.classes]
        self.residents = np.bincount(problem.home[problem.movable], minlength=problem.node_count)
        """By node: the pods on it today that may move."""
        self.resident_rows = np.searchsorted(self.classes, problem.class_of[problem.movable])
        """For each such pod, its class's row."""
        self.room = self._room()
        self.resource_of = list(range(len(problem.resources)))
        """For each column of `need` and `room`, the resource that it measures."""
        self._add_halves()
        self.kind_of = self._kinds()
        self.kind_count = int(self.kind_of.max()) + 1
        self.most_room = np.zeros((self.kind_count, self.room.shape[1]), np.int64)
        np.maximum.at(self.most_room, self.kind_of, self.room)
        self.reach = self._reach()

    def placed(self, placement: Placement) -> Integers:
        return np.bincount(self.problem.class_of[placement >= 0], minlength=len(self.problem.free))[self.classes]

    def _room(self) -> Integers:
        problem = self.problem
        movable = np.flatnonzero(problem.movable)
        today = sum_rows(problem.home[movable], problem.least_need[problem.class_of[movable]], problem.node_count)
        # Room beyond the last multiple of what all needs have in common can hold nothing.
        grain = np.gcd.reduce(self.need, axis=0).clip(1)
        room: Integers = np.maximum(problem.room, today) // grain * grain * self.need.any(axis=0)
        return room

    def _add_halves(self) -> None:
        """Two pods that each need more than half of the largest node never share one, which sums do not show.

        A further column counts such a pod as two, and a pod of exactly half as one. A node counts in the same way.
        """
        for resource, largest in enumerate(self.room.max(axis=0).tolist()):
            need, room = (1 + np.sign(2 * amounts[:, resource] - largest) for amounts in (self.need, self.room))
            if largest and (need > 1).any():
                self.need, self.room = np.column_stack([self.need, need]), np.column_stack([self.room, room])
                self.resource_of.append(resource)

    @cached_property
    def must_keep(self) -> Mask:
        """Nodes with a pod that cannot leave, or that are never freed."""
        problem = self.problem
        pods = np.flatnonzero(problem.movable)
        masks = problem.mask_of[problem.class_of[pods]]
        pinned = pods[problem.masks.sum(axis=1)[masks] == problem.masks[masks, problem.home[pods]]]
        must_keep = problem.occupied(problem.fixed_placement)
        must_keep[problem.home[pinned]] = True
        return must_keep

    def _kinds(self) -> Integers:
        """Splits the nodes by one trait after another, passing over those that would make too many kinds."""
        problem = self.problem
        users = np.bincount(problem.mask_of[self.classes], self.size, len(problem.masks))
        traits = [problem.price, number_rows(problem.capacity * problem.checked.any(axis=0))]
        traits += [problem.masks[mask] for mask in np.argsort(-users, kind="stable")[:256] if users[mask]]
        traits.append(number_rows(self.room))
        kind_of = np.zeros(problem.node_count, np.int64)
        for trait in traits:
            refined = np.unique(trait * problem.node_count + kind_of, return_inverse=True)[1]
            if refined.max() < MOST_KINDS:
                kind_of = refined
        return kind_of

    def _reach(self) -> Mask:
        problem = self.problem
        order = np.argsort(self.kind_of, kind="stable")
        starts = first_of_each(self.kind_of[order])
        by_kind = np.logical_or.reduceat(problem.masks[:, order], starts, axis=1)
        reach: Mask = by_kind[problem.mask_of[self.classes]]
        for resource in range(self.need.shape[1]):
            reach &= self.need[:, resource, None] <= self.most_room[:, resource]
        # A look at each node finds more Pending pods hopeless.
        for row in np.flatnonzero(~self.running)[:MOST_CLOSE_LOOKS].tolist():
            fits = problem.eligible(self.classes[row]) & (self.need[row] <= self.room).all(axis=1)
            reach[row] = np.logical_or.reduceat(fits[order], starts)
        reach[self.resident_rows, self.kind_of[problem.home[problem.movable]]] = True
        return reach

    @cached_property
    def spreads(self) -> list[Spread]:
        """Those whose owners can arrive only where they count."""
        problem = self.problem
        return [
            rule
            for rule in problem.rules
            if isinstance(rule, Spread)
            and not any(
                (problem.masks[mask] & (rule.topology.of_node[:-1] < 0)).any()
                for mask in set(problem.mask_of[problem.class_of[rule.owners]].tolist())
            )
        ]

    @cached_property
    def cap(self) -> Integers:
        """The most pods of each class that rules allow on one node."""
        problem = self.problem
        cap = np.full(len(problem.free), NO_CAP)
        for rule in problem.rules:
            if isinstance(rule, Exclusion) and rule.topology.of_node[:-1].min() >= 0:
                np.minimum.at(cap, problem.class_of[rule.owners[among(rule.owners, rule.others)]], 1)
        for spread in self.spreads:
            most, domains = spread.max_skew, spread.topology.size
            if not spread.low_is_zero:
                # Every other domain must hold nearly as many.
                skew = most + spread.broken(problem.home, problem.home)
                most = (len(spread.counted) + skew * (domains - 1)) // domains
            np.minimum.at(cap, problem.class_of[spread.counted[spread.counted_owns]], most)
        # Pods that crowd a node today may stay.
        running = np.flatnonzero(problem.movable)
        cells, crowd = np.unique(
            problem.class_of[running] * problem.node_count + problem.home[running], return_counts=True
        )
        np.maximum.at(cap, cells // problem.node_count, crowd)
        return cap[self.classes]

    @cached_property
    def bulk(self) -> Floats:
        """By class and resource: its need as a share of the cluster's room."""
        bulk: Floats = self.need / self.room.sum(axis=0, dtype=float).clip(1)
        return bulk
