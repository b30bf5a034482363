"""What every part of the search shares."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kubeplace.solver.cpsat.solving import Effort
from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.problem import Measure, Problem, Tier
from kubeplace.solver.problem.score import Score
from kubeplace.solver.problem.tiers import tier_value
from kubeplace.solver.search.aggregate import Aggregate
from kubeplace.solver.search.budget import Budget


@dataclass(frozen=True, eq=False)
class Context:
    problem: Problem
    score: Score
    rng: np.random.Generator
    pool: Executor
    threads: int
    announce: Callable[[str, Placement], None]
    """Tells the user which method has found which placement."""

    @cached_property
    def aggregate(self) -> Aggregate:
        return Aggregate(self.problem)

    def value(self, tier: Tier, placement: Placement) -> int:
        is_score = tier.measure is Measure.SCORE
        return -self.score.net(placement) if is_score else tier_value(self.problem, tier, placement)

    def is_better(self, placement: Placement, other: Placement) -> bool:
        if np.array_equal(placement, other):
            return False
        for tier in self.problem.tiers:
            if difference := self.value(tier, placement) - self.value(tier, other):
                return difference < 0
        return False

    def effort(self, budget: Budget, *, workers: int = 1, presolve: bool = True) -> Effort:
        # A short run ends soon enough by itself.
        should_stop = budget.clock.interrupted.is_set if budget.left > 0.5 else None
        seed = int(self.rng.integers(2**31))
        return Effort(budget.left, budget.clock.counts_work, seed, workers, presolve, should_stop)
