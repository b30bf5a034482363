"""A plan's tiers as the user reads them: before, after and bound."""

import numpy as np

from kubeplace.model.plan import Objective
from kubeplace.solver.plans.waves import Ordering
from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.tiers import price_kept
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.knowledge import Knowledge

NAMES = {Measure.BROKEN: "broken", Measure.MOVES: "moves", Measure.RELUCTANCE: "reluctance"}


def objectives(knowledge: Knowledge, ordering: Ordering) -> tuple[list[Objective], bool]:
    """Also whether every tier is proved."""
    problem, context, placement = knowledge.problem, knowledge.context, ordering.reached
    detours = _detour_charges(context, ordering)
    proved = min([knowledge.proved_tiers(placement), *np.flatnonzero(detours).tolist()])
    # Drained nodes that are never freed cost what they did, though the search counts them as gone.
    lasting = problem.price * (problem.always_kept & problem.drained)
    offsets = int(lasting[~problem.kept(problem.home)].sum()), int(lasting.sum())
    found = [_pending(knowledge, placement, proved)]
    for index, tier in enumerate(problem.tiers):
        if tier.measure in (Measure.UNDRAINED, Measure.PENDING):
            continue
        before, after = context.value(tier, problem.home), context.value(tier, placement) + detours[index]
        bound = after if index < proved else knowledge.bound(tier, placement, is_earlier_proved=index == proved)
        if tier.measure is Measure.SCORE:
            found.append(_scaled("score", -context.score.unit, before, after, bound))
        elif tier.measure is not Measure.COST:
            found.append(Objective(name=NAMES[tier.measure], before=before, after=after, bound=bound))
        elif problem.move_price:
            prices = price_kept(problem, problem.home), price_kept(problem, placement)
            least = knowledge.least_price(placement, is_earlier_proved=index <= proved)
            found.append(_scaled("cost", problem.price_scale, *prices, least, offsets))
            found.append(_scaled("chargedCost", problem.price_scale, before, after, bound, offsets))
        else:
            found.append(_scaled("cost", problem.price_scale, before, after, bound, offsets))
    return found, proved == len(problem.tiers)


def _detour_charges(context: Context, ordering: Ordering) -> list[int]:
    """By tier: what the evictions add that the end state does not show, where a pod is parked on its way."""
    problem = context.problem
    evicted = np.array([move.pod for wave in ordering.waves for move in wave if move.source >= 0], np.int64)
    extra = np.bincount(evicted, minlength=len(problem.home)) - problem.moved(ordering.reached)
    classes = np.repeat(problem.class_of, extra)
    charges = {
        Measure.MOVES: len(classes),
        Measure.COST: len(classes) * problem.move_price,
        Measure.RELUCTANCE: int(problem.reluctance[classes].sum()),
        Measure.SCORE: int(context.score.move_charge(problem.move_points)[classes].sum()),
    }
    return [charges.get(tier.measure, 0) for tier in problem.tiers]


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


def _scaled(
    name: str, unit: float, before: int, after: int, bound: int | None, offsets: tuple[int, int] = (0, 0)
) -> Objective:
    """`offsets` are added before and after the plan."""

    def scaled(value: int) -> float:
        # Adding zero turns -0.0 into 0.0.
        return round(value / unit, 8) + 0.0

    return Objective(
        name=name,
        before=scaled(before + offsets[0]),
        after=scaled(after + offsets[1]),
        bound=None if bound is None else scaled(bound + offsets[1]),
    )
