"""Mends broken rules one move at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Mask, Placement, Pods
from kubeplace.solver.problem.primitives import Exclusion, Presence, Rule, Spread
from kubeplace.solver.problem.problem import Problem
from kubeplace.solver.problem.state import State
from kubeplace.solver.search.budget import Budget

TRIES_PER_POD = 4


def repair(
    problem: Problem, placement: Placement, capacity: Integers, budget: Budget, chosen: Callable[[], bool]
) -> Placement:
    """Tries each fault that is `chosen`. A pod goes where `capacity`, which `problem` may exceed, is least used."""
    state = State(problem, placement)
    anywhere = np.ones(problem.node_count, bool)
    misplaced = problem.movable & (problem.misplaced[problem.class_of] > 0) & (placement == problem.home)
    for pod in np.flatnonzero(misplaced).tolist():
        if chosen() and not budget.is_over():
            _shift(state, pod, anywhere, capacity, budget)
    for rule in (rule for rule in problem.rules if chosen()):
        while not budget.is_over() and rule.broken(state.placement, problem.home):
            if not any(_shift(state, pod, nodes, capacity, budget) for pod, nodes in _remedies(state, rule)):
                break
    return problem.canonical(state.placement)


def _remedies(state: State, rule: Rule) -> Iterator[tuple[int, Mask]]:
    """Pods whose move to one of the given nodes brings the rule closer to holding, the cheapest to move first."""
    problem, placement = state.problem, state.placement
    nodes = np.ones(problem.node_count, bool)
    match rule:
        case Spread():
            around = rule.topology.around(placement[rule.counted])
            pods = rule.counted[np.append(around, 0)[placement[rule.counted]] == around.max()]
            in_domain = rule.topology.of_node[:-1] >= 0
            emptiest = rule.max_skew - 1 if rule.low_is_zero else around[in_domain].min()
            nodes = in_domain & (around <= min(emptiest, around.max() - 2))
        case Exclusion():
            clashing = rule.audited[rule.clashing(rule.audited, rule.others, placement)]
            pods = np.union1d(clashing, rule.others[rule.clashing(rule.others, clashing, placement)])
        case Presence():
            pods = rule.audited[~rule.satisfied(rule.audited, placement, problem.home)]
        case _:
            return
    for pod in _cheapest_first(state, pods[problem.movable[pods]]).tolist():
        yield pod, nodes


def _cheapest_first(state: State, pods: Pods) -> Pods:
    """One pod for each class and node, since the others would fare no better."""
    problem = state.problem
    pods = pods[np.unique(problem.class_of[pods] * problem.node_count + state.placement[pods], return_index=True)[1]]
    nodes = state.placement[pods]
    fullness = (state.load[nodes] / problem.capacity[nodes].clip(1)).max(axis=1)
    return pods[np.lexsort((-fullness, problem.reluctance[problem.class_of[pods]], nodes == problem.home[pods]))]


def _shift(state: State, pod: int, nodes: Mask, capacity: Integers, budget: Budget) -> bool:
    problem = state.problem
    budget.charge(3e-4)
    nodes = nodes & state.candidates(pod)
    nodes[problem.home[pod]] = False
    # An empty node with a price is a last resort.
    costly = (problem.price > 0) & ~problem.occupied(state.placement) if problem.price.any() else ~nodes
    targets = np.flatnonzero(nodes)
    need = problem.need[problem.class_of[pod]]
    fullness = ((state.load[targets] + need) * (need > 0) / capacity[targets].clip(1)).max(axis=1)
    best = targets[np.lexsort((fullness, costly[targets]))[:TRIES_PER_POD]]
    return any(state.try_moves([(pod, node)]) for node in best.tolist())
