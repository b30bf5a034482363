"""The pods that a spread constraint or an affinity term counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Placement, Pods
from kubeplace.solver.problem.primitives import Topology


@dataclass(frozen=True, eq=False)
class Crowd:
    topology: Topology
    fixed_nodes: Integers
    """The nodes of the pods that cannot move."""
    free: Pods

    def fixed_at(self, nodes: Integers) -> Integers | int:
        return self.topology.count(self.fixed_nodes)[self.topology.of_node[nodes]] if len(self.fixed_nodes) else 0

    def all_at(self, nodes: Integers, placement: Placement, but: int) -> Integers:
        """The pods around each node in a placement, but for one."""
        present = np.concatenate([self.fixed_nodes, placement[self.free[self.free != but]]])
        return self.topology.count(present)[self.topology.of_node[nodes]]

    def others(self, pod: int) -> int:
        """The free pods other than this one."""
        position = self.free.searchsorted(pod)
        return len(self.free) - int(position < len(self.free) and self.free[position] == pod)


class Pull(NamedTuple):
    """The weighted points that each free pod of a crowd adds to a pod in its domain."""

    crowd: Crowd
    points: float
