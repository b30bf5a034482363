import pytest

from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.plans.audit import Auditor, audit
from tests.plans.helpers import edit, placement
from tests.support.builders import ZONE, apart_from, close_to, cluster, node, pod, replicated, spread, taint

ZONES = [node(name, zone=name) for name in "abc"]


def spread_out(nodes, **fields):
    return replicated("web", nodes, topologySpreadConstraints=[spread("web", **fields)])


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([ZONES, spread_out("aabc")], []),
        ([ZONES, spread_out("aaab")], [("PodTopologySpread", 2)]),
        ([ZONES, spread_out("aaab", hard=False)], []),
        ([ZONES, spread_out("aabbcc", minDomains=4)], [("PodTopologySpread", 1)]),
        ([node("a"), pod("p", node="a", nodeSelector={"disk": "ssd"})], [("NodeAffinity", 1)]),
        ([node("a", taints=[taint("x", effect="NoExecute")]), pod("p", node="a")], [("TaintToleration", 1)]),
        ([node("a", taints=[taint("x")], unschedulable=True), pod("p", node="a")], []),
        ([ZONES, replicated("web", "aab", affinity=apart_from("web"))], [("InterPodAffinity", 1)] * 2),
        ([ZONES, replicated("web", "ab", affinity=close_to("db")), replicated("db", "a")], [("InterPodAffinity", 1)]),
        ([ZONES, replicated("web", "a", affinity=close_to("web", ZONE))], []),
        ([ZONES, replicated("web", "aab", affinity=close_to("web", ZONE))], [("InterPodAffinity", 1)]),
        (
            [node("a"), edit(pod("p", node="a", nodeSelector={"x": "y"}), "metadata", deletionTimestamp="2026-01-01")],
            [],
        ),
    ],
)
def test_the_audit_measures_each_broken_rule(parts, expected):
    assert [(rule.rule, rule.amount) for rule in audit(cluster(parts), SchedulerConfig())] == expected


def regressions(made, changes):
    return [rule.subject for rule in Auditor(made, SchedulerConfig()).regressions(placement(made, changes))]


def test_skew_may_stay_but_not_grow():
    made = cluster(ZONES, spread_out("aaab"))
    assert regressions(made, {"web-3": "c"}) == []
    assert regressions(made, {"web-3": "a"}) == ["default/app=web"]


def test_a_pending_pod_that_does_not_carry_a_constraint_cannot_break_it():
    made = cluster(ZONES, spread_out("aabc"), pod("stranger", labels={"app": "web"}))
    assert regressions(made, {"stranger": "a"}) == []


def test_a_partner_may_not_leave_a_pod_behind():
    made = cluster(ZONES, replicated("web", ["a", None], affinity=close_to("db")), replicated("db", "a"))
    assert regressions(made, {"db-0": "b", "web-1": "a"}) == ["default/web-0", "default/web-1"]
    assert regressions(made, {"db-0": "b", "web-0": "b"}) == []
