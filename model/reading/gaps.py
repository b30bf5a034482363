"""Warnings about what the input lacks, each with the command that gets it."""

from collections import defaultdict
from collections.abc import Iterator

from kubeplace.model.cluster import OLDEST_VERSION, Cluster
from kubeplace.model.defaults import SYSTEM_PRIORITIES
from kubeplace.model.errors import examples
from kubeplace.model.objects import API_KINDS, BIND_COMPLETED, HOSTNAME_LABEL, Controller, Pod, PodAffinityTerm

_CONSEQUENCES = {
    "Node": "Pods bound to them are ignored",
    "PersistentVolumeClaim": "Their pods stay as they are",
    "PersistentVolume": "Their pods stay as they are",
    "ResourceClaim": "Their pods stay as they are",
    "StorageClass": "Pods with an unbound claim of such a class stay Pending",
    "RuntimeClass": "Their pods stay Pending",
    "PriorityClass": "Their pods get priority 0",
    "Namespace": "A namespaceSelector cannot see their labels",
    "CSINode": "Attach limits cannot be checked on these nodes",
}


def gap_warnings(cluster: Cluster) -> list[str]:
    missing: dict[str, dict[str, None]] = defaultdict(dict)
    for kind, name in _missing(cluster):
        missing[kind][name] = None
    warnings = [
        f"{kind} missing from the input: {examples(list(names))}. "
        f"{_CONSEQUENCES.get(kind, 'Their pods stay where they are')}. {_how_to_get(kind)}"
        for kind, names in missing.items()
    ]
    warnings += [f"the snapshot could not read {kind} objects: {cause}" for kind, cause in cluster.unread_kinds.items()]
    if not cluster.nodes and "Node" not in missing:
        warnings.append(f"the input has no nodes. {_how_to_get('Node')}")
    dumped = any(node.metadata.uid for node in cluster.nodes)
    if dumped and not cluster.pods:
        warnings.append(f"the input has no pods. {_how_to_get('Pod')}")
    running = dumped and any(pod.metadata.uid and pod.spec.node_name for pod in cluster.pods)
    if running and (namespace := _only_namespace(cluster)):
        warnings.append(
            f"all pods are in the namespace {namespace}. If kubectl ran without -A, the nodes are fuller than they "
            f"seem. {_how_to_get('Pod')}"
        )
    if running and not cluster.budgets and "PodDisruptionBudget" not in cluster.unread_kinds:
        warnings.append(
            f"the input has no disruption budgets, so none limits a move. {_how_to_get('PodDisruptionBudget')}"
        )
    if cluster.kubelet_version and cluster.kubelet_version < OLDEST_VERSION:
        major, minor, _ = cluster.kubelet_version
        warnings.append(f"the nodes run Kubernetes {major}.{minor}: using the rules of 1.30, the oldest supported")
    return warnings + list(_typed_omissions(cluster))


def _only_namespace(cluster: Cluster) -> str | None:
    """That of all the pods from a cluster with real kubelets, which runs system pods too."""
    namespaces = {pod.metadata.namespace for pod in cluster.pods if pod.metadata.uid}
    is_real = any(node.status.images for node in cluster.nodes)
    return namespaces.pop() if is_real and len(namespaces) == 1 else None


def _how_to_get(kind: str) -> str:
    model, _, plural = API_KINDS[kind]
    return f"Add the output of: kubectl get {plural}{' -A' if model.namespaced else ''} -o json"


def _missing(cluster: Cluster) -> Iterator[tuple[str, str]]:
    yield from (("Node", pod.spec.node_name) for pod in cluster.ignored_pods if not pod.finished)
    owners = set()
    reads_namespace_labels = False
    for pod in cluster.pods:
        metadata, spec = pod.metadata, pod.spec
        if (owned := (metadata.namespace, metadata.owner_references)) not in owners:
            owners.add(owned)
            yield from _missing_owner(cluster, pod)
        if spec.volumes or spec.resource_claims:
            yield from _missing_storage(cluster, pod)
        if not metadata.uid:
            yield from _missing_classes(cluster, pod)
    for pod in _one_for_each_rule_set(cluster):
        reads_namespace_labels |= any(t.namespace_selector and not t.namespace_selector.empty for t in _terms(pod))
    if reads_namespace_labels:
        yield from (("Namespace", name) for name in cluster.namespace_labels if name not in cluster.namespaces)
    if not cluster.csi_nodes and any(volume.spec.csi and volume.metadata.uid for volume in cluster.volumes.values()):
        yield from (("CSINode", node.name) for node in cluster.nodes)


def _missing_owner(cluster: Cluster, pod: Pod) -> Iterator[tuple[str, str]]:
    owner = pod.owner
    kind = API_KINDS.get(owner.kind) if owner else None
    if owner and kind and kind.model is Controller and kind.in_group(owner.api_version) and not cluster.owner_of(pod):
        yield owner.kind, f"{pod.namespace}/{owner.name}"


def _missing_storage(cluster: Cluster, pod: Pod) -> Iterator[tuple[str, str]]:
    for key in pod.claim_keys:
        claim = cluster.claims.get(key)
        if claim is None:
            yield "PersistentVolumeClaim", key
        elif claim.spec.volume_name:
            if claim.spec.volume_name not in cluster.volumes:
                yield "PersistentVolume", claim.spec.volume_name
        elif claim.storage_class and claim.storage_class not in cluster.storage_classes:
            yield "StorageClass", claim.storage_class
    named = [entry.resource_claim_name for entry in pod.spec.resource_claims]
    generated = [entry.resource_claim_name for entry in pod.status.resource_claim_statuses]
    keys = (f"{pod.namespace}/{name}" for name in named + generated if name)
    yield from (("ResourceClaim", key) for key in keys if key not in cluster.resource_claims)


def _missing_classes(cluster: Cluster, pod: Pod) -> Iterator[tuple[str, str]]:
    priority, runtime = pod.spec.priority_class_name, pod.spec.runtime_class_name
    known = priority in SYSTEM_PRIORITIES or priority in cluster.admission.priority_classes
    if priority and not known and not pod.spec.priority:
        yield "PriorityClass", priority
    if runtime and runtime not in cluster.admission.runtime_classes:
        yield "RuntimeClass", runtime


def _one_for_each_rule_set(cluster: Cluster) -> list[Pod]:
    return list({(pod.spec.affinity, pod.spec.topology_spread_constraints): pod for pod in cluster.pods}.values())


def _terms(pod: Pod) -> Iterator[PodAffinityTerm]:
    for rules in (pod.spec.affinity.pod_affinity, pod.spec.affinity.pod_anti_affinity):
        yield from rules.required
        yield from (weighted.pod_affinity_term for weighted in rules.preferred)


def _typed_omissions(cluster: Cluster) -> Iterator[str]:
    """Fields that a kubelet or a controller would have set, and that people forget."""
    nodes = [node for node in cluster.nodes if not node.metadata.uid]
    if slotless := [node.name for node in nodes if "pods" not in node.status.allocatable]:
        yield f"no pod fits on Node {examples(slotless)}: status.allocatable has no pods, such as pods: 110"
    if down := [node.name for node in nodes if not node.ready and not node.spec.taints]:
        yield f"Node {examples(down)} is not Ready, but has no taint to keep Pending pods off it"
    unnamed = [node.name for node in nodes if HOSTNAME_LABEL not in node.metadata.labels]
    if unnamed and any(
        any(term.topology_key == HOSTNAME_LABEL for term in _terms(pod))
        or any(constraint.topology_key == HOSTNAME_LABEL for constraint in pod.spec.topology_spread_constraints)
        for pod in _one_for_each_rule_set(cluster)
    ):
        yield f"pods have rules on the label {HOSTNAME_LABEL}, which is missing from Node {examples(unnamed)}"
    claims = (claim for claim in cluster.claims.values() if claim.spec.volume_name and not claim.metadata.uid)
    if unbound := [claim.key for claim in claims if BIND_COMPLETED not in claim.metadata.annotations]:
        yield f'claim {examples(unbound)} counts as unbound without the annotation {BIND_COMPLETED}: "yes"'
    yield from _new_immediate_claims(cluster)
    budgets = [budget for budget in cluster.budgets.values() if not budget.metadata.uid]
    if idle := [b.key for b in budgets if not len(cluster.pod_lookup.matching(b.spec.selector, b.namespace))]:
        yield f"budget {examples(idle)} selects no pod, and so limits no move. Check its namespace and selector"


def _new_immediate_claims(cluster: Cluster) -> Iterator[str]:
    """The scheduler waits for them to be bound, and nothing here binds them."""
    typed = [claim for claim in cluster.claims.values() if not (claim.metadata.uid or claim.spec.volume_name)]
    if typed:
        awaited = {key for pod in cluster.pods if not pod.spec.node_name for key in pod.claim_keys}
        typed = [claim for claim in typed if claim.key in awaited]
    if classless := [claim.key for claim in typed if claim.spec.storage_class_name is None and not claim.storage_class]:
        yield (
            f"claim {examples(classless)} names no StorageClass and the input has no default one, so its pods stay "
            f"Pending. {_how_to_get('StorageClass')}"
        )
    classes = {name for name, item in cluster.storage_classes.items() if item.volume_binding_mode == "Immediate"}
    if immediate := [claim.key for claim in typed if claim.storage_class in classes]:
        yield (
            f"claim {examples(immediate)} has a StorageClass with Immediate binding, which may put its volume "
            "anywhere, so its pods stay Pending. Create the claim, and take a new snapshot"
        )
