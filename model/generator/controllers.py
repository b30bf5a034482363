"""A seated workload as Kubernetes objects: its controllers, pods, budget and Service."""

import math
from collections.abc import Iterator

from kubeplace.model.generator.machines import Machine
from kubeplace.model.generator.metadata import CREATED, Object, digest, new_object, one_of
from kubeplace.model.generator.specs import REQUIRED, pod_spec, selector
from kubeplace.model.generator.volumes import claim_name, claim_spec, volume_objects
from kubeplace.model.generator.workloads import PRIORITIES, Hold, Workload

DAEMON_PRIORITY_CLASS = "system-node-critical"
PRIORITY_VALUES: dict[str | None, int] = {None: 0, DAEMON_PRIORITY_CLASS: 2_000_001_000}
PRIORITY_VALUES.update(PRIORITIES.items())


def daemon_objects(workload: Workload, machines: list[Machine]) -> Iterator[Object]:
    labels = {"app": workload.name}
    spec = {"selector": selector(workload), "template": _template(workload, labels)}
    owner = new_object("DaemonSet", workload.name, workload.namespace, spec=spec)
    yield owner
    for ordinal, node in enumerate(workload.nodes):
        pod = _pod(workload, ordinal, f"{workload.name}-{ordinal:05x}", labels, owner, machines)
        own_node = {"matchFields": [one_of("metadata.name", machines[node].name)]}
        pod["spec"]["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [own_node]}}}
        yield pod


def workload_objects(workload: Workload, machines: list[Machine]) -> Iterator[Object]:
    if workload.storage:
        yield from volume_objects(workload, workload.storage, machines)
    if workload.hold is Hold.BARE:
        yield _pod(workload, 0, workload.name, {"app": workload.name}, None, machines)
    elif workload.hold is Hold.JOB:
        yield from _job(workload, machines)
    else:
        yield from (_stateful_set if workload.stateful else _deployment)(workload, machines)
        if workload.hold is Hold.FULL_BUDGET:
            yield _budget(workload, "maxUnavailable", 0)
        elif workload.budget and _wanted(workload) > 1:
            yield _budget(workload, *workload.budget)


def _deployment(workload: Workload, machines: list[Machine]) -> Iterator[Object]:
    def spec(labels: dict[str, str]) -> Object:
        template = _template(workload, labels)
        return {"replicas": _wanted(workload), "selector": {"matchLabels": dict(labels)}, "template": template}

    revision = digest(workload.name)[:10]
    labels = {"app": workload.name, "pod-template-hash": revision}
    name, namespace = f"{workload.name}-{revision}", workload.namespace
    deployment = new_object("Deployment", workload.name, namespace, spec=spec({"app": workload.name}))
    replica_set = new_object("ReplicaSet", name, namespace, labels=labels, owner=deployment, spec=spec(labels))
    yield deployment | {"status": _status(workload)}
    yield replica_set | {"status": _status(workload)}
    for ordinal in range(len(workload.replicas)):
        yield _pod(workload, ordinal, f"{name}-{ordinal:05x}", labels, replica_set, machines)


def _stateful_set(workload: Workload, machines: list[Machine]) -> Iterator[Object]:
    assert workload.storage
    revision = f"{workload.name}-{digest(workload.name)[:10]}"
    # An OrderedReady set would have stopped at its first Pending pod.
    ordered = workload.ordered and len(workload.replicas) - len(workload.nodes) <= 1
    spec = {
        "replicas": _wanted(workload),
        "selector": selector(workload),
        "serviceName": workload.name,
        "podManagementPolicy": "OrderedReady" if ordered else "Parallel",
        "template": _template(workload, {"app": workload.name}),
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec(workload.storage)}],
    }
    status = _status(workload) | {"currentRevision": revision, "updateRevision": revision}
    owner = new_object("StatefulSet", workload.name, workload.namespace, spec=spec, status=status)
    yield owner
    headless = {"clusterIP": "None", "selector": {"app": workload.name}}
    yield new_object("Service", workload.name, workload.namespace, spec=headless)
    for ordinal in range(len(workload.replicas)):
        name = f"{workload.name}-{ordinal}"
        labels = {
            "app": workload.name,
            "apps.kubernetes.io/pod-index": str(ordinal),
            "controller-revision-hash": revision,
            "statefulset.kubernetes.io/pod-name": name,
        }
        pod = _pod(workload, ordinal, name, labels, owner, machines)
        pod["spec"] |= {"hostname": name, "subdomain": workload.name, "volumes": _data_volume(workload, ordinal)}
        yield pod


def _job(workload: Workload, machines: list[Machine]) -> Iterator[Object]:
    labels, count = {"app": workload.name}, len(workload.replicas)
    spec = {
        "parallelism": count,
        "completions": count,
        "manualSelector": True,
        "selector": selector(workload),
        "template": _template(workload, labels),
    }
    owner = new_object("Job", workload.name, workload.namespace, spec=spec)
    yield owner
    for ordinal in range(count):
        yield _pod(workload, ordinal, f"{workload.name}-{ordinal:05x}", labels, owner, machines)


def _budget(workload: Workload, field: str, value: int | str) -> Object:
    wanted, healthy = _wanted(workload), _ready(workload)
    count = value if isinstance(value, int) else math.ceil(wanted * int(value.rstrip("%")) / 100)
    desired = count if field == "minAvailable" else max(0, wanted - count)
    status = {
        "expectedPods": wanted,
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "disruptionsAllowed": max(0, healthy - desired),
        "observedGeneration": 1,
    }
    spec = {"selector": selector(workload), field: value}
    budget = new_object("PodDisruptionBudget", workload.name, workload.namespace, spec=spec, status=status)
    budget["metadata"]["generation"] = 1
    return budget


def _template(workload: Workload, labels: dict[str, str]) -> Object:
    metadata = {"labels": dict(labels), **_annotations(workload)}
    return {"metadata": metadata, "spec": _spec(workload, workload.cpu, workload.memory)}


def _spec(workload: Workload, cpu: int, memory: int) -> Object:
    spec = pod_spec(workload, cpu, memory)
    if workload.storage and not workload.stateful:
        spec["volumes"] = _data_volume(workload, 0)
    return spec


def _data_volume(workload: Workload, ordinal: int) -> list[Object]:
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name(workload, ordinal)}}]


def _annotations(workload: Workload) -> Object:
    if workload.hold is Hold.ANNOTATION:
        return {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}
    return {}


def _pod(
    workload: Workload, ordinal: int, name: str, labels: dict[str, str], owner: Object | None, machines: list[Machine]
) -> Object:
    replica = workload.replicas[ordinal]
    spec = _spec(workload, replica.cpu, replica.memory)
    spec["priority"] = PRIORITY_VALUES[workload.priority_class]
    if not workload.tolerates_all:
        spec.setdefault("tolerations", []).extend(
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            for key in ("not-ready", "unreachable")
        )
    pod = new_object("Pod", name, workload.namespace, labels=labels, owner=owner, spec=spec)
    pod["metadata"] |= _annotations(workload)
    if replica.node is None:
        return pod | {"status": {"phase": "Pending"}}
    spec["nodeName"] = machines[replica.node].name
    ailment = _ailment(workload) if ordinal == len(workload.replicas) - 1 else None
    if ailment is Hold.TERMINATING:
        pod["metadata"] |= {"deletionTimestamp": CREATED, "deletionGracePeriodSeconds": 30}
    return pod | {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ailment is None)}]}}


def _ailment(workload: Workload) -> Hold | None:
    """Whether the workload's last pod is unready or on its way out."""
    ails = workload.hold in (Hold.UNREADY, Hold.TERMINATING) and workload.replicas[-1].node is not None
    return workload.hold if ails else None


def _wanted(workload: Workload) -> int:
    return len(workload.replicas) - (_ailment(workload) is Hold.TERMINATING)


def _ready(workload: Workload) -> int:
    return len(workload.nodes) - (_ailment(workload) is not None)


def _status(workload: Workload) -> Object:
    return {"replicas": _wanted(workload), "readyReplicas": _ready(workload), "availableReplicas": _ready(workload)}
