"""Which pods are interchangeable.

Pods of one *shape* differ in nothing that a filter, a score or a selector reads, but for their node. Pods of one
*family* may also differ in their requests and limits, as a workload's do under a vertical autoscaler.
"""

from collections.abc import Hashable

from kubeplace.model.objects import Container, Pod
from kubeplace.model.requests import frozen, resize_key


class Shapes:
    """Numbers shapes and families from 0, in the order in which they are met."""

    def __init__(self) -> None:
        self.family: list[int] = []
        """By shape."""
        self._shapes: dict[Hashable, int] = {}
        self._families: dict[Hashable, int] = {}

    def number(self, pod: Pod) -> int:
        spec = pod.spec
        family = self._families.setdefault(_family_key(pod), len(self._families))
        key = (family, spec.containers, spec.init_containers, spec.resources, frozen(spec.overhead), resize_key(pod))
        shape = self._shapes.setdefault(key, len(self._shapes))
        if shape == len(self.family):
            self.family.append(family)
        return shape


def _family_key(pod: Pod) -> Hashable:
    metadata, spec = pod.metadata, pod.spec
    named_claims = spec.resource_claims or (spec.volumes and pod.has_ephemeral_volume)
    return (
        metadata.namespace,
        frozen(metadata.labels),
        metadata.owner_references,
        metadata.deletion_timestamp is None,
        metadata.name if named_claims else None,
        spec.scheduler_name,
        spec.priority,
        spec.preemption_policy,
        tuple(map(_without_resources, spec.containers)),
        tuple(map(_without_resources, spec.init_containers)),
        frozen(spec.node_selector),
        spec.affinity,
        spec.tolerations,
        spec.topology_spread_constraints,
        spec.scheduling_gates,
        spec.volumes,
        pod.status.nominated_node_name if not spec.node_name else "",
    )


def _without_resources(container: Container) -> Hashable:
    return tuple((container.__dict__ | {"resources": None}).values())
