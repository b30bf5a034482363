"""Whole plans against brute force through the reference scheduler."""

from dataclasses import replace

import numpy as np
import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.plans.planner import CannotDrain, make_plan
from kubeplace.solver.plans.replay import replay
from kubeplace.solver.problem.problem import Measure
from kubeplace.solver.problem.tiers import broken_rules, price_kept
from tests.support.tiny import ODD_RULES, SOFT_RULES, TYING_RULES, Recipe
from tests.support.tiny_brute_force import endings, is_valid, values
from tests.support.tiny_cases import Case, profile_for, seeds
from tests.support.tiny_profiles import PROFILES

BATCH = Recipe(nodes=3, pending=4, running=1, bare=2, cpus=(2, 3, 4))
TINY = Recipe(nodes=3, pending=1, running=3, bare=1)
ODD = replace(TINY, pending=2, running=2, rules=(*ODD_RULES, *TYING_RULES, "budget", "gpu", "host-port", "priority"))
SMALL = Recipe(nodes=6, pending=5, running=16, bare=3, workloads=7, cpus=(4, 6))
LARGE = Recipe(nodes=30, pending=25, running=130, bare=10, workloads=45, cpus=(4, 6, 8), rules_per_workload=1)
LONE = Recipe(nodes=6, pending=1, running=7, bare=2, rules=(*SOFT_RULES, "spread", "anti-affinity"), cpus=(3, 4, 6))
ONCE_FAILED = (519, 523)
"""A Pending DaemonSet pod under `consolidate`, and a template that changes a host port."""
REBALANCING = [goal for goal in Goal if goal is not Goal.SOLVE]
NAMES = {Measure.BROKEN: "broken", Measure.MOVES: "moves", Measure.RELUCTANCE: "reluctance"}


def planned(case):
    """The plan and its end state, once it has replayed within every limit."""
    plan = make_plan(case.cluster, case.options)
    verdict = replay(case.cluster, plan, case.options)
    assert (verdict.failure, verdict.breaches) == (None, [])
    return plan, verdict.node_of


def values_of(case, plan, placement):
    return values(case, placement, [case.cluster.pod_index[step.pod] for step in plan.steps if step.source])


def assert_no_bound_is_beaten(case, plan, own, other, placement):
    """A bound speaks of the plans that do as well on the earlier tiers."""
    problem = case.problem
    for index, tier in enumerate(problem.tiers):
        if any(theirs > ours for theirs, ours in zip(other[:index], own, strict=False)):
            return
        if tier.measure is Measure.SCORE:
            found = {"score": -other[index] / case.score.unit}
        elif tier.measure is Measure.COST:
            price = price_kept(problem, placement) / problem.price_scale
            found = {"cost": price, "chargedCost": other[index] / problem.price_scale}
        else:
            found = {NAMES[tier.measure]: other[index]} if tier.measure in NAMES else {}
        for name, value in found.items():
            if (objective := plan.objective(name)) and objective.bound is not None:
                margin = objective.bound - value if name == "score" else value - objective.bound
                assert margin > -1e-7, (name, placement)


def check_against_brute_force(case):
    plan, placement = planned(case)
    own = values_of(case, plan, placement)
    valid = [(values(case, e.placement, e.evicted), e) for e in endings(case) if is_valid(case, e)]
    best, ending = min(valid, key=lambda pair: pair[0])
    for other, rival in valid:
        assert_no_bound_is_beaten(case, plan, own, other, rival.placement)
    assert plan.objective("pending").bound <= (ending.placement < 0).sum()
    assert best <= own
    if plan.status == "optimal":
        assert own == best, ending
    return plan, own == best


@pytest.mark.parametrize("seed", seeds(120))
def test_solve_finds_the_optimum_of_brute_force(seed):
    case = Case.make(seed, BATCH)
    _, is_best = check_against_brute_force(case)
    assert is_best or not case.problem.exact


@pytest.mark.parametrize("goal", REBALANCING)
@pytest.mark.parametrize("seed", seeds(40))
def test_an_optimal_plan_matches_brute_force_and_no_bound_is_beaten(seed, goal):
    limits = ({}, {}, {"max_moves": 1}, {"move_cost": 0.0}, {"max_wave_evictions": 1})[seed % 5]
    check_against_brute_force(Case.make(seed * 4 + REBALANCING.index(goal), TINY, goal, profile_for(seed), **limits))


@pytest.mark.parametrize("seed", sorted({*seeds(60), *ONCE_FAILED}))
def test_so_it_is_with_nominated_pods_changed_templates_and_two_profiles(seed):
    check_against_brute_force(Case.make(seed, ODD, list(Goal)[seed % 5], "two-profiles"))


def test_a_shared_volume_can_be_handed_over_on_a_node_that_is_over_its_attach_limit():
    check_against_brute_force(Case.make(746, TINY, Goal.BALANCE, "default"))


@pytest.mark.parametrize("goal", Goal)
def test_most_tiny_plans_are_proved_optimal(goal):
    statuses = [planned(Case.make(seed, TINY, goal))[0].status for seed in range(20)]
    assert statuses.count("optimal") >= 15


@pytest.mark.parametrize("profile", PROFILES)
def test_one_pending_pod_goes_to_a_node_that_the_reference_scores_highest(profile):
    choices = 0
    for seed in seeds(10):
        case = Case.make(seed, LONE, profile=profile)
        (pod,) = np.flatnonzero(case.cluster.node_of < 0)
        evaluation = Scheduler(case.cluster, case.options.scheduler).evaluate(pod)
        node = planned(case)[1][pod]
        assert (node >= 0) == evaluation.feasible.any(), seed
        assert node < 0 or evaluation.total[node] == evaluation.total.max(), seed
        choices += len(set(evaluation.total[evaluation.feasible])) > 1
    assert choices >= 5


@pytest.mark.parametrize("goal", REBALANCING)
@pytest.mark.parametrize("seed", seeds(15))
def test_planning_again_after_an_optimal_plan_gives_an_empty_one(seed, goal):
    case = Case.make(seed, replace(TINY, nodes=4, running=6, pending=2), goal)
    plan, placement = planned(case)
    again = case.after(plan)
    # A Pending pod, once placed, can restore a budget or be one that may not move. That is another problem.
    is_same = np.array_equal(again.problem.free_pods, case.problem.free_pods)
    # It can also skew another pod's spread, which counts as broken only once it runs.
    skewed = broken_rules(again.problem, placement) > broken_rules(case.problem, placement)
    if plan.status == "optimal" and is_same and not skewed:
        assert planned(again)[0].steps == []


@pytest.mark.parametrize("seed", seeds(20))
def test_under_a_work_limit_a_plan_is_the_same_byte_for_byte_and_keeps_its_limits(seed):
    limits = ({}, {"max_moves": 4}, {"max_load": 70.0}, {"keep": (("disk", 5),)})[seed % 4]
    plans = [planned(Case.make(seed, SMALL, list(Goal)[seed % 5], work_limit=0.2, **limits))[0] for _ in range(2)]
    assert plans[0].to_json() == plans[1].to_json()


@pytest.mark.parametrize("seed", seeds(5))
def test_a_plan_too_large_for_the_whole_model_replays_repeats_and_beats_doing_nothing(seed):
    case = Case.make(seed, LARGE, list(Goal)[seed % 5], work_limit=0.4)
    plan, placement = planned(case)
    assert values_of(case, plan, placement) < values(case, case.problem.home, [])
    assert planned(case)[0].to_json() == plan.to_json()


@pytest.mark.parametrize("seed", seeds(30))
def test_a_drain_is_refused_only_if_no_plan_empties_the_node(seed):
    case = Case.make(seed, replace(TINY, bare=0, running=4, pending=0, cpus=(3, 4)), Goal.FIT, drain=("n0",))
    try:
        assert 0 not in planned(case)[1]
    except CannotDrain:
        emptying = [e for e in endings(case) if 0 not in e.placement and len(e.evicted) == len(set(e.evicted))]
        assert not (case.problem.exact and any(is_valid(case, ending) for ending in emptying))
