"""Terse builders of Kubernetes objects as dicts. Extra keywords go into the spec under Kubernetes' own names.

cluster(node("a", zone="z1"), node("b"), replicated("web", ["a", "a", None], cpu="500m"), pod("solo", node="b"))
"""

from kubeplace.model.reading import cluster_from_objects

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def flatten(*parts):
    return [item for part in parts for item in (flatten(*part) if isinstance(part, list | tuple) else [part])]


def cluster(*parts):
    """Nodes and pods end up sorted by name."""
    return cluster_from_objects(flatten(*parts))


def kube(kind, name, *, namespace=None, labels=None, annotations=None, uid=None, api_version=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations, "uid": uid}
    header = {"apiVersion": api_version} if api_version else {}
    return header | {"kind": kind, "metadata": {key: value for key, value in metadata.items() if value}, **fields}


def node(name, cpu="4", memory="16Gi", pods=110, *, zone=None, labels=None, annotations=None, extra=None, **spec):
    labels = {HOST: name} | ({ZONE: zone} if zone else {}) | (labels or {})
    status = {"allocatable": {"cpu": cpu, "memory": memory, "pods": pods} | (extra or {})}
    return kube("Node", name, labels=labels, annotations=annotations, api_version="v1", spec=spec, status=status)


def container(cpu="100m", memory="128Mi", *, name="main", extra=None, **fields):
    requests = {key: value for key, value in {"cpu": cpu, "memory": memory}.items() if value is not None}
    return {"name": name, "image": "app:1", "resources": {"requests": requests | (extra or {})}} | fields


def pod_spec(cpu="100m", memory="128Mi", *, extra=None, claims=(), **spec):
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    return {"containers": [container(cpu, memory, extra=extra)]} | ({"volumes": volumes} if volumes else {}) | spec


def pod(name, *size, node=None, namespace="default", labels=None, annotations=None, owner=None, status=None, **spec):
    """Pending without a node, else running and Ready. `size` is cpu and memory, and `owner` a controller's dict."""
    spec = pod_spec(*size, **spec) | ({"nodeName": node} if node else {})
    item = kube("Pod", name, namespace=namespace, labels=labels, annotations=annotations, api_version="v1", spec=spec)
    if owner:
        item["metadata"]["ownerReferences"] = [reference(owner)]
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return item | {"status": (running if node else {"phase": "Pending"}) | (status or {})}


def reference(owner):
    identity = {key: value for key, value in owner["metadata"].items() if key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True} | identity


def manifest(kind, name, replicas=None, *, namespace="default", labels=None, uid=None, own=None, **spec):
    """A workload whose pods have the label app=name. `own` goes into its spec. Without a uid it expands into pods."""
    template = {"metadata": {"labels": {"app": name} | (labels or {})}, "spec": pod_spec(**spec)}
    size = {} if replicas is None else {"parallelism" if kind == "Job" else "replicas": replicas}
    selector = {"app": name} if kind == "ReplicationController" else {"matchLabels": {"app": name}}
    api_version = {"Job": "batch/v1", "ReplicationController": "v1"}.get(kind, "apps/v1")
    body = size | {"selector": selector, "template": template} | (own or {})
    return kube(kind, name, namespace=namespace, uid=uid, api_version=api_version, spec=body)


def replicated(name, nodes, *, kind="ReplicaSet", namespace="default", labels=None, annotations=None, own=None, **spec):
    """A controller as dumped, and its pods name-0, name-1 and so on, one on each of `nodes` (None for Pending)."""
    uid = f"{kind}-{namespace}-{name}"
    owner = manifest(kind, name, len(nodes), namespace=namespace, labels=labels, uid=uid, own=own, **spec)
    common = {"namespace": namespace, "labels": {"app": name} | (labels or {}), "annotations": annotations}
    return [owner, *(pod(f"{name}-{i}", node=at, owner=owner, **common, **spec) for i, at in enumerate(nodes))]


def budget(app, *, namespace="default", status=None, **spec):
    spec = {"selector": {"matchLabels": {"app": app}}} | spec
    item = kube("PodDisruptionBudget", app, namespace=namespace, api_version="policy/v1", spec=spec)
    return item | ({"status": status} if status else {})


def spread(app, key=ZONE, max_skew=1, *, hard=True, **fields):
    """One entry of topologySpreadConstraints."""
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    selector = {"matchLabels": {"app": app}}
    return {"maxSkew": max_skew, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": selector} | fields


def term(app, key=HOST, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}} | fields


def apart_from(app, key=HOST, **fields):
    """A value for `affinity`, as are the next two."""
    return {"podAntiAffinity": {REQUIRED: [term(app, key, **fields)]}}


def close_to(app, key=HOST, **fields):
    return {"podAffinity": {REQUIRED: [term(app, key, **fields)]}}


def on_nodes(key, *values, operator="In"):
    return {"nodeAffinity": {REQUIRED: node_selector(key, *values, operator=operator)}}


def node_selector(key, *values, operator="In"):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}]}


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def storage_class(name, provisioner="disk.example.com", *, default=False, **fields):
    annotations = {"storageclass.kubernetes.io/is-default-class": "true"} if default else None
    fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"} | fields
    return kube("StorageClass", name, annotations=annotations, api_version="storage.k8s.io/v1", **fields)


def claim(name, size="1Gi", *, namespace="default", volume=None, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}} | spec
    annotations = {"pv.kubernetes.io/bind-completed": "yes"} if volume else None
    spec |= {"volumeName": volume} if volume else {}
    return kube(
        "PersistentVolumeClaim", name, namespace=namespace, annotations=annotations, api_version="v1", spec=spec
    )


def volume(name, size="1Gi", *, at=None, **spec):
    """`at` is a label and its value, such as (ZONE, "z1")."""
    source = {"csi": {"driver": "disk.example.com", "volumeHandle": name}}
    affinity = {"nodeAffinity": {"required": node_selector(*at)}} if at else {}
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}} | source | affinity | spec
    return kube("PersistentVolume", name, api_version="v1", spec=spec)


def bound_claim(name, *, at=None, namespace="default", **spec):
    """A claim and its volume."""
    claim_ref = {"namespace": namespace, "name": name}
    return [claim(name, namespace=namespace, volume=name, **spec), volume(name, at=at, claimRef=claim_ref)]
