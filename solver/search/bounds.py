"""Lower bounds on Pending pods, broken rules and moves, found without solving the whole problem."""

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Mask, Placement, rank_within
from kubeplace.solver.problem.primitives import Exclusion, Rule, Spread
from kubeplace.solver.problem.problem import Problem
from kubeplace.solver.problem.tiers import broken_rules
from kubeplace.solver.search.aggregate import Aggregate
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.relaxation import Relaxation


def admissible(aggregate: Aggregate, required: Integers, applying: Mask, budget: Budget) -> Integers:
    """How many pods of each applying class to place beside the required ones. No plan places more of them in all."""
    optional = aggregate.size * applying
    if not optional.any():
        return optional
    worth = Relaxation(aggregate, required, optional).valuation(budget)
    room = worth.node.sum() - worth.pod[required > 0] @ required[required > 0]
    cheapest_first = np.lexsort((aggregate.bulk.max(axis=1), worth.pod))
    rows = np.repeat(cheapest_first, optional[cheapest_first])
    most = np.count_nonzero(np.cumsum(worth.pod[rows]) <= max(0.0, room))
    # Prices prove how many, but tie too often to say which. The program's own choice does.
    welcome = (optional * (1 - worth.left_out))[rows] - rank_within(rows)
    return np.bincount(rows[np.argsort(-welcome.clip(0, 1).round(3), kind="stable")[:most]], minlength=len(optional))


def fewest_pending(aggregate: Aggregate, budget: Budget) -> int:
    """Of the free Pending pods, whatever their priorities."""
    placeable = admissible(aggregate, aggregate.size * aggregate.running, ~aggregate.running, budget)
    return int(aggregate.size[~aggregate.running].sum() - placeable.sum())


def fewest_broken(problem: Problem) -> int:
    """What no free pod has a part in stays broken."""
    stuck = ~problem.free[problem.class_of]
    untouched: int = sum(rule.broken(problem.home, problem.home) for rule in problem.rules if stuck[rule.pods].all())
    return int(problem.misplaced[problem.class_of[stuck]].sum()) + untouched


def fewest_repair_moves(problem: Problem, placement: Placement) -> int:
    """The moves that any plan needs to break no more rules than `placement`. Rules that share pods count once."""
    # Each rule alone may take all the slack.
    slack = broken_rules(problem, placement) - fewest_broken(problem)
    counted = problem.movable & (problem.misplaced[problem.class_of] > 0)
    moves = max(0, int(counted.sum()) - slack)
    for rule in problem.rules:
        free = rule.pods[problem.free[problem.class_of[rule.pods]]]
        if len(free) and not counted[free].any() and (needed := _moves_to_mend(problem, rule, slack)):
            counted[free] = True
            moves += needed
    return moves


def _moves_to_mend(problem: Problem, rule: Rule, slack: int) -> int:
    home = problem.home
    if rule.broken(home, home) <= slack:
        return 0
    if isinstance(rule, Spread):
        counts = rule.topology.count(home[rule.counted])[:-1]
        lows = np.arange(1 if rule.low_is_zero else len(rule.counted) // rule.topology.size + 1)[:, None]
        leaving = (counts - lows - rule.max_skew - slack).clip(0).sum(axis=1)
        entering = (lows - counts).clip(0).sum(axis=1) - np.count_nonzero(home[rule.counted] < 0)
        return int(np.maximum(leaving, entering).min())
    if isinstance(rule, Exclusion):
        clashing = rule.audited[rule.clashing(rule.audited, rule.others, home)]
        return max(0, int(np.count_nonzero(rule.topology.count(home[clashing]))) - slack)
    return 0
