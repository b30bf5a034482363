"""The annealer's work on the tiers above the score, in their order."""

from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.tiers import leading_tiers
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.consolidation import Consolidation
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.demands import admit, drain, mend
from kubeplace.solver.search.fillings.refill import refill, suitable_items
from kubeplace.solver.search.knowledge import Knowledge
from kubeplace.solver.search.neighbourhoods import Neighbourhoods
from kubeplace.solver.search.packing import Packer

DEMANDS = ((Measure.UNDRAINED, drain), (Measure.PENDING, admit), (Measure.BROKEN, mend))
PATIENCE = 12


def campaign(
    context: Context, knowledge: Knowledge, placement: Placement, budget: Budget, neighbourhoods: Neighbourhoods
) -> Placement:
    problem, packer = context.problem, Packer(context, placement)
    has_prices, has_moves = problem.measures(Measure.COST), problem.movable.any()
    if not knowledge.meets_bound(Measure.PENDING, placement) and (items := suitable_items(packer)) is not None:
        if has_moves:
            # A first answer, whose fillings also give the linear program a good start.
            admit(packer, budget.share(0.1))
        refill(packer, items, knowledge, budget.share(0.7 if has_prices else 0.85))
    for measure, demand in DEMANDS:
        if problem.measures(measure) and not knowledge.meets_bound(measure, packer.best):
            share = budget.share(0.25 if has_prices else 0.55 if has_moves else 1.0)
            demand(packer, share.share(0.85))
            if not knowledge.meets_bound(measure, packer.best):
                packer.consider(neighbourhoods.improve(packer.best, share, PATIENCE), "neighbourhoods")
    if has_prices and not knowledge.meets_bound(Measure.COST, packer.best):
        # Where moves are charged for, the last anneal lowers the cost too.
        Consolidation(packer, knowledge, budget.share(0.1)).run(
            budget.share(0.6 if problem.move_price else 0.85), budget
        )
    if Tier(Measure.MOVES) in leading_tiers(problem) and not knowledge.meets_bound(Measure.MOVES, packer.best):
        packer.polish(budget.share(0.92))
    return packer.best
