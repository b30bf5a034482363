"""The problem's evaluator against its CP-SAT encoding, the audit and the reference."""

import numpy as np
import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver.cpsat.model import ZERO
from kubeplace.solver.cpsat.objective import Objectives
from kubeplace.solver.cpsat.solving import Effort, minimise
from kubeplace.solver.cpsat.variables import Variables
from kubeplace.solver.plans.audit import audit
from kubeplace.solver.problem.problem import Measure
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import broken_rules, tier_value
from tests.support.tiny import HARD_RULES, Recipe
from tests.support.tiny_brute_force import Ending, endings, is_valid
from tests.support.tiny_cases import Case, seeds

SMALL = Recipe(nodes=4, pending=3, running=5, bare=2, rules=HARD_RULES, cpus=(3, 4, 6))
TINY = Recipe(nodes=3, pending=1, running=3, bare=2, rules=HARD_RULES)
BATCH = Recipe(nodes=3, pending=4, running=1, bare=2, rules=HARD_RULES, cpus=(3, 4))
EFFORT = Effort(5.0, repeatable=True, presolve=False)


def pinned(case, variables, placement):
    """The objectives of a model that allows only this placement, or None if it has no variables for it."""
    objectives, problem = Objectives(variables, case.score), case.problem
    for pod_class, cells in variables.of_class.items():
        nodes = placement[variables.pods[problem.class_of[variables.pods] == pod_class]].tolist()
        if not set(nodes) <= {-1, *(cell.node for cell in cells)}:
            return None
        for cell in cells:
            variables.model.equal(cell.count, nodes.count(cell.node))
    return objectives


def whole_model(case, *, relaxed=False):
    problem = case.problem
    return Variables(problem, problem.home, problem.free_pods, np.arange(problem.node_count), relaxed=relaxed)


def least(objectives, objective=ZERO):
    """None if the model has no solution."""
    outcome = minimise(objectives.variables.model, objective, EFFORT)
    assert outcome.is_proved
    return None if outcome.solution is None else outcome.value(objective)


def nudged(case, placement, pods, nodes, rng):
    placement = placement.copy()
    for pod in rng.permutation(pods)[: rng.integers(3)]:
        placement[pod] = rng.choice(nodes)
    return case.problem.canonical(placement)


@pytest.mark.parametrize("seed", seeds(80))
def test_the_whole_model_accepts_what_the_evaluator_accepts(seed):
    case, rng = Case.make(seed, SMALL, (Goal.REPAIR, Goal.CONSOLIDATE)[seed % 2]), np.random.default_rng(seed)
    problem = case.problem
    for _ in range(6):
        placement = nudged(case, case.random_solution(rng), problem.free_pods, problem.node_count, rng)
        faults, objectives = State(problem, placement).faults(), pinned(case, whole_model(case), placement)
        assert (objectives is not None and least(objectives) is not None) == (not faults), (placement, faults)


@pytest.mark.parametrize("seed", seeds(80))
def test_each_tier_of_a_neighbourhood_changes_as_the_evaluator_says(seed):
    case, rng = Case.make(seed, SMALL, (Goal.REPAIR, Goal.CONSOLIDATE)[seed % 2]), np.random.default_rng(seed)
    problem, start = case.problem, case.random_solution(rng)
    nodes = np.sort(rng.permutation(problem.node_count)[: rng.integers(2, problem.node_count + 1)])
    pods = problem.free_pods[np.isin(start[problem.free_pods], [-1, *nodes])]
    tiers = [tier for tier in problem.tiers if tier.measure is not Measure.SCORE]

    def offsets(placement):
        variables = Variables(problem, start, pods, nodes)
        objectives = pinned(case, variables, placement)
        if objectives is None or least(objectives) is None:
            return None
        canonical = problem.canonical(placement)
        return [least(objectives, objectives.of(tier)) - tier_value(problem, tier, canonical) for tier in tiers]

    expected = offsets(start)
    assert expected is not None
    for _ in range(4):
        placement = start.copy()
        for pod in rng.permutation(pods)[: rng.integers(1, 4)]:
            placement[pod] = rng.choice(nodes)
        faults = State(problem, problem.canonical(placement)).faults()
        assert offsets(placement) == (None if faults else expected), (start, placement, faults)


@pytest.mark.parametrize("seed", seeds(150))
def test_the_problem_counts_the_broken_rules_that_the_audit_finds(seed):
    case, rng = Case.make(seed, SMALL, Goal.REPAIR), np.random.default_rng(seed)
    for placement in (case.problem.home, case.random_solution(rng), case.random_solution(rng)):
        found = audit(case.cluster, case.options.scheduler, placement)
        assert broken_rules(case.problem, placement) == sum(rule.amount for rule in found), (placement, found)


@pytest.mark.parametrize("seed", seeds(150))
def test_the_evaluator_allows_a_single_step_exactly_if_it_replays(seed):
    case = Case.make(seed, SMALL, Goal.REPAIR)
    problem = case.problem
    for pod in problem.example[problem.free].tolist():
        for node in set(range(problem.node_count)) - {problem.home[pod]}:
            state = State(problem, problem.home)
            allowed = state.try_moves([(pod, node)], keep_repairs=False)
            eviction = [((pod,), None)] if problem.home[pod] >= 0 else []
            replays = is_valid(case, Ending(state.placement, (*eviction, ((pod,), node))))
            assert allowed == replays or (replays and not problem.exact), (case.cluster.pods[pod].key, node)


@pytest.mark.parametrize("seed", seeds(80))
def test_the_relaxed_model_holds_every_valid_plan(seed):
    case = Case.make(seed, TINY, Goal.REPAIR) if seed % 2 else Case.make(seed, BATCH)
    problem = case.problem
    for ending in endings(case) if problem.exact else ():
        placement = problem.canonical(ending.placement)
        if State(problem, placement).faults() and is_valid(case, ending):
            objectives = pinned(case, whole_model(case, relaxed=True), placement)
            assert objectives is not None and least(objectives) is not None, ending
