"""The API server's defaults, against fixed values and against the real API server."""

import pytest

from tests.support import builders as b
from tests.support.control_plane import ControlPlane

LIMITS_ONLY = {"name": "main", "image": "app:1", "resources": {"limits": {"cpu": "2"}}}
LABEL_KEYS = {"matchLabelKeys": ["track", "absent"], "mismatchLabelKeys": ["tenant"]}
CLASSES = [
    b.kube("Namespace", "limited", api_version="v1"),
    b.kube("PriorityClass", "usual", api_version="scheduling.k8s.io/v1", value=7, globalDefault=True),
    b.kube("PriorityClass", "polite", api_version="scheduling.k8s.io/v1", value=9, preemptionPolicy="Never"),
    b.kube(
        "RuntimeClass",
        "sandbox",
        api_version="node.k8s.io/v1",
        handler="sandbox",
        overhead={"podFixed": {"cpu": "250m"}},
        scheduling={"nodeSelector": {"sandbox": "yes"}, "tolerations": [{"key": "sandbox", "operator": "Exists"}]},
    ),
    b.kube(
        "LimitRange",
        "defaults",
        namespace="limited",
        api_version="v1",
        spec={"limits": [{"type": "Container", "max": {"memory": "1Gi"}, "defaultRequest": {"cpu": "300m"}}]},
    ),
]
PODS = [
    b.pod("limits", containers=[LIMITS_ONLY], initContainers=[LIMITS_ONLY | {"name": "init"}]),
    b.pod("pod-level", memory=None, resources={"limits": {"cpu": "4", "memory": "2Gi"}}),
    b.pod("host", hostNetwork=True, containers=[b.container(ports=[{"containerPort": 80}])]),
    b.pod("polite", priorityClassName="polite"),
    b.pod("critical", priorityClassName="system-node-critical", tolerations=[{"operator": "Exists"}]),
    b.pod("sandbox", runtimeClassName="sandbox"),
    b.pod("ranged", None, None, namespace="limited"),
    b.pod("ranged-limits", namespace="limited", containers=[LIMITS_ONLY]),
    b.pod(
        "keys",
        labels={"track": "canary", "tenant": "a"},
        affinity=b.apart_from("web", **LABEL_KEYS),
        topologySpreadConstraints=[b.spread("web", matchLabelKeys=["track"])],
    ),
]


def specs(*objects):
    return {pod.name: pod.spec for pod in b.cluster(*objects).pods}


def test_typed_pods_get_the_api_servers_defaults():
    spec = specs(CLASSES, PODS)
    assert spec["limits"].containers[0].resources.requests == {"cpu": 2000}
    assert spec["pod-level"].resources.requests == {"cpu": 100, "memory": 2**31 * 1000}
    assert spec["host"].containers[0].ports[0].host_port == 80
    assert [spec[name].priority for name in ("host", "polite", "critical")] == [7, 9, 2_000_001_000]
    assert [len(spec[name].tolerations) for name in ("host", "critical", "sandbox")] == [2, 1, 3]
    assert (spec["sandbox"].overhead, spec["sandbox"].node_selector) == ({"cpu": 250}, {"sandbox": "yes"})
    assert spec["ranged"].containers[0].resources.requests == {"cpu": 300, "memory": 2**30 * 1000}
    assert spec["ranged-limits"].containers[0].resources.requests["cpu"] == 2000
    merged = spec["keys"].affinity.pod_anti_affinity.required[0].label_selector.match_expressions
    assert [(item.key, item.operator) for item in merged] == [("track", "In"), ("tenant", "NotIn")]


def test_a_pod_from_a_cluster_gets_no_defaults():
    pod = b.pod("limits", containers=[LIMITS_ONLY])
    pod["metadata"]["uid"] = "1"
    assert specs(CLASSES, pod)["limits"].containers[0].resources.requests == {}


def test_a_node_without_allocatable_offers_its_capacity():
    assert b.cluster(b.kube("Node", "a", status={"capacity": {"cpu": 2, "pods": 5}})).allocatable.tolist() == [
        [2000, 0, 5]
    ]


@pytest.mark.control_plane
def test_the_real_api_server_fills_in_the_same():
    with ControlPlane() as plane:
        plane.load(CLASSES[:-1])
        plane.api.request("POST", "/api/v1/namespaces/limited/limitranges", CLASSES[-1])
        plane.load(PODS)
        stored = plane.api.list("Pod")
    assert specs(stored) == specs(CLASSES, PODS)
