import pytest

from kubeplace.model.errors import InputError
from kubeplace.model.plan import Limits, PendingPod
from kubeplace.solver.options import Options
from kubeplace.solver.plans.replay import Rule, end_placement, replay
from tests.plans.helpers import UNREADY, edit, plan_of
from tests.support.builders import budget, close_to, cluster, node, pod, replicated

NODES = [node("a"), node("b"), node("c")]
WEB = replicated("web", "aab", cpu="2")


def judged(parts, *waves, **fields):
    return replay(cluster(NODES, parts), plan_of(*waves, **fields), Options())


def test_full_nodes_swap_pods_within_a_wave_but_not_across_two():
    parts = [replicated("x", "a", cpu="4"), replicated("y", "b", cpu="4")]
    there, back = ("x-0", "a", "b"), ("y-0", "b", "a")
    assert judged(parts, [there, back]).valid
    failure = judged(parts, [there], [back]).failure
    assert str(failure) == "wave 1, step 1 (default/x-0): filter: NodeResourcesFit refuses b: Insufficient cpu"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (("nobody", "a", "c"), "no pod default/nobody"),
        (("web-0", "a", "z"), "no node z"),
        (("web-0", "b", "c"), "on a, not on b"),
        (("web-0", None, "c"), "on a already"),
        (("web-0", "a", None), "not placed in the same wave"),
        (("web-0", None, None), "neither"),
        (("web-2", "b", "c"), "on no node, not on b"),
    ],
)
def test_the_first_step_that_does_not_match_the_cluster_is_named(step, words):
    failure = judged(WEB, [], [("web-2", "b", "c"), step]).failure
    assert (failure.rule, failure.wave, failure.step) == (Rule.STEP, 2, 2)
    assert words in failure.message


@pytest.mark.parametrize(
    "parts",
    [
        pod("web-0", node="a"),
        WEB[1:],
        replicated("web", "a", kind="DaemonSet"),
        replicated("web", "a", annotations={"karpenter.sh/do-not-disrupt": "true"}),
    ],
)
def test_evicting_a_protected_pod_or_one_that_would_not_come_back_is_invalid(parts):
    assert judged(parts, [("web-0", "a", "c")]).failure.rule is Rule.UNMOVABLE


def test_a_budget_comes_back_after_each_wave():
    parts, first, second = [WEB, budget("web", maxUnavailable=1)], ("web-0", "a", "c"), ("web-1", "a", "c")
    assert judged(parts, [first], [second]).valid
    failure = judged(parts, [first, second]).failure
    assert (failure.rule, failure.step) == (Rule.BUDGET, 2)


def test_two_budgets_forbid_any_eviction():
    other = edit(budget("web", maxUnavailable=2), "metadata", name="other")
    assert judged([WEB, budget("web", maxUnavailable=2), other], [("web-0", "a", "c")]).failure.rule is Rule.BUDGET


def test_a_pending_pod_that_has_started_adds_to_its_budget():
    parts = [replicated("web", ["a", None]), budget("web", minAvailable=1)]
    start, move = ("web-1", None, "b"), ("web-0", "a", "c")
    assert judged(parts, [start], [move]).valid
    assert judged(parts, [start, move]).failure.rule is Rule.BUDGET


@pytest.mark.parametrize(
    ("spec", "valid"),
    [
        ({"minAvailable": 1}, True),
        ({"minAvailable": 2}, False),
        ({"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, True),
    ],
)
def test_an_unready_pod_goes_free_if_its_budget_is_met_or_says_so(spec, valid):
    parts = replicated("web", "aa")
    edit(parts[1], "status", **UNREADY)
    assert judged([parts, budget("web", **spec)], [("web-0", "a", "c")]).valid == valid


def test_the_replacement_must_fit_with_its_templates_requests():
    parts = replicated("web", "a", cpu="1")
    parts[0]["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "5"
    assert judged(parts, [("web-0", "a", "c")]).failure.rule is Rule.FILTER


def test_the_end_state_may_not_break_a_rule_that_holds_today():
    parts = [replicated("web", "a", affinity=close_to("db")), replicated("db", "a")]
    assert judged(parts, [("db-0", "a", "b")]).failure.rule is Rule.END_STATE
    assert judged(parts, [("db-0", "a", "b")], [("web-0", "a", "b")]).valid


def test_a_freed_node_holds_only_daemons():
    parts = [replicated("web", "a"), replicated("agent", "a", kind="DaemonSet")]
    assert judged(parts, [("web-0", "a", "b")], freed_nodes=["a"]).valid
    assert judged(parts, [("web-0", "a", "b")], freed_nodes=["b"]).failure.rule is Rule.FREED_NODE


def test_a_default_that_allow_lifts_is_a_breach_and_no_failure():
    parts, wave = replicated("job", "a", kind="Job"), [("job-0", "a", "b")]
    verdict = judged(parts, wave)
    assert verdict.valid
    assert [breach.message for breach in verdict.breaches] == ["it belongs to a Job (--allow jobs)"]
    assert judged(parts, wave, limits=Limits(allow=["jobs"])).breaches == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"limits": Limits(max_moves=0)}, "--max-moves"),
        ({"limits": Limits(max_load=40)}, "--max-load"),
        ({"limits": Limits(drain=["a"])}, "to be drained"),
        ({"limits": Limits(keep=[{"selector": "b", "nodes": 1}]), "freed_nodes": ["b"]}, "--keep"),
        ({"pending": [PendingPod(pod="default/web-0")]}, "wrongly lists"),
    ],
)
def test_a_plan_is_held_to_its_own_limits_and_lists(fields, words):
    (breach,) = judged(WEB, [("web-2", "b", "c")], **fields).breaches
    assert words in breach.message


def test_too_much_of_a_workload_in_one_wave_is_a_breach():
    (breach,) = judged(WEB, [("web-0", "a", "c"), ("web-1", "a", "c")]).breaches
    assert (breach.rule, breach.wave) == (Rule.POLICY, 1)


def test_another_clusters_plan_has_no_end_placement():
    with pytest.raises(InputError, match="no pod default/nobody"):
        end_placement(cluster(NODES, WEB), plan_of([("nobody", "a", "b")]))


def test_a_drain_plan_for_other_nodes_fails_at_its_first_step():
    failure = judged(WEB, [("web-0", "z", "c")], limits=Limits(drain=["z"])).failure
    assert (failure.rule, failure.message) == (Rule.STEP, "there is no node z")
