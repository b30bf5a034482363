"""Whole plans at the edges of the input and of the limits."""

import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver.options import Options
from kubeplace.solver.plans.planner import make_plan
from kubeplace.solver.plans.replay import replay
from kubeplace.solver.problem.movable import movability
from kubeplace.solver.problem.translate import translate
from tests.plans.helpers import plan_of
from tests.support.builders import (
    HOST,
    ZONE,
    apart_from,
    budget,
    close_to,
    cluster,
    node,
    pod,
    replicated,
    spread,
    term,
)

TYPE = "node.kubernetes.io/instance-type"


def planned(*parts, goal=Goal.CONSOLIDATE, **settings):
    return make_plan(cluster(*parts), Options(goal=goal, work_limit=1, **settings))


def figures(plan, name):
    objective = plan.objective(name)
    return objective.before, objective.after, objective.bound


@pytest.mark.parametrize("goal", Goal)
def test_without_nodes_every_pod_stays_pending(goal):
    preferred = "preferredDuringSchedulingIgnoredDuringExecution"
    wishes = {
        "nodeAffinity": {
            preferred: [{"weight": 1, "preference": {"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}}]
        },
        "podAffinity": {preferred: [{"weight": 1, "podAffinityTerm": term("web")}]},
    }
    spreads = [spread("web"), spread("web", HOST, hard=False)]
    web = replicated("web", [None] * 2, affinity=wishes, topologySpreadConstraints=spreads)
    others = pod("near", affinity=close_to("web")), pod("far", affinity=apart_from("web"))
    plan = planned(web, others, goal=goal)
    assert (plan.status, plan.waves, figures(plan, "pending")) == ("optimal", [], (4, 4, 4))


@pytest.mark.parametrize("goal", [Goal.FIT, Goal.CONSOLIDATE])
def test_a_node_that_is_never_freed_can_be_drained_and_is_still_paid_for(goal):
    nodes = node("a", labels={"node-role.kubernetes.io/control-plane": ""}), node("b")
    plan = planned(nodes, replicated("web", "ab"), goal=goal, drain=("a",))
    assert [(step.source, step.target) for step in plan.steps] == [("a", "b")]
    assert plan.freed_nodes == []
    assert goal is Goal.FIT or figures(plan, "cost") == (2, 2, 2)


@pytest.mark.parametrize("goal", [Goal.BALANCE, Goal.CONSOLIDATE])
def test_a_huge_charge_leaves_only_the_moves_that_are_demanded(goal):
    nodes = [node(name, "400", "400Gi", 3000) for name in "abc"]
    plan = planned(nodes, replicated("web", "a" * 2100 + "bc"), goal=goal, move_cost=1e308, drain=("c",))
    assert (plan.moves, plan.freed_nodes) == (1, ["c"])


def two_floors(prices):
    """Empty nodes, of which one from each of two pools must stay."""
    pools = {"left": {"x": "1"}, "right": {"y": "1"}, "both": {"x": "1", "y": "1"}}
    return [node(name, labels={TYPE: name} | pools.get(name, {})) for name in prices]


@pytest.mark.parametrize("work", [[], replicated("web", ["busy"] * 2, nodeSelector={TYPE: "busy"})])
def test_one_node_serves_two_floors_where_that_is_cheaper(work):
    prices = {"left": 2, "right": 2, "both": 3, "busy": 0}
    plan = planned(two_floors(prices), work, prices=prices, keep=(("x=1", 1), ("y=1", 1)))
    assert plan.objective("cost").after == 3
    assert {"left", "right"} <= set(plan.freed_nodes)


@pytest.mark.parametrize("work", [[], replicated("web", ["busy"] * 2, nodeSelector={TYPE: "busy"})])
def test_overlapping_floors_give_no_bound_above_the_cheapest_choice(work):
    prices = {"left": 1, "right": 4, "both": 4, "busy": 0}
    plan = planned(two_floors(prices), work, prices=prices, keep=(("x=1", 1), ("y=1", 1)))
    assert plan.objective("cost").bound <= 4
    assert plan.objective("chargedCost").bound <= 4
    assert plan.status == "feasible" or plan.objective("cost").after == 4


@pytest.mark.parametrize(("floor", "freed"), [(1, ["dead", "idle"]), (2, ["dead"]), (3, [])])
def test_a_node_that_is_not_ready_does_not_count_towards_a_floor(floor, freed):
    busy, dead, idle = (node(name, labels={"pool": "web"}) for name in ("busy", "dead", "idle"))
    dead["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    assert planned(busy, dead, idle, pod("bare", node="busy"), keep=(("pool=web", floor),)).freed_nodes == freed


def test_a_parked_pod_counts_for_each_eviction():
    """x and y must swap, one at a time, and c is too dear to keep."""
    team = {"labels": {"team": "t"}}
    prices = {"a": 1, "b": 1, "c": 10}
    nodes = [node(name, labels={TYPE: name}) for name in prices]
    running = replicated("x", "a", cpu="3", **team), replicated("y", "b", cpu="2", **team)
    one_at_a_time = budget("t", maxUnavailable=1, selector={"matchLabels": {"team": "t"}})
    plan = planned(nodes, running, one_at_a_time, pod("new", "2", nodeSelector={TYPE: "a"}), prices=prices)
    assert (plan.moves, plan.freed_nodes, plan.pending) == (3, ["c"], [])
    assert figures(plan, "moves")[1] == 3
    assert figures(plan, "chargedCost")[1:] == (2.12, 2.08)
    assert plan.status == "feasible"


def test_a_limit_on_moves_beyond_64_bits_limits_nothing():
    made = cluster(node("a"), replicated("web", "aa"))
    options = Options(goal=Goal.FIT, max_moves=10**23)
    assert translate(made, options, movability(made, options)).max_moves == 2


@pytest.mark.parametrize(("status", "moves"), [("True", 2), ("False", 0), ("Unknown", 0)])
def test_no_pod_moves_to_a_node_that_is_not_ready_whatever_it_tolerates(status, moves):
    other = node("b", taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}])
    other["status"]["conditions"] = [{"type": "Ready", "status": status}]
    parts = node("a"), other, replicated("web", "aaaa", cpu="1", tolerations=[{"operator": "Exists"}])
    assert planned(parts, goal=Goal.BALANCE).moves == moves
    assert replay(cluster(parts), plan_of([("web-0", "a", "b")]), Options()).valid == bool(moves)
