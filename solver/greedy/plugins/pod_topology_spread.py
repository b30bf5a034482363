"""Keeps the pods that a selector matches even across the domains of a topology key."""

import math
from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Indices, Mask, read_only
from kubeplace.model.objects import (
    HOSTNAME_LABEL,
    ZONE_LABEL,
    LabelSelector,
    NodeSelector,
    Pod,
    PodSpec,
    Requirement,
    Toleration,
    TopologySpreadConstraint,
)
from kubeplace.model.selectors import matches, with_label_keys
from kubeplace.solver.greedy.framework import MAX_SCORE, Check, Integers, Nodes, PerNode, Plugin, Scorer, fixed_checks
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.profile import Profile
from kubeplace.solver.greedy.selector_index import SelectorIndex
from kubeplace.solver.greedy.tally import Census, Tally, own_domains

REASON = "node(s) didn't match pod topology spread constraints"
SYSTEM_DEFAULTS = (
    TopologySpreadConstraint(topology_key=HOSTNAME_LABEL, max_skew=3, when_unsatisfiable="ScheduleAnyway"),
    TopologySpreadConstraint(topology_key=ZONE_LABEL, max_skew=5, when_unsatisfiable="ScheduleAnyway"),
)
_SPREAD_OWNERS = {("v1", "ReplicationController"), ("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet")}


class Spread(NamedTuple):
    """A constraint as it applies to a pod. Equal ones mean the same."""

    namespace: str
    selector: LabelSelector | None
    key: str
    max_skew: int
    min_domains: int
    eligible_bytes: bytes
    hard: bool
    strict: bool
    """Whether a node must have the keys of all the pod's constraints of this kind. The system defaults do not ask."""

    @property
    def eligible(self) -> Mask:
        """The nodes whose pods count, and whose values of the key are the domains."""
        return np.frombuffer(self.eligible_bytes, dtype=np.bool_)

    def counted_pods(self, cluster: Cluster) -> Indices:
        """An empty selector counts no pod, and a terminating pod never counts."""
        selector = None if self.selector is None or self.selector.empty else self.selector
        pods = cluster.pod_lookup.matching(selector, self.namespace)
        return pods[~_terminating(cluster)[pods]]

    def domains(self, cluster: Cluster) -> Indices:
        """Where each node's pods are counted. A score by hostname counts node by node, whatever the label says."""
        if not self.hard and self.key == HOSTNAME_LABEL:
            return own_domains(cluster)
        return cluster.node_lookup.domains(self.key) if self.strict else _lenient_domains(cluster, self.key)


@per_cluster
def _terminating(cluster: Cluster) -> Mask:
    return np.array([pod.terminating for pod in cluster.pods], dtype=np.bool_)


@per_cluster
def _lenient_domains(cluster: Cluster, key: str) -> Indices:
    """A missing label is the same as an empty one."""
    domains, names = cluster.node_lookup.domains(key), [*cluster.node_lookup.domain_names(key), ""]
    return read_only(np.where(domains < 0, np.int32(names.index("")), domains))


@per_cluster
def nodes_with_keys(cluster: Cluster, keys: tuple[str, ...]) -> Mask:
    mask = cluster.node_lookup.everywhere
    for key in keys:
        mask = mask & (cluster.node_lookup.domains(key) >= 0)
    return read_only(mask)


@per_cluster
def _eligible(
    cluster: Cluster,
    keys: tuple[str, ...],
    labels: tuple[tuple[str, str], ...],
    required: NodeSelector | None,
    tolerations: tuple[Toleration, ...] | None,
) -> bytes:
    lookup = cluster.node_lookup
    mask = nodes_with_keys(cluster, keys) & lookup.labels(dict(labels)) & lookup.node_selector(required)
    return (mask if tolerations is None else mask & lookup.tolerated(tolerations)).tobytes()


def _eligible_for(
    cluster: Cluster, spec: PodSpec, constraint: TopologySpreadConstraint, keys: tuple[str, ...]
) -> bytes:
    tolerations = spec.tolerations if constraint.node_taints_policy == "Honor" else None
    if constraint.node_affinity_policy == "Ignore":
        return _eligible(cluster, keys, (), None, tolerations)
    required = spec.affinity.node_affinity.required
    return _eligible(cluster, keys, tuple(spec.node_selector.items()), required, tolerations)


@per_cluster
def _service_selectors(cluster: Cluster) -> SelectorIndex[dict[str, str]]:
    index = SelectorIndex[dict[str, str]]()
    for service in cluster.services.values():
        if service.spec.selector:
            index.add(LabelSelector(match_labels=service.spec.selector), [service.namespace], service.spec.selector)
    return index


def default_selector(cluster: Cluster, pod: Pod) -> LabelSelector | None:
    """What all the pod's Services and its owner select. Deployments, Jobs and DaemonSets add nothing."""
    services = _service_selectors(cluster).matching(pod.namespace, pod.metadata.labels)
    owner, selector = pod.owner, None
    if owner is not None and (owner.api_version, owner.kind) in _SPREAD_OWNERS:
        controller = cluster.controllers.get((owner.kind, f"{pod.namespace}/{owner.name}"))
        selector = controller.spec.selector if controller else None
    if services:
        labels = frozenset(label for service in services for label in service.items())
        selector = _narrowed(cluster, selector, labels)
    return None if selector is None or selector.empty else selector


@per_cluster
def _narrowed(cluster: Cluster, selector: LabelSelector | None, labels: frozenset[tuple[str, str]]) -> LabelSelector:
    selector = selector or LabelSelector()
    more = sorted(labels - selector.match_labels.items())
    added = tuple(Requirement(key=key, operator="In", values=(value,)) for key, value in more)
    return selector.replace(match_expressions=selector.match_expressions + added)


def spreads(cluster: Cluster, profile: Profile, pod: Pod, *, hard: bool) -> list[Spread]:
    """The pod's DoNotSchedule or ScheduleAnyway constraints, or the profile's if it has none of either kind."""
    own = pod.spec.topology_spread_constraints
    defaults = SYSTEM_DEFAULTS if profile.default_constraints is None else profile.default_constraints
    constraints = [c for c in own or defaults if (c.when_unsatisfiable == "DoNotSchedule") == hard]
    inherited = default_selector(cluster, pod) if constraints and not own else None
    if not own and inherited is None:
        return []
    strict = bool(own) or profile.default_constraints is not None
    keys = tuple(c.topology_key for c in constraints) if strict else ()
    return [
        Spread(
            pod.namespace,
            inherited or with_label_keys(c.label_selector, c.match_label_keys, pod.metadata.labels),
            c.topology_key,
            c.max_skew,
            c.min_domains,
            _eligible_for(cluster, pod.spec, c, keys)
            if hard or c.topology_key != HOSTNAME_LABEL
            else _eligible(cluster, (), (), None, None),
            hard,
            strict,
        )
        for c in constraints
    ]


@per_cluster
def _domain_count(cluster: Cluster, key: str, eligible: bytes) -> int:
    return len(np.unique(cluster.node_lookup.domains(key)[np.frombuffer(eligible, dtype=np.bool_)]))


def topology_weight(cluster: Cluster, spread: Spread, nodes: Integers) -> float:
    """What one matching pod adds to the raw score, given the feasible nodes that are not ignored."""
    if spread.key == HOSTNAME_LABEL:
        return math.log(len(nodes) + 2)
    return math.log(np.count_nonzero(np.bincount(spread.domains(cluster)[nodes])) + 2)


def normalise(raw: PerNode, low: int, high: int) -> PerNode:
    return MAX_SCORE * (high + low - raw) // high if high else raw * 0 + MAX_SCORE


class PodTopologySpread(Plugin):
    name = "PodTopologySpread"

    def _tally(self, spread: Spread) -> Tally:
        return self.state.tracker(Census).tally(
            spread, lambda: spread.counted_pods(self.cluster), spread.domains(self.cluster), spread.eligible
        )

    def checks(self, pod: Pod) -> list[Check]:
        checks = []
        for spread in spreads(self.cluster, self.profile, pod, hard=True):
            checks += fixed_checks(f"{REASON} (missing required label)", nodes_with_keys(self.cluster, (spread.key,)))
            checks.append(self._skew_check(spread, int(matches(spread.selector, pod.metadata.labels))))
        return checks

    def _skew_check(self, spread: Spread, itself: int) -> Check:
        tally, domains = self._tally(spread), _domain_count(self.cluster, spread.key, spread.eligible_bytes)

        def passes(nodes: Nodes) -> PerNode:
            """count + itself - lowest count <= maxSkew"""
            count, counts, empty = tally.at(nodes), tally.counts, 0
            if self.state.trial_changes and isinstance(nodes, int) and (shift := self._trial_shift(spread, nodes)):
                count += shift
                counts, empty = counts | {tally.domains.item(nodes): count}, min(count, 0)
            low = 0 if domains < spread.min_domains else min(counts.values()) if len(counts) == domains else empty
            return count <= spread.max_skew + low - itself

        return Check(REASON, passes, resolvable=True)

    def _trial_shift(self, spread: Spread, node: int) -> int:
        """Victims and nominated pods shift the count even where they would not have been counted."""
        if spread.selector is None or not spread.eligible[node]:
            return 0
        shift = 0
        for index, change in self.state.trial_changes.items():
            pod = self.state.pods[index]
            if (spread.selector.empty or pod.terminating) and pod.namespace == spread.namespace:
                shift += change * matches(spread.selector, pod.metadata.labels)
        return shift

    def scorer(self, pod: Pod) -> Scorer | None:
        cluster, soft = self.cluster, spreads(self.cluster, self.profile, pod, hard=False)
        if not soft:
            return None
        scored = nodes_with_keys(cluster, tuple(spread.key for spread in soft) if soft[0].strict else ())
        parts = [(spread, self._tally(spread), nodes_with_keys(cluster, (spread.key,))) for spread in soft]

        def score(feasible: Integers) -> PerNode:
            kept = scored[feasible]
            nodes = feasible[kept]
            scores = np.zeros(len(feasible), dtype=np.int64)
            if len(nodes):
                total = np.zeros(len(nodes))
                for spread, tally, has_key in parts:
                    crowding = tally.at(nodes) * topology_weight(cluster, spread, nodes) if tally.counts else 0.0
                    total += (crowding + (spread.max_skew - 1)) * has_key[nodes]
                raw = (total + 0.5).astype(np.int64)
                scores[kept] = normalise(raw, int(raw.min()), int(raw.max()))
            return scores

        return score
