"""Which pods are interchangeable."""

from collections.abc import Hashable

from kubeplace.model.objects import Pod
from kubeplace.model.requests import frozen, resize_key


def shape_key(pod: Pod) -> Hashable:
    """Everything that a filter, a score or a selector reads of a pod, but for its node."""
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    named_claims = spec.resource_claims or any(volume.ephemeral for volume in spec.volumes)
    return (
        metadata.namespace,
        frozen(metadata.labels),
        metadata.owner_references,
        metadata.deletion_timestamp is None,
        metadata.name if named_claims else None,
        spec.scheduler_name,
        spec.priority,
        spec.preemption_policy,
        spec.containers,
        spec.init_containers,
        spec.resources,
        frozen(spec.overhead),
        frozen(spec.node_selector),
        spec.affinity,
        spec.tolerations,
        spec.topology_spread_constraints,
        spec.scheduling_gates,
        spec.volumes,
        status.nominated_node_name if not spec.node_name else "",
        resize_key(pod),
    )
