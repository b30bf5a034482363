"""Bounds on the price, against brute force and against the linear program that the tolls stand for."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from ortools.linear_solver import pywraplp

from kubeplace.model.generator import PRICES
from kubeplace.model.plan import Goal
from kubeplace.solver.options import Options
from kubeplace.solver.plans.planner import make_plan
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.tiers import price_kept, tier_value
from kubeplace.solver.search import relaxation
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.knowledge import Knowledge
from kubeplace.solver.search.relaxation import Market
from tests.search.helpers import POOL, context_for, generated, work
from tests.support.builders import cluster, node, replicated
from tests.support.tiny import TYING_RULES, Recipe
from tests.support.tiny_brute_force import endings, is_valid
from tests.support.tiny_cases import Case, seeds

GPU = "nvidia.com/gpu"


def optimum_by_simplex(aggregate):
    """Each pod stays, or moves at a charge. Any share of a node may be kept, and holds that share of its pods."""
    problem, solver = aggregate.problem, pywraplp.Solver.CreateSolver("CLP")
    kept = [solver.NumVar(int(must), 1, "") for must in aggregate.must_keep]
    loads, leaving = defaultdict(list), defaultdict(list)
    for row, home in zip(aggregate.resident_rows, problem.home[problem.movable], strict=True):
        stays = solver.NumVar(0, 1, "")
        solver.Add(stays <= kept[home])
        loads[home].append((aggregate.need[row], stays))
        leaving[tuple(aggregate.need[row]), tuple(aggregate.reach[row])].append(1 - stays)
    for (need, reach), pods in leaving.items():
        eligible = np.flatnonzero(np.take(reach, aggregate.kind_of))
        arriving = {index: solver.NumVar(0, len(pods), "") for index in eligible}
        solver.Add(sum(arriving.values()) == sum(pods))
        for index, count in arriving.items():
            loads[index].append((need, count))
    for index, load in loads.items():
        for column, room in enumerate(aggregate.room[index].tolist()):
            unit = max(room, 1)
            solver.Add(sum(int(need[column]) / unit * count for need, count in load) <= room / unit * kept[index])
    moves = sum(sum(pods) for pods in leaving.values())
    solver.Minimize(sum(int(p) * k for p, k in zip(problem.price, kept, strict=True)) + problem.move_price * moves)
    assert solver.Solve() == solver.OPTIMAL
    return solver.Objective().Value()


def bounds_for(context, effort=20):
    return Knowledge(context, work(effort)).price_bounds(context.aggregate.size * context.aggregate.running)


def generated_bounds(nodes, seed, **options):
    return bounds_for(context_for(generated(nodes, seed=seed), "consolidate", prices=PRICES, **options))


@pytest.mark.parametrize(("seed", "move_cost"), [(0, 1), (1, 1), (2, 0.2), (3, 5)])
def test_the_tolls_end_just_under_the_linear_program_s_optimum(monkeypatch, seed, move_cost):
    monkeypatch.setattr(Market, "least_worth", lambda *_: 0.0)
    monkeypatch.setattr(relaxation, "MOST_SEAT_COLUMNS", 0)
    bounds = generated_bounds(24, seed, move_cost=move_cost)
    optimum = optimum_by_simplex(bounds.aggregate)
    assert 0.995 * optimum < bounds.appraisal.least_cost <= optimum * (1 + 1e-7)


@pytest.mark.parametrize("seed", seeds(60))
def test_no_plan_beats_the_bounds_however_little_time_they_get(seed):
    limits = {"move_cost": 1 + seed % 30, "max_moves": (None, None, 0, 1, 2)[seed % 5]}
    recipe = Recipe(nodes=3, pending=0, running=4, bare=1)
    recipe = replace(recipe, rules=TYING_RULES, workloads=2, cpus=(4, 6), odd_nodes=0.2) if seed % 2 else recipe
    case = Case.make(seed, recipe, Goal.CONSOLIDATE, **limits)
    problem = case.problem
    if problem.free.any():
        context = Context(problem, case.score, np.random.default_rng(0), POOL, 1, lambda *_: None)
        bounds = bounds_for(context, (0, 0.02, 5)[seed % 3])
        ends = [ending.placement for ending in endings(case) if is_valid(case, ending)]
        assert bounds.least(0) <= min(price_kept(problem, end) for end in ends)
        assert bounds.least(problem.move_price) <= min(tier_value(problem, Tier(Measure.COST), end) for end in ends)


def test_tolls_see_moves_that_kinds_of_nodes_hide():
    bounds = generated_bounds(200, 0)
    assert bounds.appraisal.least_cost > 1.02 * bounds.by_kinds(bounds.aggregate.problem.move_price)


def test_five_gpus_keep_two_whole_nodes_of_four():
    nodes = [node(f"gpu-{index}", extra={GPU: 4}) for index in range(3)] + [node("plain", cpu="64")]
    pods = replicated("train", ["gpu-0", "gpu-0", "gpu-1", "gpu-1", "gpu-2"], extra={GPU: 1})
    bounds = bounds_for(context_for(cluster(nodes, pods), "consolidate"))
    problem = bounds.aggregate.problem
    two_nodes_and_a_move = 2 * problem.price[0] + problem.move_price
    for bound in (bounds.by_kinds(problem.move_price), bounds.appraisal.least_cost):
        assert 0.99 * two_nodes_and_a_move < bound <= two_nodes_and_a_move


def test_each_pool_rounds_up_to_whole_nodes():
    nodes = [node(f"{pool}-{index}", labels={"pool": pool}) for pool in "ab" for index in range(5)]
    pods = [
        replicated(pool, [f"{pool}-{index}" for index in range(5)], cpu="1", nodeSelector={"pool": pool})
        for pool in "ab"
    ]
    bounds = bounds_for(context_for(cluster(nodes, *pods), "consolidate"))
    assert bounds.by_kinds(0) < bounds.by_whole_nodes == 4 * bounds.aggregate.problem.price[0]


def test_the_bound_knows_the_move_limit():
    plan = make_plan(generated(60), Options(goal=Goal.CONSOLIDATE, prices=PRICES, max_moves=40, work_limit=1))
    for cost in (plan.objective("cost"), plan.objective("chargedCost")):
        assert cost.bound <= cost.after < 1.05 * cost.bound


def test_a_plan_comes_close_to_the_bound_with_its_moves_charged():
    # A handful of dear GPU nodes would leave a gap that no linear bound closes.
    prices = {name: min(price, 0.8) for name, price in PRICES.items()}
    plan = make_plan(generated(200), Options(goal=Goal.CONSOLIDATE, prices=prices, work_limit=2))
    charged = plan.objective("chargedCost")
    assert charged.bound <= charged.after < 1.04 * charged.bound
