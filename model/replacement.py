"""The pod that a controller creates in place of an evicted one.

It comes from the template, but admission webhooks that kubeplace cannot see have shaped the live pod and will shape
the next one. So the replacement is held to the demands of both.
"""

from typing import Any

from kubeplace.model.defaults import NODE_FAILURES, merge_label_keys
from kubeplace.model.objects import (
    DEFAULT_SCHEDULER,
    Affinity,
    Container,
    ContainerPort,
    NodeSelector,
    Pod,
    PodAffinity,
    PodSpec,
    Toleration,
    TopologySpreadConstraint,
    Volume,
)
from kubeplace.model.requests import added, is_extended, larger, resized, total_requests


class Succession:
    """From the pods of one family to their replacements. `template` has been through admission."""

    def __init__(self, example: Pod, template: PodSpec, from_claim_templates: set[str]) -> None:
        live = merge_label_keys(example.spec, example.metadata.labels)
        wanted = {
            "node_selector": live.node_selector | template.node_selector,
            "affinity": _affinity(live.affinity, template.affinity),
            "topology_spread_constraints": _spread(live, template),
            "scheduling_gates": template.scheduling_gates,
            "volumes": _volumes(live, template, from_claim_templates),
        }
        if template.scheduler_name != DEFAULT_SCHEDULER:
            wanted["scheduler_name"] = template.scheduler_name
        self._template, self._common = template, _differing(wanted, live)
        self._of_template, self._adds_ports = total_requests(template), bool(_host_ports(template) - _host_ports(live))

    def spec_changes(self, pod: Pod) -> dict[str, Any]:
        """The fields of the pod's spec that differ in its replacement."""
        wanted = {"tolerations": _tolerations(pod.spec, self._template), **self._requests(pod)}
        return self._common | _differing(wanted, pod.spec)

    def _requests(self, pod: Pod) -> dict[str, Any]:
        """Takes the containers of one side, and adds to the overhead whatever the other side requests beyond them."""
        live, template, held = pod.spec, self._template, resized(pod)
        of_live, of_template = total_requests(live), self._of_template
        takes_template = self._adds_ports or any(amount > of_live.get(name, 0) for name, amount in of_template.items())
        if not (held or takes_template):
            return {}
        most = larger(larger(of_live, of_template), total_requests(live, held))
        base, has = (template, of_template) if takes_template else (live, of_live)
        shortfall = {name: amount - has.get(name, 0) for name, amount in most.items() if amount > has.get(name, 0)}
        return {
            "containers": _with_ports(base.containers, _host_ports(live, template) - _host_ports(base)),
            "init_containers": base.init_containers,
            "resources": base.resources,
            "overhead": added(base.overhead, shortfall),
        }


def _differing(wanted: dict[str, Any], live: PodSpec) -> dict[str, Any]:
    return {field: value for field, value in wanted.items() if value != getattr(live, field)}


def _volumes(live: PodSpec, template: PodSpec, from_claim_templates: set[str]) -> tuple[Volume, ...]:
    """The pod's volumes, with those that the template has added or changed."""
    new = {v.name: v for v in template.volumes if v.name not in from_claim_templates}
    return tuple(({volume.name: volume for volume in live.volumes} | new).values()) if new else live.volumes


def _host_ports(*specs: PodSpec) -> set[ContainerPort]:
    """Those held for as long as the pod runs."""
    running = [item for spec in specs for item in (*spec.containers, *(c for c in spec.init_containers if c.sidecar))]
    return {port for item in running for port in item.ports if port.host_port}


def _with_ports(containers: tuple[Container, ...], ports: set[ContainerPort]) -> tuple[Container, ...]:
    if not ports or not containers:
        return containers
    first = containers[0]
    return first.replace(ports=(*first.ports, *sorted(ports, key=repr))), *containers[1:]


def _tolerations(live: PodSpec, template: PodSpec) -> tuple[Toleration, ...]:
    """A toleration that only the live pod has may have been added by hand, so only admission's own are kept."""
    if live.tolerations == template.tolerations:
        return live.tolerations

    def meaning(toleration: Toleration) -> tuple[object, ...]:
        return toleration.key, toleration.operator or "Equal", toleration.value, toleration.effect

    from_template = set(map(meaning, template.tolerations))
    from_admission = {*NODE_FAILURES, "node.kubernetes.io/memory-pressure", *filter(is_extended, total_requests(live))}
    return tuple(item for item in live.tolerations if meaning(item) in from_template or item.key in from_admission)


def _spread(live: PodSpec, template: PodSpec) -> tuple[TopologySpreadConstraint, ...]:
    if live.topology_spread_constraints == template.topology_spread_constraints:
        return live.topology_spread_constraints
    both = live.topology_spread_constraints + template.topology_spread_constraints
    return tuple({(item.topology_key, item.when_unsatisfiable): item for item in both}.values())


def _affinity(live: Affinity, template: Affinity) -> Affinity:
    if live == template:
        return live

    def both(first: PodAffinity, second: PodAffinity) -> PodAffinity:
        return first.replace(required=(*first.required, *(t for t in second.required if t not in first.required)))

    required = _both_selectors(live.node_affinity.required, template.node_affinity.required)
    return live.replace(
        node_affinity=live.node_affinity.replace(required=required),
        pod_affinity=both(live.pod_affinity, template.pod_affinity),
        pod_anti_affinity=both(live.pod_anti_affinity, template.pod_anti_affinity),
    )


def _both_selectors(first: NodeSelector | None, second: NodeSelector | None) -> NodeSelector | None:
    if first is None or second is None or first == second:
        return first or second
    terms = tuple(
        a.replace(
            match_expressions=tuple(dict.fromkeys(a.match_expressions + b.match_expressions)),
            match_fields=tuple(dict.fromkeys(a.match_fields + b.match_fields)),
        )
        for a in first.node_selector_terms
        for b in second.node_selector_terms
        if (a.match_expressions or a.match_fields) and (b.match_expressions or b.match_fields)
    )
    return first.replace(node_selector_terms=terms)
