"""Will it survive?"""

import pytest

from kubeplace.solver.greedy.plugins.default_preemption import DefaultPreemption
from tests.support.builders import HOST, ZONE, node, pod, replicated, spread

ZONES = [node(name, zone=f"zone-{name}") for name in "abc"]


def lose(kubeplace, what, *objects):
    return kubeplace(f"simulate cluster.json --lose {what} --format json", *objects).json


def reasons(result):
    return {each["pod"]: each["reason"] for each in result["pending"]}


def test_replicas_return_elsewhere_and_daemon_pods_go_with_their_node(kubeplace):
    result = lose(kubeplace, "a", ZONES, replicated("web", ["a", "a"]), replicated("logs", "abc", kind="DaemonSet"))
    assert result["pending"] == []
    assert [(step["pod"], step["from"]) for step in result["placements"]] == [(f"default/web-{n}", "a") for n in (0, 1)]
    assert "a" not in [step["to"] for step in result["placements"]]
    assert (result["workloadsDown"], result["workloadsInterrupted"]) == ([], ["ReplicaSet default/web"])


@pytest.mark.parametrize(("policy", "stranded"), [("Ignore", ["default/web-0"]), ("Honor", [])])
def test_a_dead_zone_stays_a_spread_domain_unless_taints_are_honoured(kubeplace, policy, stranded):
    web = replicated("web", "abc", topologySpreadConstraints=[spread("web", nodeTaintsPolicy=policy)])
    assert lose(kubeplace, f"{ZONE}=zone-a", ZONES, web)["stranded"] == stranded


def test_a_pod_without_a_controller_or_that_tolerates_everything_does_not_return(kubeplace):
    clingy = replicated("clingy", ["a"], tolerations=[{"operator": "Exists"}])
    result = lose(kubeplace, "a", ZONES, pod("bare", node="a"), clingy)
    assert "no controller" in reasons(result)["default/bare"]
    assert "never evicted" in reasons(result)["default/clingy-0"]
    assert result["workloadsDown"] == ["Pod default/bare", "ReplicaSet default/clingy"]


def test_a_replacement_that_lands_on_the_dead_node_has_not_returned(kubeplace):
    web = replicated("web", ["a"], cpu="3", tolerations=[{"operator": "Exists", "effect": "NoSchedule"}])
    result = lose(kubeplace, "a", node("a"), node("b", cpu="1"), web)
    assert "puts it on the lost node a" in reasons(result)["default/web-0"]
    assert result["placements"] == []


def test_an_urgent_replacement_preempts_and_the_victim_is_the_one_stranded(kubeplace):
    objects = node("a"), node("b"), replicated("pay", ["a"], cpu="3", priority=9), replicated("batch", ["b"], cpu="3")
    result = lose(kubeplace, "a", objects)
    assert result["victims"] == [{"pod": "default/batch-0", "node": "b", "preemptedBy": "default/pay-0"}]
    assert result["stranded"] == ["default/batch-0"]
    assert lose(kubeplace, "a --no-preemption")["stranded"] == ["default/pay-0"]


def test_preemption_tries_only_nodes_where_a_victim_could_lower_the_spread(kubeplace, monkeypatch):
    tried, trial = [], DefaultPreemption.victims_on
    monkeypatch.setattr(DefaultPreemption, "victims_on", lambda *given: tried.append(given[2]) or trial(*given))
    web = replicated("web", "ab", priority=9, topologySpreadConstraints=[spread("web")])
    result = lose(kubeplace, "a", ZONES, web, pod("other", node="b"), pod("old", node="c", labels={"app": "web"}))
    assert ([victim["pod"] for victim in result["victims"]], tried) == (["default/old"], [2])


def test_check_fails_only_for_pods_that_the_outage_strands(kubeplace):
    objects = ZONES, pod("hopeless", "64"), pod("bare", node="b")
    assert list(reasons(lose(kubeplace, "a --check", objects))) == ["default/hopeless"]
    kubeplace("simulate cluster.json --lose b --check", status=1)
    kubeplace("simulate cluster.json --check", status=1)
    kubeplace("simulate cluster.json --lose b")


def test_each_outage_starts_from_the_whole_cluster(kubeplace):
    objects = ZONES, replicated("web", ["a", "b"], cpu="3"), pod("bare", node="b")
    result = kubeplace(f"simulate cluster.json --lose-each {HOST} --check --format json", objects, status=1).json
    assert [(each["lostNodes"], each["stranded"]) for each in result["scenarios"]] == [
        (["a"], []),
        (["b"], ["default/bare"]),
        (["c"], []),
    ]
    assert list(reasons(result)) == ["default/bare"]


def test_a_check_that_runs_out_of_time_does_not_pass(kubeplace):
    result = kubeplace(f"simulate cluster.json --lose-each {HOST} --check --time-limit 1e-9", ZONES, status=1)
    assert "3 more were not tried" in result.text
