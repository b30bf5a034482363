"""A placement that is judged directly, whole or change by change."""

from collections.abc import Iterable, Sequence

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Mask, Placement, sum_rows
from kubeplace.solver.problem.primitives import Rule
from kubeplace.solver.problem.problem import Problem


class State:
    def __init__(self, problem: Problem, placement: Placement) -> None:
        self.problem = problem
        self.placement = placement.copy()
        self.load = problem.private_load(placement)
        arrived = np.flatnonzero(placement != problem.home)
        # For each node and resource, the arrivals that need the load to be within capacity.
        self.demands = sum_rows(
            placement[arrived], problem.checked[problem.class_of[arrived]].astype(np.int64), problem.node_count
        )
        self.moves = int(problem.moved(placement).sum())
        self._count_shared_units(range(len(problem.shared_units)), 1)

    def faults(self) -> list[str]:
        """What the placement violates. Empty if it is a solution."""
        problem, placement = self.problem, self.placement
        changed = np.flatnonzero(placement != problem.home)
        classes, nodes = problem.class_of[changed], placement[changed]
        faults = [rule.label for rule in problem.rules if not rule.holds(placement, problem.home)]
        faults += [problem.resources[resource] for resource in np.flatnonzero(self.overloaded().any(axis=0))]
        if not (problem.free[classes] & (nodes >= 0) & problem.masks[problem.mask_of[classes], nodes]).all():
            faults.append("eligibility")
        if not self._within_move_limit():
            faults.append("move limit")
        return faults

    def overloaded(self, nodes: Integers | slice = slice(None)) -> Mask:
        overloaded: Mask = (self.load[nodes] > self.problem.capacity[nodes]) & (self.demands[nodes] > 0)
        return overloaded

    def candidates(self, pod: int) -> Mask:
        """Nodes other than its own to which `pod` can probably go alone. `try_moves` has the last word."""
        problem = self.problem
        pod_class, home = int(problem.class_of[pod]), problem.home[pod]
        nodes = problem.eligible(pod_class).copy()
        for resource in np.flatnonzero(problem.checked[pod_class]):
            nodes &= self.load[:, resource] + problem.need[pod_class, resource] <= problem.capacity[:, resource]
        for index in problem.rules_of[pod_class]:
            nodes &= problem.rules[index].open_nodes(pod, self.placement)
        if home >= 0:
            nodes[home] = True
        if self.placement[pod] >= 0:
            nodes[self.placement[pod]] = False
        return nodes

    def try_moves(self, moves: Sequence[tuple[int, int]], *, keep_repairs: bool = True) -> bool:
        """Makes all the (pod, node) moves if a solution remains, else none.

        With `keep_repairs`, the number of broken rules must not rise either.
        """
        problem = self.problem
        for pod, node in moves:
            if node != problem.home[pod] and (node < 0 or not problem.eligible(problem.class_of[pod])[node]):
                return False
        pods = [pod for pod, _ in moves]
        rules = [problem.rules[i] for i in {i for pod in pods for i in problem.rules_of[problem.class_of[pod]]}]
        broken = self._broken(pods, rules) if keep_repairs else 0
        undo = [(pod, int(self.placement[pod])) for pod in pods]
        for pod, node in moves:
            self.move(pod, node)
        if (
            self._within_move_limit()
            and not self.overloaded(np.array([node for _, node in moves if node >= 0], int)).any()
            and all(rule.holds(self.placement, problem.home) for rule in rules)
            and (not keep_repairs or self._broken(pods, rules) <= broken)
        ):
            return True
        for pod, node in undo:
            self.move(pod, node)
        return False

    def move(self, pod: int, node: int) -> None:
        """Moves a pod without any check."""
        units = self.problem.shared_units_of[self.problem.class_of[pod]]
        self._count_shared_units(units, -1)
        self._count_pod(pod, -1)
        self.placement[pod] = node
        self._count_pod(pod, 1)
        self._count_shared_units(units, 1)

    def _within_move_limit(self) -> bool:
        return self.problem.max_moves is None or self.moves <= self.problem.max_moves

    def _broken(self, pods: list[int], rules: list[Rule]) -> int:
        problem = self.problem
        misplaced = sum(problem.misplaced[problem.class_of[p]] for p in pods if self.placement[p] == problem.home[p])
        return int(misplaced) + sum(rule.broken(self.placement, problem.home) for rule in rules)

    def _count_pod(self, pod: int, sign: int) -> None:
        problem, node = self.problem, self.placement[pod]
        if node < 0:
            return
        pod_class = problem.class_of[pod]
        if node == problem.home[pod]:
            self.load[node] += sign * problem.held[pod_class]
        else:
            self.load[node] += sign * problem.need[pod_class]
            self.demands[node] += sign * problem.checked[pod_class]
            self.moves += sign * bool(problem.running[pod_class])

    def _count_shared_units(self, indices: Iterable[int], sign: int) -> None:
        for index in indices:
            unit = self.problem.shared_units[index]
            nodes = self.placement[unit.users]
            used = np.unique(nodes[nodes >= 0])
            self.load[used, unit.resource] += sign
            self.demands[np.setdiff1d(used, nodes[nodes == self.problem.home[unit.users]]), unit.resource] += sign
