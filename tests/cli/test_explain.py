"""Why here, why not, what keeps a node, and how many more fit."""

from tests.support.builders import (
    apart_from,
    budget,
    close_to,
    manifest,
    node,
    pod,
    replicated,
    spread,
    taint,
)

AMPLE = "--time-limit 60"


def explain(kubeplace, question, *objects):
    return kubeplace(f"explain cluster.json {question} {AMPLE} --format json", *objects).json


def why_not(kubeplace, *objects, options=""):
    return explain(kubeplace, f"--pod default/new {options}", *objects)["rearrangement"]


def test_every_node_has_the_schedulers_reasons_or_weighted_scores(kubeplace):
    answer = explain(kubeplace, "--pod default/new", node("a"), node("b", cpu="1"), pod("new", "2", "4Gi"))
    fits, small = answer["nodes"]
    assert (fits["name"], fits["feasible"], fits["reasons"]) == ("a", True, [])
    assert (fits["scores"]["TaintToleration"], fits["scores"]["NodeResourcesFit"]) == (300, 62)
    assert fits["total"] == sum(fits["scores"].values())
    assert (small["feasible"], small["reasons"], small["scores"]) == (False, ["Insufficient cpu"], {})
    assert answer["rearrangement"] is None


def test_a_running_pod_does_not_stand_in_its_own_way(kubeplace):
    answer = explain(kubeplace, "--pod big", node("a"), pod("big", "4", node="a"))
    assert answer["nodes"][0]["feasible"]
    assert answer["staysBecause"] == "has no controller to recreate it"


def test_it_names_the_pods_that_the_scheduler_would_preempt(kubeplace):
    answer = explain(kubeplace, "--pod new", node("a"), pod("low", "3", node="a"), pod("new", "3", priority=5))
    assert answer["preemption"] == {"node": "a", "victims": ["default/low"]}


def test_a_yes_comes_with_steps_even_if_a_more_urgent_pod_wants_the_same_room(kubeplace):
    objects = node("a"), node("b"), replicated("web", "ab", cpu="2"), pod("new", "4"), pod("rival", "4", priority=9)
    answer = why_not(kubeplace, objects)
    assert answer["helps"] == "yes"
    assert [step["pod"][:11] for wave in answer["waves"] for step in wave] == ["default/web", "default/new"]


def test_a_pod_that_must_join_another_pending_pod_is_not_ruled_out(kubeplace):
    objects = node("a"), pod("cache", labels={"app": "cache"}), pod("new", affinity=close_to("cache"))
    assert why_not(kubeplace, objects)["helps"] == "yes"


def test_a_pod_larger_than_every_node_it_may_use_blames_no_other_pod(kubeplace):
    objects = node("a"), node("b", cpu="64", taints=[taint("gpu")]), pod("bare", node="a"), pod("new", "8")
    answer = why_not(kubeplace, objects)
    assert (answer["helps"], answer["heldBy"]) == ("no", [])
    assert answer["because"][1] == "1 of 2 nodes: Insufficient cpu; the pod is larger than the whole node"


def test_the_conflict_holds_only_the_resource_that_is_short(kubeplace):
    web = replicated("web", "ab", cpu="3", affinity=apart_from("web"))
    answer = why_not(kubeplace, node("a"), node("b"), web, replicated("api", "ab", cpu="1"), pod("new", "1"))
    assert answer["helps"] == "no"
    assert answer["because"] == ["the nodes' cpu, however the running pods are packed"]


def test_the_conflict_joins_a_rule_and_a_resource(kubeplace):
    web = replicated("web", "ab", cpu="2", affinity=apart_from("web"))
    answer = why_not(kubeplace, node("a"), node("b"), web, pod("new", "3"))
    assert answer["helps"] == "no"
    assert [line[:21] for line in answer["because"]] == ["the pod anti-affinity", "the nodes' cpu, howev"]


def test_the_conflict_names_a_spread_constraint(kubeplace):
    zones = node("a", zone="za"), node("b", zone="zb", unschedulable=True)
    new = pod("new", labels={"app": "web"}, topologySpreadConstraints=[spread("web")])
    answer = why_not(kubeplace, zones, replicated("web", "a"), budget("web", maxUnavailable=0), new)
    assert answer["helps"] == "no"
    assert answer["because"][0].startswith("the topology spread of default/new")


def test_the_conflict_names_max_moves(kubeplace):
    objects = node("a"), node("b"), replicated("web", "aabb", cpu="1"), pod("new", "4")
    assert "--max-moves 1" in why_not(kubeplace, objects, options="--max-moves 1")["because"]
    assert why_not(kubeplace, objects, options="--max-moves 2")["helps"] == "yes"


def test_without_time_the_answer_is_unknown(kubeplace):
    objects = node("a"), node("b"), replicated("web", "ab", cpu="2"), pod("new", "4")
    assert "is unknown" in kubeplace("explain cluster.json --pod new --time-limit 1e-9", objects).out


def test_every_obstacle_on_a_node_is_listed(kubeplace):
    kept = node(
        "a", labels={"disk": "ssd"}, annotations={"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
    )
    objects = kept, node("b"), replicated("job", "a", kind="Job"), replicated("db", "a", nodeSelector={"disk": "ssd"})
    answer = explain(kubeplace, "--node a", objects, replicated("web", "a"))
    found = {each["pod"]: each for each in answer["obstacles"]}
    assert set(found) == {None, "default/job-0", "default/db-0"}
    assert found["default/job-0"]["allow"] == "jobs"
    assert "1 node(s) didn't match Pod's node affinity/selector" in found["default/db-0"]["reason"]


def test_a_node_is_kept_by_lack_of_room_or_by_nothing(kubeplace):
    objects = node("a"), node("b"), replicated("web", "aa", cpu="1"), replicated("api", "b", cpu="3")
    assert explain(kubeplace, "--node a", objects)["noRoom"]["reason"] == "1 Insufficient cpu"
    assert [step["to"] for step in explain(kubeplace, "--node a", objects, node("c", cpu="1"))["moves"]] == ["b", "c"]
    assert "Nothing keeps c" in kubeplace("explain cluster.json --node c").out


def test_more_replicas_are_counted_after_the_pods_that_wait_today(kubeplace):
    objects = node("a"), node("b"), manifest("Deployment", "web", 2, cpu="1"), pod("waiting", "2")
    answer = explain(kubeplace, "--replicas deployment/default/web", objects)
    assert (answer["replicas"], answer["more"]) == (2, 4)
    assert "2 Insufficient cpu" in answer["limit"]


def test_more_replicas_obey_the_workloads_own_rules(kubeplace):
    objects = [node(name) for name in "abc"], replicated("db", "a", kind="StatefulSet", affinity=apart_from("db"))
    answer = explain(kubeplace, "--replicas db", objects)
    assert answer["more"] == 2
    assert "anti-affinity" in answer["limit"]


def test_moves_make_room_for_more_replicas(kubeplace):
    objects = [node(name) for name in "abc"], replicated("big", "a", cpu="4"), replicated("web", "bc", cpu="1")
    answer = explain(kubeplace, "--replicas big --rearrange", objects)
    assert (answer["more"], answer["moreWithMoves"], answer["moves"]) == (0, 1, 1)
