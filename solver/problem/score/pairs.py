"""What pods gain or lose from the other free pods in their topology domain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Mask, Placement, Pods, among
from kubeplace.solver.problem.primitives import Topology


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each reader earns its rate for every counted pod, other than itself, that shares its domain."""

    topology: Topology
    readers: Pods
    rates: Integers
    """One for each reader, with its weight."""
    counted: Pods

    @cached_property
    def counts_itself(self) -> Mask:
        return among(self.readers, self.counted)

    def total(self, placement: Placement) -> int:
        domains = self.topology.of_node[placement[self.readers]]
        neighbours = self.topology.count(placement[self.counted])[domains] - (self.counts_itself & (domains >= 0))
        return sum((self.rates * neighbours).tolist())

    def worth(self, pod: int, rate: int, is_counted: bool, placement: Placement) -> Integers:
        """For each domain, and last for none, what `pod` and the others would earn from its being there."""
        of_node = self.topology.of_node
        worth = np.zeros(self.topology.size + 1, np.int64)
        if rate:
            np.add.at(worth, of_node[placement[self.counted]], rate)
        if is_counted:
            np.add.at(worth, of_node[placement[self.readers]], self.rates)
            worth[of_node[placement[pod]]] -= 2 * rate
        worth[-1] = 0
        return worth
