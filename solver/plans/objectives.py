"""A plan's tiers as the user reads them: before, after and bound."""

from kubeplace.model.plan import Objective
from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.tiers import price_kept
from kubeplace.solver.search.knowledge import Knowledge

NAMES = {Measure.BROKEN: "broken", Measure.MOVES: "moves", Measure.RELUCTANCE: "reluctance"}


def objectives(knowledge: Knowledge, placement: Placement) -> tuple[list[Objective], bool]:
    """Also whether every tier is proved."""
    problem, context = knowledge.problem, knowledge.context
    proved = knowledge.proved_tiers(placement)
    found = [_pending(knowledge, placement, proved)]
    for index, tier in enumerate(problem.tiers):
        if tier.measure in (Measure.UNDRAINED, Measure.PENDING):
            continue
        before, after = context.value(tier, problem.home), context.value(tier, placement)
        bound = after if index < proved else knowledge.bound(tier, placement, is_earlier_proved=index == proved)
        if tier.measure is Measure.SCORE:
            found.append(_scaled("score", -context.score.unit, before, after, bound))
        elif tier.measure is not Measure.COST:
            found.append(Objective(name=NAMES[tier.measure], before=before, after=after, bound=bound))
        elif problem.move_price:
            prices = price_kept(problem, problem.home), price_kept(problem, placement)
            least = knowledge.least_price(placement, is_earlier_proved=index <= proved)
            found.append(_scaled("cost", problem.price_scale, *prices, least))
            found.append(_scaled("chargedCost", problem.price_scale, before, after, bound))
        else:
            found.append(_scaled("cost", problem.price_scale, before, after, bound))
    return found, proved == len(problem.tiers)


def _pending(knowledge: Knowledge, placement: Placement, proved: int) -> Objective:
    """All priorities as one count."""
    problem = knowledge.problem
    before, after = int((problem.home < 0).sum()), int((placement < 0).sum())
    if any(tier.measure is Measure.PENDING for tier in problem.tiers[proved:]):
        never_queued = before - int((problem.home[problem.free_pods] < 0).sum())
        tiers = [tier for tier in problem.tiers[: proved + 1] if tier == Tier(Measure.PENDING, tier.level)]
        by_priority = sum(knowledge.bound(tier, placement, is_earlier_proved=True) or 0 for tier in tiers)
        bound = min(after, never_queued + max(knowledge.fewest_pending, by_priority))
    else:
        bound = after
    return Objective(name="pending", before=before, after=after, bound=bound)


def _scaled(name: str, unit: float, before: int, after: int, bound: int | None) -> Objective:
    def scaled(value: int) -> float:
        # Adding zero turns -0.0 into 0.0.
        return round(value / unit, 8) + 0.0

    return Objective(
        name=name, before=scaled(before), after=scaled(after), bound=None if bound is None else scaled(bound)
    )
