"""The pods that a spread constraint or an affinity term counts."""

from dataclasses import dataclass
from typing import NamedTuple

from kubeplace.solver.problem.arrays import Integers, Pods
from kubeplace.solver.problem.primitives import Topology


@dataclass(frozen=True, eq=False)
class Crowd:
    topology: Topology
    fixed_nodes: Integers
    """The nodes of the pods that cannot move."""
    free: Pods

    def fixed_at(self, nodes: Integers) -> Integers | int:
        return self.topology.count(self.fixed_nodes)[self.topology.of_node[nodes]] if len(self.fixed_nodes) else 0

    def others(self, pod: int) -> int:
        """The free pods other than this one."""
        position = self.free.searchsorted(pod)
        return len(self.free) - int(position < len(self.free) and self.free[position] == pod)


class Pull(NamedTuple):
    """The weighted points that each free pod of a crowd adds to a pod in its domain."""

    crowd: Crowd
    points: float
