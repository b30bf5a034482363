"""What pods gain or lose from the load that other free pods put on their node."""

from dataclasses import dataclass

import numpy as np

from kubeplace.solver.problem.arrays import Floats, Integers

FULL = 100_000
"""A full gauge. Each pod's share is rounded on its own, so a node's level is a plain sum."""
LARGEST_SHARE = 100 * FULL


def shares(amounts: Integers, per_unit: Floats) -> Floats:
    rounded: Floats = np.minimum(np.rint(amounts * per_unit), LARGEST_SHARE)
    return rounded


@dataclass(frozen=True, eq=False)
class Loads:
    """The resource scores as piecewise linear curves: sums of hinges, `slope * max(0, level)`.

    A gauge reads one resource as a share of the node. A hinge's level is one gauge less a threshold, or the difference
    of two gauges. Classes that are scored on the same curve have the same view.
    """

    usage: Integers
    """Classes by gauges."""
    per_unit: Floats
    """Nodes by gauges: the reading of one unit."""
    forms: Floats
    """Gauges by hinges: 1, -1 or 0."""
    fixed: Integers
    """Nodes by hinges: the levels with only the pods that cannot move."""
    view_of: Integers
    slopes: Integers
    """Views by nodes by hinges, for plugins that score the load which a pod finds."""
    marginal: Integers
    """The same, for plugins that score the change which a pod makes."""
    common: Integers
    """Nodes by hinges. Changes add up to the same in any order, so the node earns them once, at the mean weight."""

    def rise(self, classes: Integers | int, nodes: Integers) -> Integers:
        """What one pod of each class adds to the levels of its node."""
        return (shares(self.usage[classes], self.per_unit[nodes]) @ self.forms).astype(np.int64)

    def alone(self, classes: Integers | int, nodes: Integers, rise: Integers) -> Integers:
        """The curves at one pod beside the fixed ones, which its first score already holds."""
        views, fixed = self.view_of[classes], self.fixed[nodes]
        value = earned(self.slopes[views, nodes], fixed + rise)
        if self.marginal.size:
            marginal = self.marginal[views, nodes]
            value += earned(marginal, fixed + rise) - earned(marginal, fixed)
        return value


def earned(slopes: Integers, levels: Integers) -> Integers:
    value: Integers = np.einsum("...h,...h->...", slopes, np.maximum(levels, 0))
    return value
