"""The problem as the peers get it: capacities, eligibility, and each workload's own anti-affinity and spread.

They are spared shared and unbound volumes and the order of moves, and Rebalancer also the rules between workloads. That
makes their task easier than kubeplace's, and the table says how many rules their end states break.
"""

from dataclasses import dataclass

import numpy as np

from kubeplace.solver.problem.arrays import sum_rows
from kubeplace.solver.problem.primitives import Exclusion, Spread, Topology
from kubeplace.solver.problem.problem import Measure


@dataclass
class Group:
    """Pods that are counted in each domain of a topology. At most `limit` apart, or if `is_cap`, at most `limit`."""

    topology: Topology
    pods: np.ndarray
    fixed: np.ndarray
    """The pods in each domain that cannot move."""
    limit: int
    is_cap: bool

    def counts(self, nodes):
        return self.fixed + self.topology.count(nodes[self.pods])[:-1]

    def measure(self, nodes):
        counts = self.counts(nodes)
        return int(counts.max() - (0 if self.is_cap else counts.min()))


class Relaxed:
    """Its pods are the problem's free pods, numbered from 0."""

    def __init__(self, problem):
        self.problem = problem
        self.pod_class = problem.class_of[problem.free_pods]
        self.home = problem.home[problem.free_pods].astype(np.int64)
        self.need = problem.need[self.pod_class]
        self.mask_of = problem.mask_of[self.pod_class]
        self.room = np.maximum(problem.room, self.load(self.home))
        self.groups = [group for group in map(self._group, problem.rules) if group and len(group.pods)]
        self.consolidates = problem.measures(Measure.COST)
        self.repairs = problem.measures(Measure.BROKEN)

    def load(self, nodes):
        return sum_rows(nodes[nodes >= 0], self.need[nodes >= 0], self.problem.node_count)

    def placement(self, nodes):
        """Over all pods, with like pods swapped so that as few as possible move."""
        placement = self.problem.home.copy()
        placement[self.problem.free_pods] = nodes
        return self.problem.canonical(placement)

    def _group(self, rule):
        if isinstance(rule, Exclusion) and np.array_equal(rule.owners, rule.others):
            limit, is_cap = 1, True
        elif isinstance(rule, Spread) and np.array_equal(rule.owners, rule.counted):
            limit, is_cap = rule.max_skew, rule.low_is_zero
        else:
            return None
        if not rule.topology.size:
            return None
        problem = self.problem
        free = rule.owners[problem.free[problem.class_of[rule.owners]]]
        fixed = rule.topology.count(problem.fixed_placement[rule.owners])[:-1]
        return Group(rule.topology, np.searchsorted(problem.free_pods, free), fixed, limit, is_cap)
