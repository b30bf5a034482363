"""An OrderedReady StatefulSet's manifest creates one pod at a time."""

import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver import api
from kubeplace.solver.options import Options
from kubeplace.solver.plans.replay import Rule, replay
from tests.plans.helpers import plan_of, waves_of
from tests.support.builders import (
    HOST,
    apart_from,
    bound_claim,
    claim,
    cluster,
    manifest,
    node,
    pod,
    replicated,
    spread,
    storage_class,
)

FIRST, SECOND = ("db-0", None, "a"), ("db-1", None, "a")


def database(replicas, policy="OrderedReady", **spec):
    data = {"metadata": {"name": "data"}, "spec": claim("data")["spec"]}
    own = {"podManagementPolicy": policy, "volumeClaimTemplates": [data]}
    return [manifest("StatefulSet", "db", replicas, own=own, **spec), storage_class("disks", default=True)]


def planned(*parts, goal=Goal.SOLVE):
    return api.solve(cluster(*parts), Options(goal=goal, work_limit=2))


def placed(plan):
    return [name for wave in waves_of(plan) for name, _, _ in wave if name.startswith("db-")]


@pytest.mark.parametrize("waves", [[[SECOND, FIRST]], [[SECOND], [FIRST]], [[SECOND]]])
def test_a_plan_may_not_place_a_pod_before_its_predecessor(waves):
    failure = replay(cluster(node("a"), database(2)), plan_of(*waves), Options()).failure
    assert (failure.rule, failure.pod) == (Rule.STEP, "default/db-1")
    assert "once default/db-0 is Ready" in failure.message
    assert replay(cluster(node("a"), database(2, "Parallel")), plan_of(*waves), Options()).valid


def test_pods_that_exist_already_may_come_in_any_order():
    made = cluster(node("a"), replicated("db", [None, None], kind="StatefulSet"))
    assert replay(made, plan_of([SECOND, FIRST]), Options()).valid


def test_a_new_pod_awaits_every_lower_ordinal_and_not_only_the_last():
    parts = database(3)
    members = [
        pod(f"db-{ordinal}", node=at, owner=parts[0], labels={"app": "db"}) for ordinal, at in enumerate([None, "a"])
    ]
    failure = replay(cluster(node("a"), parts, members), plan_of([("db-2", None, "a")]), Options()).failure
    assert "once default/db-0 is Ready" in failure.message


@pytest.mark.parametrize(("policy", "expected"), [("OrderedReady", ["db-0"]), ("Parallel", ["db-0", "db-2"])])
def test_nothing_is_placed_after_a_pod_that_finds_no_node(policy, expected):
    parts = node("a"), database(3, policy), bound_claim("data-db-1", at=(HOST, "gone"))
    plan = planned(parts)
    assert (sorted(placed(plan)), plan.status) == (expected, "optimal")
    waits = ["once default/db-1 is Ready" in each.reason for each in plan.pending]
    assert waits == [False, True][: 3 - len(expected)]
    assert [each.pod for each in api.simulate(cluster(parts)).pending] == [each.pod for each in plan.pending]


def test_a_pod_that_others_keep_apart_from_by_name_is_no_twin_of_its_successors():
    by_name = {"matchLabels": {"statefulset.kubernetes.io/pod-name": "db-0"}}
    rival = pod("rival", node="a", affinity=apart_from("db", labelSelector=by_name))
    assert placed(planned(node("a"), database(2), rival)) == []


def test_twelve_replicas_under_a_hard_spread_come_by_ordinal_and_leave_whole_nodes_free():
    nodes = [node(f"n{number}", zone=f"z{number % 3}") for number in range(6)]
    small = database(12, cpu="1", topologySpreadConstraints=[spread("db")])
    plan = planned(nodes, small, manifest("Deployment", "large", 3, cpu="4"))
    assert (placed(plan), plan.pending, plan.status) == ([f"db-{number}" for number in range(12)], [], "optimal")


@pytest.mark.parametrize("kept", [[], bound_claim("data-db-0", at=(HOST, "b"))])
def test_a_successor_waits_for_the_move_that_makes_room_for_its_predecessor(kept):
    nodes = node("a"), node("b"), node("c", "2")
    plan = planned(nodes, replicated("web", "b", cpu="2"), database(3, cpu="3"), kept, goal=Goal.FIT)
    assert (placed(plan), plan.moves) == (["db-0", "db-1"], 1)


def dead_node(name):
    made = node(name, "64")
    made["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    return made


def test_a_predecessor_on_a_node_that_is_not_ready_lets_no_pod_follow():
    made = cluster(dead_node("a"), database(2))
    assert "once default/db-0 is Ready" in replay(made, plan_of([FIRST, SECOND]), Options()).failure.message
    assert [each.pod for each in api.simulate(made).pending] == ["default/db-1"]


@pytest.mark.parametrize("goal", [Goal.SOLVE, Goal.FIT, Goal.BALANCE, Goal.CONSOLIDATE])
@pytest.mark.parametrize("no_twins", [[], bound_claim("data-db-1")])
def test_a_chain_takes_the_ready_node_although_one_that_is_not_scores_higher(goal, no_twins):
    plan = planned(dead_node("a"), node("b"), database(3, cpu="1"), no_twins, goal=goal)
    assert [(step.pod, step.target) for step in plan.steps[:2]] == [("default/db-0", "b"), ("default/db-1", "b")]
    assert plan.pending == []


def test_no_bound_rests_on_keeping_a_chain_to_ready_nodes():
    """db-0 on b and db-1 on a leave one pod Pending."""
    plan = planned(dead_node("a"), node("b"), database(3, cpu="3"))
    pending = next(each for each in plan.objectives if each.name == "pending")
    assert pending.bound <= 1 <= pending.after


def test_a_pod_that_is_kept_off_a_node_that_is_not_ready_says_so():
    plan = planned(dead_node("a"), node("b"), database(6, cpu="2"))
    assert plan.pending[0].reason == "it fits only on nodes that are not Ready"
