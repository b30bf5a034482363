"""Checks and defaults for objects that have not been through an API server."""

from collections.abc import Iterator

from kubeplace.model import objects as k8s
from kubeplace.model.errors import InputError
from kubeplace.model.objects import KubeObject, LabelSelector, PodSpec
from kubeplace.model.selectors import matches, well_formed


def completed(item: KubeObject, source: str) -> KubeObject:
    """Adds the defaults that need no other object. Raises InputError where the API server would refuse it."""
    if isinstance(item, k8s.Node) and not item.status.allocatable:
        return item.replace(status=item.status.replace(allocatable=item.status.capacity))
    if isinstance(item, k8s.Controller) and item.spec.selector is None and item.spec.template.metadata.labels:
        selector = LabelSelector(match_labels=item.spec.template.metadata.labels)
        item = item.replace(spec=item.spec.replace(selector=selector))
    if item.metadata.uid:
        return item
    if fault := next(_faults(item), None):
        raise InputError(f"{source}: {item.kind} {item.key}: {fault}")
    if isinstance(item, k8s.PersistentVolume) and not item.status.phase and item.spec.claim_ref is None:
        return item.replace(status=item.status.replace(phase="Available"))
    if isinstance(item, k8s.PodDisruptionBudget) and item.status == k8s.BudgetStatus():
        # Generators print a status of zeros. One that gives disruptionsAllowed alone is meant.
        given = item.status.model_fields_set if item.status else set()
        return item.replace(status=None) if not given or "expected_pods" in given else item
    return item


def _faults(item: KubeObject) -> Iterator[str]:
    if "/" in item.name or "/" in item.namespace:
        yield "a name or a namespace cannot hold a slash"
    if isinstance(item, k8s.Pod):
        yield from _pod_faults(item.spec, "spec")
    elif isinstance(item, k8s.Controller):
        selector, template = item.spec.selector, item.spec.template
        yield from _pod_faults(template.spec, "spec.template.spec")
        yield from _selector_faults(selector, "spec.selector")
        if selector and item.kind != "Job" and not matches(selector, template.metadata.labels):
            yield "spec.selector does not match spec.template.metadata.labels"
    elif isinstance(item, k8s.PodDisruptionBudget):
        yield from _selector_faults(item.spec.selector, "spec.selector")
        if item.spec.min_available is not None and item.spec.max_unavailable is not None:
            yield "spec.minAvailable and spec.maxUnavailable cannot both be set"


def _pod_faults(spec: PodSpec, path: str) -> Iterator[str]:
    if not spec.containers:
        yield f"{path}.containers is missing"
    for constraint in spec.topology_spread_constraints:
        yield from _selector_faults(constraint.label_selector, f"{path}.topologySpreadConstraints")
    for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
        for term in (*rules.required, *(weighted.pod_affinity_term for weighted in rules.preferred)):
            yield from _selector_faults(term.label_selector, f"{path}.affinity")
            yield from _selector_faults(term.namespace_selector, f"{path}.affinity")


def _selector_faults(selector: LabelSelector | None, path: str) -> Iterator[str]:
    for requirement in selector.match_expressions if selector else ():
        if requirement.operator in ("Gt", "Lt"):
            yield f"{path}: only node selectors have the operator {requirement.operator}"
        elif not well_formed(requirement):
            needs = "takes no" if requirement.values else "needs"
            yield f"{path}: the operator {requirement.operator} on {requirement.key} {needs} values"
