"""Clusters too large for the whole model, under a limit on work."""

import numpy as np
import pytest
from ortools.sat.python import cp_model

from kubeplace.solver.cpsat.objective import Objectives
from kubeplace.solver.cpsat.variables import Variables
from kubeplace.solver.plans.baselines import autoscaler_drain, greedy_schedule
from kubeplace.solver.plans.planner import make_plan
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import leading_tiers, standing
from kubeplace.solver.search import compiling
from kubeplace.solver.search.neighbourhoods import Neighbourhoods
from tests.search.helpers import context_for, generated, priced, work


def test_consolidation_halves_the_autoscaler_s_distance_to_the_bound():
    cluster, options = generated(60), priced("consolidate", move_cost=0, work_limit=2)
    cost = make_plan(cluster, options).objective("cost")
    problem = context_for(cluster, "consolidate", prices=options.prices).problem
    drained = problem.price[problem.kept(autoscaler_drain(cluster, options).node_of)].sum() / problem.price_scale
    assert cost.bound <= cost.after < (cost.bound + drained) / 2


def test_a_move_limit_and_a_floor_hold_under_consolidation():
    cluster = generated(60)
    plan = make_plan(cluster, priced("consolidate", max_moves=50, keep=(("pool=main", 50),), work_limit=1))
    main = {node.name for node in cluster.nodes if node.metadata.labels["pool"] == "main"}
    assert plan.freed_nodes
    assert plan.moves <= 50
    assert len(main - set(plan.freed_nodes)) >= min(50, len(main))


def test_a_drain_empties_its_nodes_and_moves_each_pod_once():
    cluster = generated(60)
    problem = context_for(cluster, "fit").problem
    names = [cluster.nodes[node].name for node in np.flatnonzero(~problem.occupied(problem.fixed_placement))[:6]]
    plan = make_plan(cluster, priced("fit", drain=tuple(names), work_limit=1))
    assert plan.freed_nodes == names
    assert len({step.pod for step in plan.steps}) == len(plan.steps)


@pytest.mark.parametrize(("story", "goal"), [("jammed", "fit"), ("batch", "solve")])
def test_fewer_pods_stay_pending_than_under_the_scheduler(story, goal):
    cluster, options = generated(40, story=story), priced(goal, work_limit=1.5)
    pending = make_plan(cluster, options).objective("pending")
    assert pending.bound <= pending.after < (greedy_schedule(cluster, options).node_of < 0).sum()


def test_with_no_pod_pending_fit_proves_that_nothing_should_move():
    plan = make_plan(generated(60), priced("fit", work_limit=0.01))
    assert (plan.status, plan.steps) == ("optimal", [])


def test_repair_mends_a_lost_zone_in_the_fewest_moves_that_can_be_proved():
    plan = make_plan(generated(60, story="skewed"), priced("repair", work_limit=1))
    broken, moves = plan.objective("broken"), plan.objective("moves")
    assert broken.after < broken.before / 4
    assert moves.bound <= moves.after


def test_before_the_kernel_is_compiled_neighbourhoods_do_the_work(monkeypatch):
    started = []
    monkeypatch.setattr(compiling, "is_compiled", lambda: False)
    monkeypatch.setattr(compiling, "compile_in_background", lambda: started.append(True))
    monkeypatch.setattr(compiling, "compile_now", lambda: pytest.fail("a time limit must not wait for the compiler"))
    make_plan(generated(40), priced("consolidate", time_limit=2))
    assert started


@pytest.mark.parametrize(("story", "goal"), [("slack", "consolidate"), ("jammed", "fit"), ("skewed", "repair")])
def test_neighbourhoods_improve_and_keep_every_rule(story, goal):
    context = context_for(generated(30, story=story, density=1), goal)
    problem = context.problem
    found = Neighbourhoods(context, leading_tiers(problem)).improve(problem.home, work(0.5), patience=30)
    assert not State(problem, found).faults()
    assert standing(problem, found) < standing(problem, problem.home)


def test_the_hint_is_complete_and_feasible():
    context = context_for(generated(8, density=1), "consolidate")
    problem = context.problem
    variables = Variables(problem, problem.home, problem.free_pods, np.arange(problem.node_count))
    objectives = Objectives(variables, context.score)
    for tier in problem.tiers:
        objectives.of(tier)
    solver, proto = cp_model.CpSolver(), variables.model.cp.proto
    solver.parameters.fix_variables_to_their_hinted_value = True
    assert len(proto.solution_hint.vars) == len(proto.variables)
    assert solver.solve(variables.model.cp) == cp_model.OPTIMAL
