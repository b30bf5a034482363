import pytest

from kubeplace.model.budgets import Budgets
from kubeplace.model.defaults import SYSTEM_PRIORITIES
from kubeplace.model.errors import InputError
from kubeplace.model.plan import Goal
from kubeplace.solver.greedy.config import scheduler_config_from
from kubeplace.solver.options import Options
from kubeplace.solver.problem import eviction_policy as why
from kubeplace.solver.problem.movable import movability
from tests.plans.helpers import UNREADY, edit
from tests.support.builders import (
    ZONE,
    apart_from,
    bound_claim,
    budget,
    close_to,
    cluster,
    kube,
    manifest,
    node,
    pod,
    replicated,
    spread,
)

AUTOSCALER = "cluster-autoscaler.kubernetes.io/"
SCRATCH = [{"name": "scratch", "emptyDir": {}}]
GONE = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def policy_for(*parts, goal=Goal.FIT, nodes=None, **settings):
    made = cluster(nodes or node("a", "64"), *parts)
    return made, movability(made, Options(goal=goal, **settings))


def reason_for(*parts, **settings):
    made, policy = policy_for(*parts, **settings)
    index = made.pod_index["default/web-0"]
    assert policy.movable[index] == (policy.reason[index] is None)
    return policy.reason[index]


def web(replicas=2, **fields):
    return replicated("web", ["a"] * replicas, **fields)


def changed(parts, index, part, **fields):
    edit(parts[index], part, **fields)
    return parts


def with_template(**spec):
    parts = web()
    edit(parts[0]["spec"]["template"], "spec", **spec)
    return parts


def owned_by(api_version, kind):
    return pod("web-0", node="a", owner=kube(kind, "web", api_version=api_version, uid="1"))


def at_revision(revision):
    parts = web(kind="StatefulSet", labels={"controller-revision-hash": revision})
    return changed(parts, 0, "status", updateRevision="new")


def named_budget(name, **spec):
    return edit(budget("web", **spec), "metadata", name=name)


@pytest.mark.parametrize(
    "parts",
    [
        web(),
        web(kind="ReplicationController"),
        web(kind="StatefulSet"),
        web(1),
        at_revision("new"),
        changed(web(), 1, "status", phase="", conditions=[]),
        changed(web(kind="StatefulSet", own={"podManagementPolicy": "Parallel"}), 2, "status", **UNREADY),
        web(annotations={"karpenter.sh/do-not-disrupt": "false"}),
        web(volumes=[{"name": "scratch", "emptyDir": {"medium": "Memory"}}]),
        web(volumes=SCRATCH, annotations={AUTOSCALER + "safe-to-evict": "true"}),
        web(volumes=SCRATCH, annotations={AUTOSCALER + "safe-to-evict-local-volumes": "logs, scratch"}),
        [web(priorityClassName="system-cluster-critical"), budget("web", maxUnavailable=1)],
        [web(claims=["data"]), bound_claim("data", accessModes=["ReadWriteMany"])],
    ],
)
def test_an_ordinary_replica_may_move(parts):
    assert reason_for(parts) is None


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (web(kind="DaemonSet"), why.DAEMON),
        (web(annotations={AUTOSCALER + "daemonset-pod": "true"}), why.DAEMON),
        (pod("web-0", node="a", annotations={"kubernetes.io/config.mirror": "x"}), why.DAEMON),
        (changed(web(), 1, "metadata", **GONE), why.TERMINATING),
        (pod("web-0", node="a"), why.NO_CONTROLLER),
        (web()[1:], why.OWNER_MISSING),
        (changed(web(), 0, "spec", replicas=1), why.SCALING_DOWN),
        (changed(web(), 0, "metadata", **GONE), why.SCALING_DOWN),
        (with_template(nodeName="a"), why.PINNED),
        (with_template(schedulingGates=[{"name": "quota"}]), why.GATED),
        (web(schedulerName="volcano"), why.OTHER_SCHEDULER),
        (web(claims=["data"]), why.CLAIM_MISSING),
        (at_revision("old"), why.OLD_REVISION),
        (
            changed(changed(at_revision("new"), 0, "metadata", generation=3), 0, "status", observedGeneration=2),
            why.OLD_REVISION,
        ),
        (changed(web(kind="StatefulSet"), 2, "status", **UNREADY), why.UNREADY_SET),
        (replicated("web", ["a", None], kind="StatefulSet"), why.UNREADY_SET),
        ([web(claims=["data"]), bound_claim("data")], why.SHARED_CLAIM),
        (web(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]), why.DEVICES),
        (
            [web(), kube("SnapshotInfo", "s", api_version="kubeplace/v1", unreadKinds={"PodDisruptionBudget": "403"})],
            why.BUDGETS_UNREAD,
        ),
    ],
    ids=lambda value: value.text if isinstance(value, why.Reason) else "",
)
def test_no_option_moves_a_pod_that_would_not_come_back_as_it_is(parts, reason):
    assert reason_for(parts, allow=frozenset(why.ALLOW_KINDS)) == reason


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (AUTOSCALER + "safe-to-evict", "false"),
        (AUTOSCALER + "safe-to-evict", "on-completion"),
        ("karpenter.sh/do-not-disrupt", "true"),
        ("karpenter.sh/do-not-disrupt", "1h30m"),
        ("karpenter.sh/do-not-evict", "true"),
        ("descheduler.alpha.kubernetes.io/prefer-no-eviction", ""),
        ("autoscaling.cast.ai/removal-disabled", "true"),
    ],
)
def test_a_protection_beats_every_permission(key, value):
    annotations = {AUTOSCALER + "safe-to-evict": "true"} | {key: value}
    assert key in reason_for(web(annotations=annotations), allow=frozenset(why.ALLOW_KINDS)).text


def test_balance_leaves_a_workloads_only_ready_replica_alone():
    assert reason_for(changed(web(), 2, "status", **UNREADY), goal=Goal.BALANCE) == why.SINGLE_REPLICA
    assert reason_for(changed(web(3), 2, "status", **UNREADY), goal=Goal.BALANCE) is None


def test_a_pod_stays_if_a_hard_rule_would_read_its_replacement_differently():
    parts = web(labels={"role": "leader"})
    parts[0]["spec"]["template"]["metadata"]["labels"]["role"] = "follower"
    shuns_followers = apart_from("web", labelSelector={"matchLabels": {"role": "follower"}})
    assert reason_for(parts, pod("other", affinity=shuns_followers)) == why.relabelled("role")
    assert reason_for(parts, pod("other", affinity=apart_from("web"))) is None


def promoted(labels=None, **fields):
    """web-0 has labels that its template lacks."""
    return changed(web(**fields), 1, "metadata", labels={"app": "web"} | (labels or {"role": "primary"}))


def selecting(**labels):
    return {"labelSelector": {"matchLabels": labels}}


def budget_over(**labels):
    return budget("web", maxUnavailable=1, selector={"matchLabels": labels})


PRIMARY = selecting(role="primary")
NOT_PRIMARY = {"labelSelector": {"matchExpressions": [{"key": "role", "operator": "NotIn", "values": ["primary"]}]}}


@pytest.mark.parametrize(
    "parts",
    [
        [promoted(), pod("other", node="a", affinity=close_to("web", **PRIMARY))],
        [promoted(), pod("other", affinity=apart_from("web", **NOT_PRIMARY))],
        [promoted(), pod("other", namespace="shop", affinity=close_to("web", namespaceSelector={}, **PRIMARY))],
        [promoted(), pod("other", topologySpreadConstraints=[spread("web", **PRIMARY)])],
        [promoted(), budget_over(app="web", role="primary")],
        [promoted({"role": "primary", "tier": "db"}), budget_over(role="primary", tier="db")],
        promoted(topologySpreadConstraints=[spread("web", matchLabelKeys=["role"])]),
    ],
)
def test_a_pod_stays_if_a_hard_rule_or_a_budget_selects_on_a_label_that_its_template_lacks(parts):
    assert reason_for(parts, allow=frozenset(why.ALLOW_KINDS)) == why.relabelled("role")


@pytest.mark.parametrize(
    "parts",
    [
        [promoted(), budget_over(app="web"), pod("other", affinity=close_to("web"))],
        [promoted({"role": "replica"}), budget_over(role="primary")],
        [promoted(), budget_over(app="db", role="primary")],
        [promoted(), pod("other", namespace="shop", affinity=close_to("web", **PRIMARY))],
        [promoted(), pod("other", topologySpreadConstraints=[spread("web", hard=False, **PRIMARY)])],
        [
            promoted({"apps.kubernetes.io/pod-index": "0"}, kind="StatefulSet"),
            pod("other", affinity=close_to("web", **selecting(**{"apps.kubernetes.io/pod-index": "0"}))),
        ],
    ],
)
def test_a_label_that_decides_nothing_or_that_the_controller_adds_holds_no_pod(parts):
    assert reason_for(parts) is None


@pytest.mark.parametrize(("when", "reason"), [("DoNotSchedule", why.relabelled("role")), ("ScheduleAnyway", None)])
def test_a_services_selector_counts_where_the_default_constraints_are_hard(when, reason):
    constraints = [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": when}]
    arguments = {"name": "PodTopologySpread", "args": {"defaultingType": "List", "defaultConstraints": constraints}}
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config = scheduler_config_from(header | {"profiles": [{"pluginConfig": [arguments]}]})
    service = kube("Service", "primary", spec={"selector": {"role": "primary"}})
    assert reason_for(promoted(), service, scheduler=config) == reason


def test_do_not_disrupt_on_a_node_protects_its_pods():
    assert (
        "node annotation"
        in reason_for(web(), nodes=node("a", annotations={"karpenter.sh/do-not-disrupt": "true"})).text
    )


@pytest.mark.parametrize(
    ("parts", "kind"),
    [
        (changed(web(), 1, "status", **UNREADY), "unready"),
        (web(kind="Job"), "jobs"),
        ([owned_by("kubevirt.io/v1", "VirtualMachineInstance")], "custom-controllers"),
        ([owned_by("apps.kruise.io/v1beta1", "StatefulSet")], "custom-controllers"),
        (web(volumes=SCRATCH), "local-data"),
        (web(volumes=[{"name": "logs", "hostPath": {"path": "/var/log"}}]), "local-data"),
        (web(volumes=SCRATCH, annotations={AUTOSCALER + "safe-to-evict-local-volumes": "logs"}), "local-data"),
        (web(priorityClassName="system-cluster-critical"), "critical"),
    ],
)
def test_only_its_own_kind_of_allow_lifts_a_default(parts, kind):
    assert reason_for(parts, allow=frozenset(why.ALLOW_KINDS) - {kind}).allow == kind
    assert reason_for(parts, allow=frozenset([kind])) is None


def test_balance_does_not_restart_an_only_replica_unless_allowed():
    assert reason_for(web(1), goal=Goal.BALANCE) == why.SINGLE_REPLICA
    assert reason_for(web(1), goal=Goal.BALANCE, allow=frozenset(["single-replica"])) is None


@pytest.mark.parametrize(("drained", "reason"), [("a", None), ("b", why.SINGLE_REPLICA)])
def test_balance_moves_an_only_replica_off_a_drained_node(drained, reason):
    assert reason_for(web(1), goal=Goal.BALANCE, nodes=[node("a"), node("b")], drain=(drained,)) == reason


def test_solve_moves_nothing():
    assert reason_for(web(), goal=Goal.SOLVE) is not None


def test_an_unknown_kind_of_allow_is_an_error():
    with pytest.raises(InputError, match="local-data"):
        reason_for(web(), allow=frozenset(["localdata"]))


@pytest.mark.parametrize(
    ("keeps", "lets"),
    [
        ({"namespaces": ("shop",)}, {"namespaces": ("shop", "default")}),
        ({"excluded_namespaces": ("default",)}, {"excluded_namespaces": ("shop",)}),
        ({"selector": "app!=web"}, {"selector": "app=web"}),
    ],
)
def test_filters_narrow_what_may_move(keeps, lets):
    assert reason_for(web(), **keeps) == why.FILTERED
    assert reason_for(web(), **lets) is None


def test_a_spent_budget_and_a_pair_of_budgets_hold_their_pods():
    assert reason_for(web(), budget("web", minAvailable=2)).cause == "budget default/web"
    pair = named_budget("one", maxUnavailable=1), named_budget("two", maxUnavailable=1)
    assert "more than one budget" in reason_for(web(), *pair).text


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        ({"minAvailable": 3}, 3),
        ({"minAvailable": "50%"}, 2),
        ({"maxUnavailable": 3}, 2),
        ({"maxUnavailable": "30%"}, 2),
        ({"maxUnavailable": 1}, 0),
        ({}, 0),
    ],
)
def test_a_budget_without_a_status_is_worked_out_from_its_spec(spec, allowed):
    six_of_seven_ready = replicated("web", ["a"] * 6 + [None])
    assert Budgets(cluster(node("a"), six_of_seven_ready, budget("web", **spec))).all[0].allowed == allowed


def test_a_budget_over_pods_without_a_scale_allows_nothing():
    assert Budgets(cluster(node("a"), web(kind="Job"), budget("web", maxUnavailable=1))).all[0].allowed == 0


@pytest.mark.parametrize(("observed", "allowed"), [(2, 1), (1, 0)])
def test_a_budgets_status_is_believed_unless_it_is_stale(observed, allowed):
    status = {"observedGeneration": observed, "disruptionsAllowed": 1, "currentHealthy": 8, "desiredHealthy": 7}
    dumped = edit(budget("web", maxUnavailable=5, status=status), "metadata", uid="1", generation=2)
    assert Budgets(cluster(node("a"), web(8), dumped)).all[0].allowed == allowed


@pytest.mark.parametrize(
    ("parts", "most"),
    [
        (web(3), 1),
        (web(11), 2),
        ([web(8), budget("web", maxUnavailable=5)], 5),
        (web(8, kind="StatefulSet"), 1),
        ([web(8, kind="StatefulSet"), budget("web", maxUnavailable=5)], 1),
        (web(8, kind="StatefulSet", own={"podManagementPolicy": "Parallel"}), 2),
    ],
)
def test_a_wave_takes_only_part_of_a_workload(parts, most):
    assert min(limit.most for limit in policy_for(parts)[1].wave_limits) == most


def test_the_replica_sets_of_a_deployment_are_one_workload():
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": True}
    sets = [changed(replicated(name, ["a"]), 0, "metadata", ownerReferences=[owner]) for name in ("old", "new")]
    _, policy = policy_for(sets, goal=Goal.BALANCE)
    assert [(limit.name, len(limit.pods), limit.most) for limit in policy.wave_limits] == [
        ("Deployment default/web", 2, 1)
    ]


@pytest.mark.parametrize(("pods", "given", "most"), [(20, None, 10), (250, None, 25), (250, 3, 3)])
def test_a_wave_takes_a_tenth_of_the_cluster_by_default(pods, given, most):
    assert policy_for(web(pods), max_wave_evictions=given)[1].max_wave_evictions == most


def test_some_nodes_are_never_freed():
    nodes = [
        node("a"),
        node("b", labels={"node-role.kubernetes.io/control-plane": ""}),
        node("c", annotations={AUTOSCALER + "scale-down-disabled": "true"}),
        node("d", annotations={"karpenter.sh/do-not-disrupt": "true"}),
    ]
    assert [reason is not None for reason in policy_for(nodes=nodes)[1].keep_reason] == [False, True, True, True]


def test_stateless_replicas_of_low_priority_are_the_least_reluctant():
    parts = [
        replicated("a-plain", ["a", "a"]),
        replicated("b-urgent", ["a", "a"], priority=100),
        replicated("c-stateful", ["a", "a"], kind="StatefulSet"),
        replicated("d-single", ["a"]),
    ]
    assert policy_for(parts)[1].reluctance.tolist() == [0, 0, 1, 1, 2, 2, 4]


def test_pending_pods_that_the_scheduler_would_not_try_are_not_queued():
    parts = [
        pod("gated", schedulingGates=[{"name": "quota"}]),
        edit(pod("leaving"), "metadata", **GONE),
        pod("other", schedulerName="volcano"),
        pod("plain"),
    ]
    _, policy = policy_for(parts)
    assert policy.queued.tolist() == [False, False, False, True]
    assert sorted(policy.held) == [0, 1, 2]


@pytest.mark.parametrize(("status", "queued"), [(None, 2), (UNREADY, 0)])
def test_an_ordered_set_creates_no_pod_after_one_that_is_not_ready(status, queued):
    owner = manifest("StatefulSet", "db", 3)
    first = pod("db-0", node="a", owner=owner, labels={"app": "db"}, status=status)
    assert policy_for(owner, first)[1].queued.sum() == queued


@pytest.mark.parametrize(("kind", "reason"), [("Managed", None), ("Dedicated", why.UNTRANSLATABLE_DISK)])
def test_a_pod_with_an_unmanaged_azure_disk_stays(kind, reason):
    disk = {"azureDisk": {"kind": kind, "diskName": "data", "diskURI": "data"}}
    claim, volume = bound_claim("data")
    del volume["spec"]["csi"]
    volume["spec"] |= disk
    assert reason_for(web(1, claims=["data"]), claim, volume) == reason
    assert reason_for(web(volumes=[{"name": "data"} | disk])) == reason


SYSTEM_CLASSES = [kube("PriorityClass", name, uid=name, value=value) for name, value in SYSTEM_PRIORITIES.items()]


@pytest.mark.parametrize(
    ("names", "classes", "reason"),
    [
        ({"priorityClassName": "high"}, SYSTEM_CLASSES, why.CLASS_DELETED),
        ({"priorityClassName": "high"}, [SYSTEM_CLASSES, kube("PriorityClass", "high", value=0)], None),
        ({"priorityClassName": "high"}, [], None),
        ({"runtimeClassName": "kata"}, kube("RuntimeClass", "gvisor", uid="1"), why.CLASS_DELETED),
        ({"runtimeClassName": "kata"}, kube("RuntimeClass", "kata", uid="1"), None),
        ({"runtimeClassName": "kata"}, [], None),
    ],
)
def test_a_pod_stays_if_the_input_shows_that_its_templates_class_is_gone(names, classes, reason):
    assert reason_for(web(**names), classes) == reason
