"""What the API server and its admission plugins fill in when a pod or a claim is created."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from kubeplace.model.objects import (
    CLASS_ANNOTATION,
    DEFAULT_SCHEDULER,
    Container,
    KubeObject,
    Labels,
    LimitRange,
    PersistentVolumeClaim,
    PodAffinity,
    PodAffinityTerm,
    PodSpec,
    PriorityClass,
    ResourceRequirements,
    RuntimeClass,
    StorageClass,
    Toleration,
    TopologySpreadConstraint,
)
from kubeplace.model.requests import aggregate, is_pod_level
from kubeplace.model.selectors import with_label_keys

SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
NODE_FAILURES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_DEFAULT_CLASS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_FAILURE_TOLERATIONS = [
    Toleration(key=key, operator="Exists", effect="NoExecute", toleration_seconds=300) for key in NODE_FAILURES
]


class Admission:
    """The objects that admission consults, and what it does with them."""

    def __init__(self, objects: Iterable[KubeObject]) -> None:
        self.priority_classes: dict[str, PriorityClass] = {}
        self.runtime_classes: dict[str, RuntimeClass] = {}
        self._container_defaults: dict[str, list[ResourceRequirements]] = defaultdict(list)
        default_classes = []
        for item in objects:
            if isinstance(item, PriorityClass):
                self.priority_classes[item.name] = item
            elif isinstance(item, RuntimeClass):
                self.runtime_classes[item.name] = item
            elif isinstance(item, LimitRange):
                self._container_defaults[item.namespace].append(_container_defaults(item))
            elif isinstance(item, StorageClass) and "true" in map(item.metadata.annotations.get, _DEFAULT_CLASS):
                default_classes.append(item)
        global_defaults = [item for item in self.priority_classes.values() if item.global_default]
        self._default_priority = min(global_defaults, key=lambda item: item.value, default=None)
        # The newest default class wins, and among equals the first by name.
        default_classes.sort(key=lambda item: item.name)
        newest = max(default_classes, key=lambda item: item.metadata.creation_timestamp or "", default=None)
        self._default_storage_class = newest.name if newest else None

    def pod_spec(self, spec: PodSpec, namespace: str, labels: Labels) -> PodSpec:
        """The spec that a pod with these labels has once it is created. Applying this twice changes nothing."""
        ranges = self._container_defaults.get(namespace, [])
        spec = spec.replace(
            scheduler_name=spec.scheduler_name or DEFAULT_SCHEDULER,
            containers=tuple(_container(item, spec.host_network, ranges) for item in spec.containers),
            init_containers=tuple(_container(item, spec.host_network, ranges) for item in spec.init_containers),
            tolerations=_with_failure_tolerations(spec.tolerations),
        )
        return merge_label_keys(self._with_runtime_class(self._with_priority(_with_pod_level(spec))), labels)

    def claim(self, claim: PersistentVolumeClaim) -> PersistentVolumeClaim:
        if claim.spec.storage_class_name is not None or CLASS_ANNOTATION in claim.metadata.annotations:
            return claim
        return claim.replace(spec=claim.spec.replace(storage_class_name=self._default_storage_class))

    def _with_priority(self, spec: PodSpec) -> PodSpec:
        name = spec.priority_class_name
        found = self.priority_classes.get(name) if name or spec.priority else self._default_priority
        if found:
            policy = "Never" if spec.preemption_policy == "Never" else found.preemption_policy
            return spec.replace(priority=found.value, priority_class_name=found.name, preemption_policy=policy)
        return spec.replace(priority=SYSTEM_PRIORITIES[name]) if name in SYSTEM_PRIORITIES else spec

    def _with_runtime_class(self, spec: PodSpec) -> PodSpec:
        found = self.runtime_classes.get(spec.runtime_class_name)
        if found is None:
            return spec
        return spec.replace(
            overhead=found.overhead.pod_fixed or spec.overhead,
            node_selector=spec.node_selector | found.scheduling.node_selector,
            tolerations=tuple(dict.fromkeys(spec.tolerations + found.scheduling.tolerations)),
        )


def _container_defaults(limit_range: LimitRange) -> ResourceRequirements:
    defaults = ResourceRequirements()
    for item in limit_range.spec.limits:
        if item.type == "Container":
            limits = item.max | item.default
            requests = item.min | limits | item.default_request
            defaults = defaults.replace(limits=defaults.limits | limits, requests=defaults.requests | requests)
    return defaults


def _container(container: Container, host_network: bool, ranges: list[ResourceRequirements]) -> Container:
    resources = container.resources
    limits, requests = resources.limits, resources.limits | resources.requests
    for defaults in ranges:
        limits, requests = defaults.limits | limits, defaults.requests | requests
    if requests != resources.requests or limits != resources.limits:
        container = container.replace(resources=resources.replace(requests=requests, limits=limits))
    if host_network and container.ports:
        ports = tuple(port.replace(host_port=port.host_port or port.container_port) for port in container.ports)
        container = container.replace(ports=ports)
    return container


def _with_pod_level(spec: PodSpec) -> PodSpec:
    requests, limits = spec.resources.requests, spec.resources.limits
    if not (requests or limits):
        return spec
    summed_limits = aggregate(spec, lambda container: container.resources.limits)
    limits = {n: q for n, q in summed_limits.items() if n.startswith("hugepages-") and n not in requests} | limits
    if limits:
        summed = aggregate(spec, lambda container: container.resources.requests)
        from_limits = {name: amount for name, amount in limits.items() if is_pod_level(name)}
        requests = from_limits | {name: summed[name] for name in ("cpu", "memory") if name in summed} | requests
    return spec.replace(resources=spec.resources.replace(requests=requests, limits=limits))


def _with_failure_tolerations(tolerations: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
    covered = {toleration.key for toleration in tolerations if toleration.effect in ("", "NoExecute")}
    if "" in covered:
        return tolerations
    return (*tolerations, *(default for default in _FAILURE_TOLERATIONS if default.key not in covered))


def merge_label_keys(spec: PodSpec, labels: Mapping[str, str]) -> PodSpec:
    """Writes the pod's own values for matchLabelKeys and mismatchLabelKeys into its selectors."""

    def term(term: PodAffinityTerm) -> PodAffinityTerm:
        selector = with_label_keys(term.label_selector, term.match_label_keys, labels)
        selector = with_label_keys(selector, term.mismatch_label_keys, labels, "NotIn")
        return term if selector is term.label_selector else term.replace(label_selector=selector)

    def terms(rules: PodAffinity) -> PodAffinity:
        if not (rules.required or rules.preferred):
            return rules
        preferred = tuple(item.replace(pod_affinity_term=term(item.pod_affinity_term)) for item in rules.preferred)
        return rules.replace(required=tuple(map(term, rules.required)), preferred=preferred)

    def spread(constraint: TopologySpreadConstraint) -> TopologySpreadConstraint:
        selector = with_label_keys(constraint.label_selector, constraint.match_label_keys, labels)
        return constraint if selector is constraint.label_selector else constraint.replace(label_selector=selector)

    affinity = spec.affinity
    merged = affinity.replace(
        pod_affinity=terms(affinity.pod_affinity), pod_anti_affinity=terms(affinity.pod_anti_affinity)
    )
    constraints = tuple(map(spread, spec.topology_spread_constraints))
    if merged == affinity and constraints == spec.topology_spread_constraints:
        return spec
    return spec.replace(affinity=merged, topology_spread_constraints=constraints)
