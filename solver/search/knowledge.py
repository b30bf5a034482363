"""What is known about the best possible plan, from the whole model's proof and from relaxations."""

from functools import cached_property

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Placement
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.tiers import leading_tiers, tier_value
from kubeplace.solver.search import bounds
from kubeplace.solver.search.aggregate import Aggregate
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.price_bounds import PriceBounds
from kubeplace.solver.search.whole import Proof


class Knowledge:
    """A tier's bound holds for every plan that is at least as good as the given placement on the tiers before it."""

    def __init__(self, context: Context, budget: Budget) -> None:
        self.context, self.problem, self._budget = context, context.problem, budget
        self.proof = Proof()
        self.fewest_moves: dict[int, int] = {}
        """For plans that leave so many free pods Pending, or fewer."""
        self._price_bounds: dict[bytes, PriceBounds] = {}

    @cached_property
    def aggregate(self) -> Aggregate:
        return self.context.aggregate if self.problem.loosened is None else Aggregate(self.problem.loosened)

    def price_bounds(self, required: Integers) -> PriceBounds:
        fresh = PriceBounds(self.context, self.aggregate, required, self._budget)
        return self._price_bounds.setdefault(required.tobytes(), fresh)

    @cached_property
    def fewest_pending(self) -> int:
        """Of the pods that may be placed, whatever their priorities. It holds for every plan."""
        return bounds.fewest_pending(self.aggregate, self._budget.share(0.2))

    def proved_tiers(self, placement: Placement) -> int:
        """How many tiers, from the first on, no plan can beat."""
        for index, tier in enumerate(self.problem.tiers):
            bound = self.bound(tier, placement, is_earlier_proved=True)
            if bound is None or bound < self.context.value(tier, placement):
                return index
        return len(self.problem.tiers)

    def meets_bound(self, measure: Measure, placement: Placement) -> bool:
        """Whether there is no use in working on this measure until an earlier one improves."""
        return all(
            self.bound(tier, placement, is_earlier_proved=True) == tier_value(self.problem, tier, placement)
            for tier in self.problem.tiers
            if tier.measure is measure
        )

    def bound(self, tier: Tier, placement: Placement, *, is_earlier_proved: bool) -> int | None:
        """Bounds that lean on the earlier tiers are given only where those are proved."""
        relaxed = self._relaxed_bound(tier, placement, is_earlier_proved)
        index = self.problem.tiers.index(tier)
        if is_earlier_proved and index < len(self.proof.bounds) and self._meets_proof(placement, index):
            return max(self.proof.bounds[index], self.proof.bounds[index] if relaxed is None else relaxed)
        return relaxed

    def _meets_proof(self, placement: Placement, count: int) -> bool:
        tiers = self.problem.tiers[:count]
        return [self.context.value(tier, placement) for tier in tiers] == self.proof.bounds[:count]

    def _relaxed_bound(self, tier: Tier, placement: Placement, is_earlier_proved: bool) -> int | None:
        problem = self.problem
        has_choice_of_nodes = tier.measure is Measure.COST and problem.floors_overlap
        if not (problem.free.any() or has_choice_of_nodes) or not problem.node_count:
            return self.context.value(tier, placement)
        if tier.measure is Measure.SCORE:
            # Where it is proved that no pod moves or is placed, there is only one placement to score.
            may_move = problem.movable.any() and Tier(Measure.MOVES) not in leading_tiers(problem)
            is_alone = is_earlier_proved and not may_move and np.array_equal(placement, problem.home)
            return self.context.value(tier, placement) if is_alone else None
        if not tier_value(problem, tier, placement):
            return 0
        match tier.measure:
            case Measure.PENDING:
                return self._pending_bound(tier.level, placement, is_earlier_proved)
            case Measure.BROKEN:
                return bounds.fewest_broken(problem)
            case Measure.COST:
                return self.least_price(placement, problem.move_price, is_earlier_proved=is_earlier_proved)
            case Measure.MOVES if is_earlier_proved:
                repairs = bounds.fewest_repair_moves(problem, placement) if problem.measures(Measure.BROKEN) else 0
                drains = int((problem.drained[problem.home] & problem.moved(placement)).sum())
                return max(repairs, drains, self.fewest_moves.get(int((placement[problem.free_pods] < 0).sum()), 0))
        return 0

    def _pending_bound(self, level: int, placement: Placement, is_earlier_proved: bool) -> int:
        problem, aggregate = self.problem, self.aggregate
        levels = problem.level[aggregate.classes]
        hopeless = int(aggregate.size[(levels == level) & ~aggregate.reach.any(axis=1)].sum())
        if not is_earlier_proved or level < problem.level.max():
            return hopeless
        # The last priority bears what the others, which are proved, leave of the bound on all.
        return max(
            hopeless, self.fewest_pending - int((aggregate.size - aggregate.placed(placement))[levels < level].sum())
        )

    def least_price(self, placement: Placement, move_price: int = 0, *, is_earlier_proved: bool) -> int:
        problem, aggregate = self.problem, self.aggregate
        required, placeable = aggregate.size * aggregate.running, aggregate.size * aggregate.reach.any(axis=1)
        if is_earlier_proved and np.array_equal(aggregate.placed(placement), placeable):
            required = placeable * ~problem.daemon[aggregate.classes]
        least = self.price_bounds(required).least(move_price)
        if is_earlier_proved and self._meets_proof(placement, problem.tiers.index(Tier(Measure.COST))):
            return max(least, self.proof.least_price)
        return least
