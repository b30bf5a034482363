"""Which pods are interchangeable."""

from collections.abc import Hashable

from kubeplace.model.objects import Pod, Volume
from kubeplace.model.requests import frozen, resize_key


def has_source(volume: Volume) -> bool:
    """False for config maps, secrets, tokens and the like, of which only the name is read."""
    return any(value is not None for field, value in volume.__dict__.items() if field != "name")


def shape_key(pod: Pod) -> Hashable:
    """Everything that a filter, a score or a selector reads of a pod, but for its node."""
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    # Each pod's service account token has a name of its own.
    volumes = tuple(filter(has_source, spec.volumes))
    named_claims = spec.resource_claims or any(volume.ephemeral for volume in volumes)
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
        volumes,
        status.nominated_node_name if not spec.node_name else "",
        resize_key(pod),
    )
