"""The value of a placement on each tier. Lower is better, and earlier tiers come first."""

import numpy as np

from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.problem import Measure, Problem, Tier


def broken_rules(problem: Problem, placement: Placement) -> int:
    misplaced = problem.misplaced[problem.class_of[placement == problem.home]].sum()
    return int(misplaced) + sum(rule.broken(placement, problem.home) for rule in problem.rules)


def price_kept(problem: Problem, placement: Placement) -> int:
    return int(problem.price[problem.kept(placement)].sum())


def tier_value(problem: Problem, tier: Tier, placement: Placement) -> int:
    """Any tier but SCORE, which `Score` measures."""
    moved = problem.moved(placement)
    match tier.measure:
        case Measure.UNDRAINED:
            return int(problem.drained[placement[problem.movable]].sum())
        case Measure.PENDING:
            return int(np.count_nonzero(problem.level[problem.class_of[placement < 0]] == tier.level))
        case Measure.BROKEN:
            return broken_rules(problem, placement)
        case Measure.COST:
            return price_kept(problem, placement) + problem.move_price * int(moved.sum())
        case Measure.MOVES:
            return int(moved.sum())
        case Measure.RELUCTANCE:
            return int(problem.reluctance[problem.class_of[moved]].sum())
    raise ValueError(f"{tier} needs a Score")


def leading_tiers(problem: Problem) -> tuple[Tier, ...]:
    """The tiers that outrank the score."""
    return problem.tiers[: problem.tiers.index(Tier(Measure.SCORE))]


def standing(problem: Problem, placement: Placement) -> tuple[int, ...]:
    return tuple(tier_value(problem, tier, placement) for tier in leading_tiers(problem))
