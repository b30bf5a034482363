"""The score against the reference, its tracker and its CP-SAT encoding."""

from dataclasses import replace

import numpy as np
import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver.cpsat import score as encoding
from kubeplace.solver.cpsat.constraints import add_constraints
from kubeplace.solver.cpsat.solving import Effort, minimise
from kubeplace.solver.cpsat.variables import Variables
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.problem.score import ScoreTracker
from tests.support.tiny import SOFT_RULES, Recipe
from tests.support.tiny_cases import Case, seeds
from tests.support.tiny_profiles import PROFILES

SOFT = (*SOFT_RULES, "affinity", "gpu", "init-container", "toleration", "node-selector", "grown-template")
LONE = Recipe(nodes=5, pending=1, running=6, bare=2, cpus=(3, 4, 6))
MIXED = Recipe(nodes=5, pending=3, running=7, bare=4, workloads=4, rules=(*SOFT, "other-profile"), rules_per_workload=3)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_pod_on_its_own_scores_exactly_what_the_reference_gives_it(profile):
    compared, rules = 0, (*SOFT, "other-profile") if profile == "two-profiles" else SOFT
    for seed in seeds(40):
        case = Case.make(seed, LONE if seed % 2 else replace(LONE, rules=rules, rules_per_workload=4), profile=profile)
        (pod,) = np.flatnonzero(case.cluster.node_of < 0)
        evaluation = Scheduler(case.cluster, case.options.scheduler).evaluate(pod)
        for node in np.flatnonzero(evaluation.feasible):
            placement = case.problem.home.copy()
            placement[pod] = node
            per_point = 2 * case.score.point * case.score.weight[case.problem.class_of[pod]]
            assert case.score.total(placement) == evaluation.total[node] * per_point, seed
            compared += 1
    assert compared > 25


@pytest.mark.parametrize("seed", seeds(36))
def test_the_tracker_predicts_the_change_of_the_total(seed):
    case, rng = Case.make(seed, MIXED, Goal.BALANCE), np.random.default_rng(seed)
    score, nodes = case.score, np.arange(case.problem.node_count)
    tracker = ScoreTracker(score, case.random_placement(rng))
    for pod in rng.choice(case.problem.free_pods, 5).tolist():
        before, totals = score.total(tracker.placement), []
        for node in nodes:
            placement = tracker.placement.copy()
            placement[pod] = node
            totals.append(score.total(placement) - before)
        assert tracker.gains(pod).tolist() == totals
        assert tracker.gains(pod, nodes[3:0:-1]).tolist() == totals[3:0:-1]
        tracker.move(pod, int(rng.integers(-1, len(nodes))))


@pytest.mark.parametrize("lists_fillings", [True, False])
@pytest.mark.parametrize("seed", seeds(36))
def test_the_cp_sat_objective_is_the_score_plus_a_constant(seed, lists_fillings, monkeypatch):
    if not lists_fillings:
        monkeypatch.setattr(encoding, "MAX_FILLINGS", 0)
        monkeypatch.setattr(encoding, "MAX_STEPS", 0)
    case, rng = Case.make(seed, MIXED, Goal.BALANCE), np.random.default_rng(seed)
    problem, start = case.problem, case.random_solution(rng)
    nodes = np.sort(rng.choice(problem.node_count, 3 if seed % 3 else problem.node_count, replace=False))
    pods = problem.free_pods[np.isin(start[problem.free_pods], [-1, *nodes])]
    variables = Variables(problem, start, pods[rng.random(len(pods)) < 0.8] if seed % 3 == 1 else pods, nodes)
    add_constraints(variables)
    objective = encoding.score_expression(variables, case.score)
    constant = case.score.total(start) - objective.hint

    counts = [cell.count for cells in variables.of_class.values() for cell in cells]
    for presolve in (False, True):
        anywhere = encoding.Sum.weighted((int(rng.integers(-9, 9)), count) for count in counts)
        outcome = minimise(variables.model, anywhere, Effort(1.0, repeatable=True, presolve=presolve))
        assert outcome.value(objective) + constant == case.score.total(variables.read(outcome.value))
