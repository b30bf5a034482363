"""Whether a pod's replacement, which has its template's labels, would be read differently by a hard rule or a budget.

A label that only the live pod has came from a person, an operator or a webhook, and may or may not come back. All later
steps take a replacement to have its pod's labels, which is sound only where no selector can tell the two apart.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.defaults import merge_label_keys
from kubeplace.model.objects import Controller, Labels, LabelSelector, Pod, PodSpec
from kubeplace.model.workloads import HASH_LABEL
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.plugins.inter_pod_affinity import incoming_term
from kubeplace.solver.greedy.plugins.pod_topology_spread import default_selector
from kubeplace.solver.greedy.selector_index import SelectorIndex

_FROM_CONTROLLER = {
    "ReplicaSet": (HASH_LABEL,),
    "StatefulSet": ("controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"),
    "Job": tuple(
        prefix + name
        for prefix in ("", "batch.kubernetes.io/")
        for name in ("job-name", "controller-uid", "job-completion-index")
    ),
}

Scoped = tuple[LabelSelector | None, frozenset[str] | None]
"""A selector and its namespaces. None is all of them."""


class Relabelling:
    def __init__(self, cluster: Cluster, config: SchedulerConfig) -> None:
        self._cluster, self._config = cluster, config

    def telling_label(self, pod: Pod, controller: Controller) -> str | None:
        """A label on which the pod and its template differ, and which decides whether something selects the pod."""
        live, template = pod.metadata.labels, controller.spec.template
        # No API server stores a template without labels, so the input has left them out.
        if live == template.metadata.labels or not template.metadata.labels:
            return None
        own = {key: live[key] for key in _FROM_CONTROLLER.get(controller.kind, ()) if key in live}
        fresh = own | template.metadata.labels
        changed = sorted({key for key, _ in live.items() ^ fresh.items()})
        if not changed:
            return None
        copied = {*_label_keys(pod.spec), *_label_keys(template.spec)}
        index, keys = self._selectors
        for key in changed:
            if key in copied:
                return key
            # Each label may come back with or without the others.
            for labels, other in ((live, fresh), (fresh, live)) if key in keys else ():
                before, after = labels, _with_label_of(other, key, labels)
                if set(index.matching(pod.namespace, before)) != set(index.matching(pod.namespace, after)):
                    return key
        return None

    def reads(self, pod: Pod, keys: set[str]) -> bool:
        """Whether any hard rule or budget selects on one of these labels of the pod."""
        return not keys.isdisjoint([*self._selectors[1], *_label_keys(pod.spec)])

    @cached_property
    def _selectors(self) -> tuple[SelectorIndex[int], set[str]]:
        """Each by its number, and the keys that they read."""
        index, keys = SelectorIndex[int](), set[str]()
        for number, (selector, namespaces) in enumerate(dict.fromkeys(self._hard_selectors())):
            index.add(selector, namespaces, number)
            if selector:
                keys.update(selector.match_labels, (requirement.key for requirement in selector.match_expressions))
        return index, keys

    def _hard_selectors(self) -> Iterator[Scoped]:
        cluster, version = self._cluster, self._config.version_for(self._cluster)
        for budget in cluster.budgets.values():
            yield budget.spec.selector, frozenset([budget.namespace])
        defaults = [item for profile in self._config.profiles for item in profile.default_constraints or ()]
        has_hard_default = any(item.when_unsatisfiable == "DoNotSchedule" for item in defaults)
        seen: set[Hashable] = set()
        for index in np.unique(cluster.family_of, return_index=True)[1].tolist():
            pod, controller = cluster.pods[index], cluster.controller_of(index)
            if has_hard_default:
                yield default_selector(cluster, pod), frozenset([pod.namespace])
            for spec in (pod.spec, controller.spec.template.spec) if controller else (pod.spec,):
                rules = pod.metadata.namespace, spec.affinity, spec.topology_spread_constraints
                if rules in seen:
                    continue
                if any(_label_keys(spec)):
                    spec = merge_label_keys(spec, pod.metadata.labels)
                else:
                    seen.add(rules)
                for item in spec.topology_spread_constraints:
                    if item.when_unsatisfiable == "DoNotSchedule":
                        yield item.label_selector, frozenset([pod.namespace])
                for written in spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required:
                    yield written.label_selector, incoming_term(cluster, version, pod, written).namespaces
        # The default constraints take their selector from the pod's Services.
        for service in cluster.services.values() if has_hard_default else ():
            yield LabelSelector(match_labels=service.spec.selector or {}), frozenset([service.namespace])


def _label_keys(spec: PodSpec) -> Iterator[str]:
    """The pod's own labels whose values go into the selectors of its hard rules."""
    for item in spec.topology_spread_constraints:
        if item.when_unsatisfiable == "DoNotSchedule":
            yield from item.match_label_keys
    for term in spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required:
        yield from term.match_label_keys + term.mismatch_label_keys


def _with_label_of(source: Labels, key: str, labels: Labels) -> Labels:
    rest = {name: value for name, value in labels.items() if name != key}
    return rest | {key: source[key]} if key in source else rest
