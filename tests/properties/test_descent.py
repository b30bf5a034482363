"""The descent keeps every rule and tier, and ends where no single move pays."""

import numpy as np
import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver.problem.problem import Measure
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import tier_value
from kubeplace.solver.search import descent
from kubeplace.solver.search.descent import descend
from tests.support.tiny import Recipe
from tests.support.tiny_cases import Case, seeds

SMALL = Recipe(nodes=5, pending=3, running=12, bare=2, workloads=5, cpus=(4, 6), rules_per_workload=1)


def values(case, placement):
    problem, score = case.problem, case.score
    return [
        -score.net(placement) if tier.measure is Measure.SCORE else tier_value(problem, tier, placement)
        for tier in problem.tiers
    ]


def descended(case, start, seed=0):
    return descend(case.problem, case.score, start, lambda: False, np.random.default_rng(seed))


@pytest.mark.parametrize("seed", seeds(60))
def test_a_descent_ends_in_a_canonical_solution_that_is_no_worse(seed, monkeypatch):
    if seed % 4 == 0:
        monkeypatch.setattr(descent, "SAMPLE", 2)
    limits = ({}, {"max_moves": 3}, {"drain": ("n0",)})[seed % 3] if seed % 5 else {}
    case = Case.make(seed, SMALL, list(Goal)[seed % 5], **limits)
    start = case.random_solution(np.random.default_rng(seed))
    end = descended(case, start)
    assert State(case.problem, end).faults() == []
    assert case.problem.canonical(end).tolist() == end.tolist()
    assert values(case, end) <= values(case, start)
    assert descended(case, start).tolist() == end.tolist()


@pytest.mark.parametrize("seed", seeds(30))
def test_under_balance_no_move_of_the_result_could_be_dropped_at_no_loss(seed):
    case = Case.make(seed, SMALL, Goal.BALANCE)
    problem, end = case.problem, descended(case, case.random_solution(np.random.default_rng(seed)))
    for pod in np.flatnonzero(problem.moved(end)).tolist():
        state = State(problem, end)
        if state.try_moves([(pod, int(problem.home[pod]))]):
            assert case.score.net(state.placement) < case.score.net(end)


def test_a_descent_that_is_stopped_at_once_changes_nothing():
    case = Case.make(0, SMALL, Goal.BALANCE)
    home = case.problem.home
    assert descended(case, home).tolist() != home.tolist()
    assert descend(case.problem, case.score, home, lambda: True, np.random.default_rng(0)).tolist() == home.tolist()
