import random

import pytest

from kubeplace.model.errors import InputError
from kubeplace.model.objects import LabelSelector, NodeSelector, Requirement, Taint
from kubeplace.model.selectors import matches, parse_selector
from tests.support import builders as b

MI = 2**20
TOLERATION = {"key": "gpu", "operator": "Exists"}


def cpu_variants(**spec):
    cluster = b.cluster(b.pod("p", **spec))
    return [int(vector[0]) for vector in cluster.requests(cluster.pods[0])]


def test_an_init_container_counts_with_the_sidecars_before_it():
    inits = [b.container("1", name="a", restartPolicy="Always"), b.container("2", name="b")]
    assert cpu_variants(initContainers=inits, overhead={"cpu": "10m"}) == [3010] * 4
    assert cpu_variants(initContainers=inits[::-1]) == [2000] * 4


def test_only_a_missing_request_gets_the_non_zero_default():
    assert cpu_variants(cpu=None) == [0, 100, 0, 100]
    assert cpu_variants(cpu="0") == [0, 0, 0, 0]


def test_pod_level_requests_count_everywhere_but_in_the_incoming_pods_score():
    assert cpu_variants(resources={"requests": {"cpu": "2"}}) == [2000, 100, 2000, 2000]


def test_a_resized_pod_holds_the_larger_of_spec_and_status_unless_the_resize_is_infeasible():
    status = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]}
    assert cpu_variants(status=status) == [100, 100, 1000, 1000]
    assert cpu_variants(cpu="3", status=status) == [3000] * 4
    infeasible = {"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]}
    assert cpu_variants(cpu="3", status=status | infeasible) == [3000, 3000, 1000, 1000]


def test_a_pods_quantities_are_rounded_once_after_adding():
    cluster = b.cluster(b.pod("p", containers=[b.container(memory="500m", name=name) for name in "ab"]))
    assert cluster.requested.tolist() == [[200, 1, 1]]


def test_a_resource_that_a_node_does_not_list_is_zero():
    cluster = b.cluster(b.node("a", "1", "1Mi", 3), b.pod("p", extra={"example.com/gpu": 1, "untracked": 1}))
    assert cluster.resources == ("cpu", "memory", "pods", "example.com/gpu")
    assert cluster.allocatable.tolist() == [[1000, MI, 3, 0]]


def test_an_amount_that_would_overflow_the_scores_is_refused():
    with pytest.raises(InputError, match="Node a: its memory is above the limit"):
        _ = b.cluster(b.node("a", memory="1Ei")).allocatable


def test_finished_pods_and_pods_on_unknown_nodes_are_left_out():
    done = b.pod("done", node="a", status={"phase": "Succeeded"})
    cluster = b.cluster(b.node("a"), done, b.pod("lost", node="gone"), b.pod("on", node="a"), b.pod("waiting"))
    assert list(cluster.pod_index) == ["default/on", "default/waiting"]
    assert cluster.node_of.tolist() == [0, -1]


@pytest.mark.parametrize(
    ("kubelets", "version"), [([""], (1, 34, 3)), (["v1.31.2-eks-1", "v1.32.0"], (1, 32, 0)), (["v1.21.1"], (1, 30, 0))]
)
def test_the_version_is_the_newest_kubelets(kubelets, version):
    nodes = [b.kube("Node", f"n{i}", status={"nodeInfo": {"kubeletVersion": text}}) for i, text in enumerate(kubelets)]
    assert b.cluster(nodes).version == version


@pytest.mark.parametrize(
    ("other", "alike"),
    [
        ({"node": "a"}, True),
        ({"volumes": [{"name": "kube-api-access-x", "projected": {}}]}, True),
        ({"annotations": {"a": "b"}}, True),
        ({"labels": {"a": "b"}}, False),
        ({"namespace": "other"}, False),
        ({"cpu": "1"}, False),
        ({"claims": ["data"]}, False),
        ({"priority": 5}, False),
        ({"tolerations": [TOLERATION]}, False),
        ({"affinity": b.apart_from("x")}, False),
        ({"owner": b.manifest("ReplicaSet", "x")}, False),
    ],
)
def test_pods_share_a_shape_only_if_no_rule_can_tell_them_apart(other, alike):
    cluster = b.cluster(b.node("a"), b.pod("p"), b.pod("q", **other))
    assert (cluster.shape_of[0] == cluster.shape_of[1]) == alike
    assert (cluster.family_of[0] == cluster.family_of[1]) == (alike or "cpu" in other)


def test_pods_with_ephemeral_claims_have_shapes_of_their_own():
    volumes = [{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]
    assert b.cluster(b.pod("p", volumes=volumes), b.pod("q", volumes=volumes)).shape_of.tolist() == [0, 1]


@pytest.mark.parametrize("change", [{"uid": "an older one"}, {"apiVersion": "apps.example.com/v1"}])
def test_a_namesake_of_the_owner_is_not_the_controller(change):
    owner, pod = b.replicated("web", [None])
    assert b.cluster(owner, pod).controller_of(0).name == "web"
    pod["metadata"]["ownerReferences"][0] |= change
    assert b.cluster(owner, pod).controller_of(0) is None


def replaced(live, template):
    owner = b.manifest("ReplicaSet", "web", 1, uid="1", **template)
    nodes = [b.node(name, labels={"disk": disk}) for name, disk in zip("abc", ("ssd", "ssd", "hdd"), strict=True)]
    cluster = b.cluster(nodes, owner, b.pod("web-0", node="a", owner=owner, labels={"app": "web"}, **live))
    return cluster, cluster.replacement(0)


def test_the_replacement_is_the_pod_itself_where_the_template_agrees():
    spec = {"topologySpreadConstraints": [b.spread("web", matchLabelKeys=["app"])], "tolerations": [TOLERATION]}
    cluster, successor = replaced(spec, spec)
    assert successor is cluster.pods[0]
    assert cluster.replacement_shape(0) == cluster.shape_of[0]


def test_the_replacement_requests_the_larger_of_template_and_pod_for_each_resource():
    cluster, successor = replaced({"cpu": "1", "memory": "2Mi"}, {"cpu": "2", "memory": "1Mi"})
    assert cluster.requests(successor).fit.tolist() == [2000, 2 * MI, 1]
    assert cluster.replacement_shape(0) != cluster.shape_of[0]


def test_each_pod_of_a_family_has_a_replacement_with_requests_of_its_own():
    owner = b.manifest("ReplicaSet", "web", 3, uid="1", cpu="2", nodeSelector={"disk": "ssd"})
    pods = [b.pod(f"web-{cpu}", node="a", owner=owner, labels={"app": "web"}, cpu=cpu) for cpu in "134"]
    cluster = b.cluster(b.node("a"), owner, pods)
    successors = [cluster.replacement(pod) for pod in range(3)]
    assert cluster.family_of.tolist() == [0, 0, 0]
    assert [cluster.requests(pod).fit[0] for pod in successors] == [2000, 3000, 4000]
    assert [pod.spec.node_selector for pod in successors] == [{"disk": "ssd"}] * 3
    assert [cluster.family(cluster.replacement_shape(pod)) for pod in range(3)] == [1, 1, 1]


def test_the_replacement_keeps_the_room_of_a_pod_that_was_resized_in_place():
    status = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]}
    cluster, successor = replaced({"status": status}, {})
    assert [vector[0] for vector in cluster.requests(successor)] == [1000] * 4


def test_the_replacement_is_held_to_the_node_constraints_of_both():
    live = {"affinity": b.on_nodes(b.HOST, "a", "b", "c"), "nodeSelector": {"disk": "ssd"}, "tolerations": [TOLERATION]}
    cluster, successor = replaced(live, {"affinity": b.on_nodes(b.HOST, "b", "c") | b.apart_from("db")})
    assert cluster.node_lookup.required_by(successor.spec).tolist() == [False, True, False]
    assert "gpu" not in [toleration.key for toleration in successor.spec.tolerations]
    assert len(successor.spec.affinity.pod_anti_affinity.required) == 1


def test_the_replacement_gets_the_templates_new_claims_and_host_ports():
    containers = [b.container(ports=[{"containerPort": 80, "hostPort": 80}])]
    _, successor = replaced({}, {"claims": ["data"], "containers": containers})
    assert successor.claim_keys == ["default/data"]
    assert successor.spec.containers[0].ports[0].host_port == 80


def test_the_replacement_keeps_the_host_port_of_an_injected_container_when_the_template_grows():
    injected = b.container("10m", name="proxy", ports=[{"containerPort": 80, "hostPort": 80}])
    _, successor = replaced({"containers": [b.container("100m"), injected]}, {"containers": [b.container("2")]})
    assert [port.host_port for item in successor.spec.containers for port in item.ports] == [80]


def test_deriving_keeps_the_indices_and_leaves_the_original_alone():
    cluster = b.cluster(b.node("b"), b.node("c"), b.pod("p", node="c"))
    derived = cluster.derive(add=b.cluster(b.node("a"), b.node("b", cpu="9")).nodes, remove=cluster.pods)
    assert derived.node_index == {"b": 0, "c": 1, "a": 2}
    assert (derived.allocatable[0, 0], derived.pods) == (9000, [])
    assert (cluster.allocatable[0, 0], len(cluster.pods)) == (4000, 1)


def test_tainting_nodes_leaves_the_original_alone():
    cluster = b.cluster(b.node("a"), b.node("b"), b.pod("p", node="a"))
    assert cluster.node_lookup.tolerated(()).all() and cluster.fingerprint
    tainted = cluster.with_taints([1], [Taint(key="dead", effect="NoExecute")])
    assert tainted.node_lookup.tolerated(()).tolist() == [True, False]
    assert tainted.fingerprint == cluster.derive(add=tainted.nodes).fingerprint != cluster.fingerprint
    assert not cluster.nodes[1].spec.taints


def test_the_indexes_agree_with_a_scan():
    chance = random.Random(0)

    def labels():
        return {key: chance.choice("123") for key in "abc" if chance.random() < 0.6}

    def requirement():
        operator = chance.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        values = tuple(chance.choices("1234", k=2)) if operator.endswith("In") else ()
        return Requirement(key=chance.choice("abcd"), operator=operator, values=values)

    nodes = [b.node(f"n{i}", labels=labels()) for i in range(30)]
    cluster = b.cluster(nodes, [b.pod(f"p{i}", labels=labels(), namespace=chance.choice("xyz")) for i in range(60)])
    for _ in range(300):
        expressions = tuple(requirement() for _ in range(chance.randrange(3)))
        selector = LabelSelector(match_labels=labels() if chance.random() < 0.3 else {}, match_expressions=expressions)
        scope = chance.choice([None, "x", ("x", "y", "unknown")])
        assert cluster.pod_lookup.matching(selector, scope).tolist() == [
            index
            for index, pod in enumerate(cluster.pods)
            if matches(selector, pod.metadata.labels) and pod.namespace in (scope or "xyz")
        ]
        scan = [matches(selector, node.metadata.labels) for node in cluster.nodes]
        assert cluster.node_lookup.label_selector(selector).tolist() == scan


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([], ""),
        ([{}], ""),
        ([{"matchExpressions": [{"key": "n", "operator": "Gt", "values": ["1"]}]}], "b"),
        ([{"matchExpressions": [{"key": "n", "operator": "Lt", "values": ["2"]}]}], "a"),
        ([{"matchExpressions": [{"key": "n", "operator": "NotIn", "values": []}]}], ""),
        ([{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["a"]}]}], "bc"),
        ([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]} for name in "ac"], "ac"),
    ],
)
def test_node_selector_terms(terms, expected):
    cluster = b.cluster([b.node(name, labels={"n": value}) for name, value in zip("abc", "12x", strict=True)])
    mask = cluster.node_lookup.node_selector(NodeSelector.model_validate({"nodeSelectorTerms": terms}))
    assert mask.tolist() == [name in expected for name in "abc"]


def test_taints_are_counted_by_effect():
    taints = [b.taint("gpu"), b.taint("spot", effect="PreferNoSchedule")]
    cluster = b.cluster(b.node("a", taints=taints), b.node("b"), b.pod("p", tolerations=[TOLERATION]))
    tolerations = cluster.pods[0].spec.tolerations
    assert cluster.node_lookup.tolerated(()).tolist() == [False, True]
    assert cluster.node_lookup.tolerated(tolerations).tolist() == [True, True]
    assert cluster.node_lookup.untolerated(tolerations, ("PreferNoSchedule",)).tolist() == [1, 0]


def test_users_name_nodes_by_name_or_by_kubectls_selectors():
    lookup = b.cluster(b.node("a", zone="x"), b.node("b", zone="y"), b.node("c")).node_lookup
    assert lookup.domains(b.ZONE).tolist() == [0, 1, -1]
    for text, expected in {"b": "b", f"{b.ZONE} in (x, y),{b.HOST}!=a": "b", f"!{b.ZONE}": "c"}.items():
        assert lookup.named(text).tolist() == [name in expected for name in "abc"]
    with pytest.raises(InputError, match="no node has"):
        lookup.named("d")
    with pytest.raises(InputError, match="not a label selector"):
        parse_selector("a=b=c")
