"""Makes demands of the annealer, tier by tier: drain these nodes, admit these pods, mend these rules, free those nodes.

A demand overloads some nodes, and an anneal then works the overload off in few moves. If it cannot, part of the demand
is taken back until everything fits.
"""

from collections.abc import Callable

import numpy as np

from kubeplace.solver.problem.arrays import Mask, Placement, Pods
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import standing
from kubeplace.solver.search.annealing.annealer import Annealer
from kubeplace.solver.search.annealing.cooling import Cooling, seconds_for
from kubeplace.solver.search.annealing.tables import Flattened
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context


class Packer:
    """Holds the best placement so far, which always keeps every rule."""

    def __init__(self, context: Context, placement: Placement) -> None:
        self.context, self.problem = context, context.problem
        self.flat = Flattened(self.problem)
        self.best, self._standing = placement, standing(self.problem, placement)
        self.bulk = np.zeros(len(self.problem.free))
        self.bulk[context.aggregate.classes] = context.aggregate.bulk[:, : len(self.problem.resources)].max(axis=1)

    def annealer(self, placement: Placement, closed: Mask | None = None) -> Annealer:
        """By default it opens no node that would cost anything."""
        annealer = Annealer(self.flat, placement, self.context.rng)
        if closed is None:
            closed = (self.problem.drained | (self.problem.price > 0)) & ~self.problem.kept(placement)
        annealer.close(closed)
        return annealer

    def largest_first(self, pods: Pods) -> Pods:
        return pods[np.argsort(-self.bulk[self.problem.class_of[pods]], kind="stable")]

    def evacuate(self, annealer: Annealer) -> Pods:
        """Takes the pods off the closed nodes, room or not. Returns those that the rules hold back."""
        while len(stranded := annealer.stranded()) and annealer.insert(self.largest_first(stranded)):
            pass
        return stranded

    def consider(self, placement: Placement | None, method: str = "annealing") -> bool:
        if placement is None:
            return False
        placement = self.problem.canonical(placement)
        value = standing(self.problem, placement)
        if value >= self._standing:
            return False
        # The kernel knows the rules in a simpler form. Where the evaluator disagrees, it must leave those pods alone.
        if faults := State(self.problem, placement).faults():
            for rule in self.problem.rules:
                if rule.label in faults:
                    self.flat.movable[self.problem.class_of[rule.pods]] = False
            return False
        self.best, self._standing = placement, value
        self.context.announce(method, placement)
        return True

    def settle(
        self, annealer: Annealer, seconds: float, budget: Budget, concede: Callable[[Annealer, int], Annealer | None]
    ) -> bool:
        """Anneals. Until all fits, `concede` takes back more and more of the demand. True if it never had to."""
        fitting = Cooling(self.context, annealer, budget.next(seconds)).run(first_fit=not self.problem.movable.any())
        fitting = self._quench(annealer, seconds, budget) if fitting is None else fitting
        met, amount = fitting is not None, 1.0
        while fitting is None and not budget.is_over() and (eased := concede(annealer, int(amount))) is not None:
            annealer, amount = eased, 1.4 * amount
            fitting = self._quench(annealer, seconds, budget)
        self.consider(fitting)
        return met

    def _quench(self, annealer: Annealer, seconds: float, budget: Budget) -> Placement | None:
        return Cooling(self.context, annealer, budget.next(seconds / 8)).quench()

    def polish(self, budget: Budget) -> None:
        """Spends the budget on fewer moves for the same result."""
        longest = max(1.0, seconds_for(self.context, 60_000))
        count = int(np.ceil(budget.left / longest))
        for turn in range(count if self.problem.moved(self.best).any() else 0):
            # The anneal stops a little early, so that a last overload can still be worked off.
            self.settle(self.annealer(self.best), 0.95 * budget.left / (count - turn), budget, lambda *_: None)
