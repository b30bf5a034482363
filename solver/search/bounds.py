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
    stuck = ~problem.free[problem.class_of]
    return int(problem.misplaced[problem.class_of[stuck]].sum()) + sum(
        _lasting(problem, rule) for rule in problem.rules
    )


def _lasting(problem: Problem, rule: Rule) -> int:
    """What stays broken of the rule: all if no free pod has a part in it, else the skew of pods tied to their zones."""
    if not problem.free[problem.class_of[rule.pods]].any():
        return rule.broken(problem.home, problem.home)
    if not (isinstance(rule, Spread) and problem.exact and rule.broken(problem.home, problem.home)):
        return 0
    may_be = _possible_domains(problem, rule)
    counted = may_be[~may_be[:, -1]]
    tied = int(counted[counted.sum(axis=1) == 1].sum(axis=0).max())
    crowded = -(-len(counted) // max(1, int(counted.any(axis=0).sum())))
    return max(0, max(tied, crowded) - _highest_low(rule, may_be) - rule.max_skew)


def _possible_domains(problem: Problem, rule: Spread) -> Mask:
    """By counted pod and domain. The last column stands for no domain, where Pending pods are."""
    classes, rows = np.unique(problem.class_of[rule.counted], return_inverse=True)
    by_class, domain_of = np.zeros((len(classes), rule.topology.size + 1), bool), rule.topology.of_node
    for row in np.flatnonzero(problem.free[classes]).tolist():
        by_class[row, domain_of[:-1][(problem.loosened or problem).eligible(classes[row])]] = True
    may_be: Mask = by_class[rows]
    may_be[np.arange(len(rows)), domain_of[problem.home[rule.counted]]] = True
    return may_be


def _highest_low(rule: Spread, may_be: Mask) -> int:
    """The most pods that the emptiest domain can hold."""
    return 0 if rule.low_is_zero else min(len(may_be) // rule.topology.size, int(may_be[:, :-1].sum(axis=0).min()))


def fewest_repair_moves(problem: Problem, placement: Placement) -> int:
    """The moves that any plan needs to break no more rules than `placement`. Rules that share pods count once."""
    # Each rule alone may take all the slack.
    slack = broken_rules(problem, placement) - fewest_broken(problem)
    counted = problem.movable & (problem.misplaced[problem.class_of] > 0)
    moves = max(0, int(counted.sum()) - slack)
    for rule in problem.rules:
        free = rule.pods[problem.free[problem.class_of[rule.pods]]]
        if not len(free) or counted[free].any():
            continue
        if needed := _moves_to_mend(problem, rule, slack + _lasting(problem, rule)):
            counted[free] = True
            moves += needed
    return moves


def _moves_to_mend(problem: Problem, rule: Rule, slack: int) -> int:
    home = problem.home
    if rule.broken(home, home) <= slack:
        return 0
    if isinstance(rule, Spread):
        counts = rule.topology.count(home[rule.counted])[:-1]
        lows = np.arange(_highest_low(rule, _possible_domains(problem, rule)) + 1)[:, None]
        leaving = (counts - lows - rule.max_skew - slack).clip(0).sum(axis=1)
        entering = (lows - counts).clip(0).sum(axis=1) - np.count_nonzero(home[rule.counted] < 0)
        return int(np.maximum(leaving, entering).min())
    if isinstance(rule, Exclusion):
        clashing = rule.audited[rule.clashing(rule.audited, rule.others, home)]
        return max(0, int(np.count_nonzero(rule.topology.count(home[clashing]))) - slack)
    return 0
