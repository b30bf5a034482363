"""What should I buy, and how many restarts is it worth?"""

import json
from pathlib import Path

from kubeplace.solver import api
from kubeplace.solver.plans import planner
from tests.support.builders import HOST, bound_claim, close_to, cluster, kube, node, pod, replicated, spread, taint

TYPE = "node.kubernetes.io/instance-type"


def buy(kubeplace, line, *objects):
    """The plan, which must verify without a warning on the input alone."""
    plan = kubeplace(f"{line} cluster.json --format json -o plan.json", *objects).json
    assert kubeplace("verify cluster.json --plan plan.json").err == ""
    return plan


def test_no_node_is_bought_for_a_better_score(kubeplace):
    plan = buy(kubeplace, "rebalance --spare a=3", node("a"), replicated("web", ["a", "a", None], cpu="1"))
    assert (plan["addedNodes"], plan["pending"], plan["freedNodes"]) == ([], [], [])


def test_a_spare_node_loses_room_to_its_daemon_pods(kubeplace):
    objects = node("a"), replicated("logs", "a", kind="DaemonSet", cpu="1"), replicated("web", [None] * 3, cpu="2")
    plan = buy(kubeplace, "solve --spare a=5", objects, pod("hopeless", "4"))
    assert len(plan["addedNodes"]) == 2
    assert [item["kind"] for item in plan["addedNodes"][0]["objects"]] == ["Node", "Pod"]
    assert plan["pending"][0]["reason"].startswith("0/3 nodes are available")
    kubeplace("report cluster.json --plan plan.json -o page.html")
    assert plan["addedNodes"][0]["name"] in Path("page.html").read_text()


def test_a_copy_of_a_cordoned_node_allows_its_drain(kubeplace):
    cordoned = node("a", unschedulable=True, taints=[taint("node.kubernetes.io/unschedulable")])
    kubeplace("rebalance cluster.json --goal fit --drain a", cordoned, replicated("web", "aa"), status=1)
    plan = buy(kubeplace, "rebalance --goal fit --drain a --spare a=2")
    assert (len(plan["addedNodes"]), plan["freedNodes"]) == (1, ["a"])


def test_unused_spare_nodes_do_not_raise_the_evictions_in_a_wave(kubeplace):
    apps = [replicated(f"app-{number}", "a", cpu="10m") for number in range(11)]
    daemons = [replicated(f"agent-{number}", "a", kind="DaemonSet", cpu="10m") for number in range(10)]
    plan = buy(kubeplace, "rebalance --goal fit --drain a --spare a=10", node("a"), apps, daemons)
    assert [len(wave) for wave in plan["waves"]] == [10, 1]


def test_a_cheaper_type_from_a_manifest_replaces_a_large_node(kubeplace):
    Path("small.json").write_text(json.dumps(node("model", cpu="2", labels={TYPE: "small"})))
    plan = buy(
        kubeplace,
        "rebalance --goal consolidate --prices instances/prices.csv --spare small.json=2",
        node("a", cpu="8", labels={TYPE: "large"}),
        replicated("web", "aa", cpu="1"),
    )
    assert ([added["instanceType"] for added in plan["addedNodes"]], plan["freedNodes"]) == (["small"], ["a"])
    assert plan["savings"]["hourly"] == 0.16


def test_a_type_is_offered_in_each_of_its_zones(kubeplace):
    nodes = [node(name, zone=f"zone-{name}", labels={TYPE: "small"}) for name in "ab"]
    waiting = pod("db", "3", nodeSelector={"topology.kubernetes.io/zone": "zone-b"})
    plan = buy(kubeplace, "solve --spare small=2", nodes, replicated("web", "ab", cpu="3"), waiting)
    assert (len(plan["addedNodes"]), plan["pending"]) == (1, [])


def test_a_copy_does_not_reach_the_originals_local_disk(kubeplace):
    objects = node("a", labels={"topology.disk/node": "a"}), pod("hog", "4", node="a"), pod("db", claims=["data"])
    plan = buy(kubeplace, "solve --spare a=1", objects, bound_claim("data", at=("topology.disk/node", "a")))
    assert (plan["addedNodes"], len(plan["pending"])) == ([], 1)


def test_a_copy_keeps_the_originals_attach_limit(kubeplace):
    drivers = [{"name": "disk.example.com", "nodeID": "a", "allocatable": {"count": 1}}]
    limit = kube("CSINode", "a", api_version="storage.k8s.io/v1", spec={"drivers": drivers})
    users = [(pod(name, claims=[name]), bound_claim(name)) for name in "xyz"]
    assert len(buy(kubeplace, "solve --spare a=5", node("a"), limit, users)["addedNodes"]) == 2


def test_the_offer_itself_forces_no_purchase_by_adding_spread_domains(kubeplace):
    web = replicated("web", [None] * 3, topologySpreadConstraints=[spread("web", HOST)])
    plan = buy(kubeplace, "solve --spare a=3", node("a"), web)
    assert (plan["addedNodes"], plan["pending"], plan["status"]) == ([], [], "feasible")


def test_a_plan_never_leans_on_a_node_that_it_does_not_buy(kubeplace):
    Path("edge.json").write_text(json.dumps(node("model", zone="z", labels={"edge": "yes"})))
    proxy = replicated("proxy", [], kind="DaemonSet", nodeSelector={"edge": "yes"})
    web = pod("web", affinity=close_to("proxy", "topology.kubernetes.io/zone"))
    plan = buy(kubeplace, "solve --spare edge.json=1", node("a", zone="z"), proxy, web)
    assert len(plan["addedNodes"]) + len(plan["pending"]) == 1


def test_ctrl_c_during_the_first_search_keeps_its_plan_and_traces_no_more(monkeypatch):
    real, runs = planner.make_plan, []

    def interrupted_plan(cluster, options, *, interrupted, **rest):
        runs.append(real(cluster, options, interrupted=interrupted, **rest))
        interrupted.set()
        return runs[-1]

    monkeypatch.setattr(planner, "make_plan", interrupted_plan)
    slack = cluster(node("a"), node("b"), replicated("web", "ab"))
    plan = api.solve(slack, api.Options(goal=api.Goal.CONSOLIDATE), curve=True)
    assert (len(runs), plan.moves) == (1, 1)


def test_each_point_of_the_curve_is_what_max_moves_gives(kubeplace):
    line = "rebalance instances/restarts.yaml --goal consolidate --format json"
    curve = kubeplace(f"{line} --curve").json["savingsCurve"]
    assert len(curve) == 5
    for point in curve[1:3]:
        assert kubeplace(f"{line} --max-moves {point['moves']}").json["savings"] == point["savings"]
