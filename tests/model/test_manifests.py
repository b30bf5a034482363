import pytest

from kubeplace.model.errors import InputError
from kubeplace.model.manifests import with_nodes, with_replicas
from tests.support import builders as b

CLAIM_TEMPLATES = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim("data")["spec"]}]}


def placement(cluster):
    return {pod.name: pod.spec.node_name or None for pod in cluster.pods}


def dumped_nodes(*names):
    return [node | {"metadata": node["metadata"] | {"uid": node["metadata"]["name"]}} for node in map(b.node, names)]


def running_deployment():
    deployment = b.manifest("Deployment", "web", 3, uid="d")
    replica_set = b.manifest("ReplicaSet", "web", 3, uid="r", labels={"pod-template-hash": "old"})
    replica_set["metadata"] |= {"name": "web-old", "ownerReferences": [b.reference(deployment)]}
    labels = {"app": "web", "pod-template-hash": "old"}
    pods = [b.pod(f"web-old-{i}", node=at, owner=replica_set, labels=labels) for i, at in enumerate("aab")]
    return [*dumped_nodes("a", "b"), deployment, replica_set, *pods]


def test_a_deployment_expands_through_a_replica_set():
    cluster = b.cluster(b.manifest("Deployment", "web", 2))
    assert placement(cluster) == {"web-0": None, "web-1": None}
    replica_set = cluster.controller_of(0)
    assert (replica_set.kind, cluster.owner_of(replica_set).kind) == ("ReplicaSet", "Deployment")
    assert replica_set.spec.selector.match_labels == cluster.pods[0].metadata.labels
    assert cluster.pods[0].from_manifest


def test_a_controller_from_a_cluster_is_only_looked_up():
    assert b.cluster(b.manifest("Deployment", "web", 2, uid="1")).pods == []


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Job"])
def test_a_manifest_adds_only_the_pods_that_it_lacks(kind):
    owner = b.manifest(kind, "web", 2)
    cluster = b.cluster(b.node("a"), owner, b.pod("web-0", node="a", owner=owner, labels={"app": "web"}))
    assert placement(cluster) == {"web-0": "a", "web-1": None}
    assert cluster.controller_of(0) is cluster.controller_of(1)


@pytest.mark.parametrize(("kind", "pods"), [("ReplicaSet", 2), ("Deployment", 3)])
def test_a_replica_set_adopts_a_bare_pod_and_a_deployment_does_not(kind, pods):
    assert len(b.cluster(b.manifest(kind, "web", 2), b.pod("bare", labels={"app": "web"})).pods) == pods


@pytest.mark.parametrize(("own", "pods"), [({}, 3), ({"completions": 2}, 2), ({"suspend": True}, 0)])
def test_a_job_runs_its_parallelism_within_its_completions(own, pods):
    assert len(b.cluster(b.manifest("Job", "work", 3, own=own)).pods) == pods


def test_a_stateful_set_gets_claims_of_the_default_class_and_keeps_those_it_has():
    own = CLAIM_TEMPLATES | {"ordinals": {"start": 1}}
    cluster = b.cluster(
        b.manifest("StatefulSet", "db", 2, own=own), b.storage_class("disk", default=True), b.bound_claim("data-db-1")
    )
    assert [pod.claim_keys for pod in cluster.pods] == [["default/data-db-1"], ["default/data-db-2"]]
    assert cluster.claims["default/data-db-1"].spec.volume_name == "data-db-1"
    assert cluster.claims["default/data-db-2"].storage_class == "disk"


def test_an_ephemeral_volume_gets_a_claim_that_its_pod_owns():
    volumes = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": b.claim("tmp")["spec"]}}}]
    cluster = b.cluster(b.manifest("Deployment", "web", 1, volumes=volumes), b.pod("solo", volumes=volumes))
    owners = {key: claim.owner.name for key, claim in cluster.claims.items()}
    assert owners == {"default/solo-tmp": "solo", "default/web-0-tmp": "web-0"}


def test_a_daemon_set_gets_a_pinned_pod_for_each_node_that_it_tolerates():
    cordon = [b.taint("node.kubernetes.io/unschedulable")]
    nodes = [b.node("a"), b.node("b", taints=[b.taint("gpu")]), b.node("c", taints=cordon)]
    cluster = b.cluster(nodes, b.manifest("DaemonSet", "agent"))
    assert placement(cluster) == {"agent-a": None, "agent-c": None}
    assert cluster.node_lookup.required_by(cluster.pods[1].spec).tolist() == [False, False, True]


@pytest.mark.parametrize("with_controller", [True, False])
def test_an_added_node_runs_its_daemon_pods(with_controller):
    daemon_set, pod = b.replicated("agent", ["m"], kind="DaemonSet")
    snapshot = [*dumped_nodes("m"), pod, *[daemon_set] * with_controller]
    added = with_nodes(b.cluster(snapshot), b.cluster(b.node("a")).nodes)
    assert added.node_index == {"m": 0, "a": 1}
    assert placement(added) == placement(b.cluster(snapshot, b.node("a"))) == {"agent-0": "m", "agent-a": "a"}


@pytest.mark.parametrize("manifest_first", [True, False])
def test_more_replicas_beside_a_snapshot_add_pods_to_the_current_replica_set(manifest_first):
    parts = [running_deployment(), b.manifest("Deployment", "web", 4)]
    cluster = b.cluster(parts[::-1] if manifest_first else parts)
    assert placement(cluster) == {"web-0": None, "web-old-0": "a", "web-old-1": "a", "web-old-2": "b"}
    assert {cluster.controller_of(pod).name for pod in range(4)} == {"web-old"}


def test_an_edited_export_is_a_manifest_despite_its_uid():
    assert len(b.cluster(running_deployment(), b.manifest("Deployment", "web", 5, uid="d")).pods) == 5


@pytest.mark.parametrize("left_out", [(), ("ReplicaSet",), ("Deployment",), ("ReplicaSet", "Deployment")])
def test_the_same_manifest_again_changes_nothing(left_out):
    snapshot = [item for item in running_deployment() if item["kind"] not in left_out]
    assert placement(b.cluster(snapshot, b.manifest("Deployment", "web", 3))) == placement(b.cluster(snapshot))


def test_a_rollouts_surge_survives_the_same_manifest():
    surging = [
        b.manifest("Deployment", "web", 2, uid="d"),
        *(i for i in running_deployment() if i["kind"] != "Deployment"),
    ]
    assert len(b.cluster(surging, b.manifest("Deployment", "web", 2)).pods) == 3


def test_a_manifest_without_replicas_keeps_the_live_count():
    assert len(b.cluster(running_deployment(), b.manifest("Deployment", "web")).pods) == 3


def test_fewer_replicas_remove_pods_that_share_a_node_first():
    assert sorted(placement(b.cluster(running_deployment(), b.manifest("Deployment", "web", 2))).values()) == ["a", "b"]


def test_a_changed_template_replaces_the_old_pods():
    cluster = b.cluster(running_deployment(), b.manifest("Deployment", "web", 2, cpu="2"))
    assert placement(cluster) == {"web-0": None, "web-1": None}
    assert cluster.requested[:, 0].tolist() == [2000, 2000]
    assert "Deployment default/web: a new template replaces 3 pod(s)" in cluster.warnings


def test_larger_requests_replace_pods_whose_controllers_the_dump_lacks():
    snapshot = [item for item in running_deployment() if item["kind"] in ("Node", "Pod")]
    for item in snapshot:
        item["metadata"]["uid"] = item["metadata"]["name"]
    assert b.cluster(snapshot, b.manifest("Deployment", "web", 3)).node_of.tolist() == [0, 0, 1]
    assert b.cluster(snapshot, b.manifest("Deployment", "web", 3, cpu="2")).node_of.tolist() == [-1, -1, -1]


def test_a_stateful_set_loses_its_highest_ordinals():
    snapshot = [b.node("a"), b.replicated("db", "aaa", kind="StatefulSet")]
    assert placement(b.cluster(snapshot, b.manifest("StatefulSet", "db", 1))) == {"db-0": "a"}


def test_a_replaced_stateful_pod_is_not_given_a_new_disk_when_its_claim_is_missing():
    snapshot = [b.node("a"), b.replicated("db", "a", kind="StatefulSet", own=CLAIM_TEMPLATES)]
    cluster = b.cluster(snapshot, b.manifest("StatefulSet", "db", 2, own=CLAIM_TEMPLATES, cpu="1"))
    assert placement(cluster) == {"db-0": None, "db-1": None}
    assert list(cluster.claims) == ["default/data-db-1"]


def test_a_typed_claim_does_not_unbind_the_live_one():
    claim, volume = b.bound_claim("data")
    claim["metadata"]["uid"] = "1"
    assert b.cluster(claim, volume, b.claim("data")).claims["default/data"].spec.volume_name == "data"


def test_a_budgets_status_is_dropped_once_a_manifest_changes_its_pods():
    budget = b.budget("web", minAvailable=1, status={"disruptionsAllowed": 2})
    budget["metadata"]["uid"] = "1"
    again = b.budget("web", minAvailable=1)
    assert b.cluster(running_deployment(), budget, again).budgets["default/web"].status.disruptions_allowed == 2
    assert (
        b.cluster(running_deployment(), budget, b.manifest("Deployment", "web", 1)).budgets["default/web"].status
        is None
    )


def test_scaling_a_cluster_appends_pending_pods():
    cluster = b.cluster(running_deployment())
    scaled = with_replicas(cluster, cluster.controllers["Deployment", "default/web"], 5)
    assert scaled.node_of.tolist() == [0, 0, 1, -1, -1]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job"])
def test_two_billion_replicas_are_refused(kind):
    with pytest.raises(InputError, match=f"{kind} default/web: too many replicas"):
        b.cluster(b.manifest(kind, "web", 2_000_000_000))


def test_a_pod_whose_runtime_class_is_missing_is_held_back():
    cluster = b.cluster(b.node("a"), b.pod("p", runtimeClassName="sandbox"))
    assert cluster.pods[0].spec.scheduling_gates
    assert "kubectl get runtimeclasses" in cluster.warnings[0]
