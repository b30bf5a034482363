"""The pods and claims that Kubernetes creates from templates."""

from collections.abc import Iterable, Iterator

from kubeplace.model import objects as k8s
from kubeplace.model.defaults import NODE_FAILURES, Admission
from kubeplace.model.lookup import Mask, NodeLookup
from kubeplace.model.objects import ClaimTemplate, Controller, Labels, ObjectMeta, OwnerReference, Pod, PodSpec

_DAEMON_TOLERATIONS = tuple(
    k8s.Toleration(key=key, operator="Exists", effect="NoExecute") for key in NODE_FAILURES
) + tuple(
    k8s.Toleration(key=f"node.kubernetes.io/{key}", operator="Exists", effect="NoSchedule")
    for key in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable", "network-unavailable")
)


def reference_to(owner: k8s.KubeObject) -> tuple[OwnerReference]:
    api_version = k8s.KINDS[owner.kind].api_version
    return (
        OwnerReference(
            api_version=api_version, kind=owner.kind, name=owner.name, uid=owner.metadata.uid, controller=True
        ),
    )


def admitted(pod: Pod, admission: Admission) -> Pod:
    spec = admission.pod_spec(pod.spec, pod.namespace, pod.metadata.labels)
    if spec.runtime_class_name and spec.runtime_class_name not in admission.runtime_classes and not spec.node_name:
        # Admission would refuse the pod, and its overhead and nodes are unknown. The gate keeps it Pending.
        gate = k8s.SchedulingGate(name=f"RuntimeClass {spec.runtime_class_name} is missing from the input")
        spec = spec.replace(scheduling_gates=tuple(dict.fromkeys((*spec.scheduling_gates, gate))))
    return pod.replace(spec=spec)


def prototype(controller: Controller, admission: Admission) -> Pod:
    """A pod of the controller, still without a name."""
    template = controller.spec.template
    labels, spec = template.metadata.labels, template.spec
    if controller.kind == "Job":
        labels = {"job-name": controller.name, "batch.kubernetes.io/job-name": controller.name} | labels
    elif controller.kind == "StatefulSet" and controller.status.update_revision:
        labels = labels | {"controller-revision-hash": controller.status.update_revision}
    elif controller.kind == "DaemonSet":
        added = _DAEMON_TOLERATIONS if spec.host_network else _DAEMON_TOLERATIONS[:-1]
        spec = spec.replace(tolerations=tuple(dict.fromkeys(spec.tolerations + added)))
    metadata = ObjectMeta(
        namespace=controller.namespace,
        labels=labels,
        annotations=template.metadata.annotations | {k8s.FROM_MANIFEST: "true"},
        owner_references=reference_to(controller),
    )
    status = k8s.PodStatus(phase="Running" if spec.node_name else "Pending")
    return admitted(Pod(kind="Pod", metadata=metadata, spec=spec, status=status), admission)


def named(pod: Pod, name: str) -> Pod:
    return pod.replace(metadata=pod.metadata.replace(name=name))


def stateful_pod(pod: Pod, controller: Controller, ordinal: int) -> Pod:
    """A StatefulSet's pod has labels and claims of its own."""
    name = f"{controller.name}-{ordinal}"
    identity = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
    volumes = {volume.name: volume for volume in pod.spec.volumes}
    for template in controller.spec.volume_claim_templates:
        source = k8s.ClaimSource(claim_name=f"{template.metadata.name}-{name}")
        volumes[template.metadata.name] = k8s.Volume(name=template.metadata.name, persistent_volume_claim=source)
    return pod.replace(
        metadata=pod.metadata.replace(name=name, labels=pod.metadata.labels | identity),
        spec=pod.spec.replace(volumes=tuple(volumes.values())),
    )


def stateful_claims(pod: Pod, controller: Controller, admission: Admission) -> Iterator[k8s.PersistentVolumeClaim]:
    labels = controller.spec.selector.match_labels if controller.spec.selector else {}
    for template in controller.spec.volume_claim_templates:
        yield admission.claim(_claim(template, pod.namespace, f"{template.metadata.name}-{pod.name}", labels, ()))


def ephemeral_claim(pod: Pod, volume: k8s.Volume, admission: Admission) -> k8s.PersistentVolumeClaim | None:
    """The claim that is made for a generic ephemeral volume of a new pod. None for any other volume."""
    if not volume.ephemeral or not (name := pod.claim_name(volume)):
        return None
    return admission.claim(_claim(volume.ephemeral.volume_claim_template, pod.namespace, name, {}, reference_to(pod)))


def ephemeral_claims(pod: Pod, admission: Admission) -> Iterator[k8s.PersistentVolumeClaim]:
    return filter(None, (ephemeral_claim(pod, volume, admission) for volume in pod.spec.volumes))


def _claim(
    template: ClaimTemplate, namespace: str, name: str, labels: Labels, owners: Iterable[OwnerReference]
) -> k8s.PersistentVolumeClaim:
    metadata = template.metadata.replace(
        name=name, namespace=namespace, labels=template.metadata.labels | labels, owner_references=tuple(owners)
    )
    return k8s.PersistentVolumeClaim(kind="PersistentVolumeClaim", metadata=metadata, spec=template.spec)


def daemon_nodes(spec: PodSpec, lookup: NodeLookup) -> Mask:
    """Where a DaemonSet runs a pod with this spec."""
    mask = lookup.required_by(spec) & lookup.tolerated(spec.tolerations)
    return mask & lookup.node_selector(_only(spec.node_name)) if spec.node_name else mask


def pinned(pod: Pod, node: str) -> Pod:
    """The DaemonSet controller replaces the required node affinity with the node's name."""
    affinity = pod.spec.affinity
    affinity = affinity.replace(node_affinity=affinity.node_affinity.replace(required=_only(node)))
    return pod.replace(spec=pod.spec.replace(affinity=affinity))


def daemon_target(pod: Pod) -> str:
    """The node that a DaemonSet's pod is on, or is pinned to."""
    required = pod.spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    names = (value for term in terms for field in term.match_fields if field.operator == "In" for value in field.values)
    return pod.spec.node_name or next(names, "")


def _only(node: str) -> k8s.NodeSelector:
    by_name = k8s.Requirement(key="metadata.name", operator="In", values=(node,))
    return k8s.NodeSelector(node_selector_terms=(k8s.NodeSelectorTerm(match_fields=(by_name,)),))
