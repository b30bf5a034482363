"""Draws a pod to the domains of other pods, or keeps it out of them, by its terms and by theirs."""

from enum import Enum
from functools import reduce
from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster, Version
from kubeplace.model.lookup import Indices
from kubeplace.model.objects import LabelSelector, Pod, PodAffinityTerm
from kubeplace.model.selectors import matches
from kubeplace.solver.greedy.framework import MAX_SCORE, Check, Integers, Nodes, PerNode, Plugin, Scorer, fixed_checks
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.plugins.pod_topology_spread import nodes_with_keys
from kubeplace.solver.greedy.selector_index import SelectorIndex
from kubeplace.solver.greedy.state import ClusterState
from kubeplace.solver.greedy.tally import Census, Holdings, Tally

AFFINITY = "node(s) didn't match pod affinity rules"
ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
SYMMETRY = "node(s) didn't satisfy existing pods anti-affinity rules"
WIDENS_OWN_NAMESPACES_FROM = (1, 34, 0)


class Term(NamedTuple):
    """An affinity term with its namespaces worked out. Equal ones mean the same."""

    selector: LabelSelector | None
    namespaces: frozenset[str] | None
    """None stands for all."""
    key: str

    def matches(self, pod: Pod) -> bool:
        in_scope = self.namespaces is None or pod.namespace in self.namespaces
        return in_scope and matches(self.selector, pod.metadata.labels)

    def pods(self, cluster: Cluster) -> Indices:
        """Terminating pods count too."""
        return cluster.pod_lookup.matching(self.selector, self.namespaces)


@per_cluster
def _namespaces(cluster: Cluster, named: tuple[str, ...], selector: LabelSelector | None) -> frozenset[str]:
    return frozenset(named) if selector is None else cluster.namespaces_matching(selector).union(named)


def existing_term(cluster: Cluster, pod: Pod, term: PodAffinityTerm) -> Term:
    """The term of a pod that is on a node, as it bears on pods that arrive."""
    selector = term.namespace_selector
    if selector is not None and selector.empty:
        return Term(term.label_selector, None, term.topology_key)
    named = term.namespaces if term.namespaces or selector is not None else (pod.namespace,)
    return Term(term.label_selector, _namespaces(cluster, named, selector), term.topology_key)


def incoming_term(cluster: Cluster, version: Version, pod: Pod, term: PodAffinityTerm) -> Term:
    """The term of the pod being scheduled. It tests other pods' namespaces as if they had no labels too."""
    if version >= WIDENS_OWN_NAMESPACES_FROM and matches(term.namespace_selector, {}):
        return Term(term.label_selector, None, term.topology_key)
    return existing_term(cluster, pod, term)


def preferred_terms(pod: Pod) -> list[tuple[PodAffinityTerm, int]]:
    """Each with its weight, which is negative for anti-affinity."""
    affinity = pod.spec.affinity
    return [(item.pod_affinity_term, item.weight) for item in affinity.pod_affinity.preferred] + [
        (item.pod_affinity_term, -item.weight) for item in affinity.pod_anti_affinity.preferred
    ]


def partners(cluster: Cluster, terms: tuple[Term, ...]) -> Indices:
    """The pods that can meet required affinity: those that match all its terms at once."""
    return reduce(np.intersect1d, (term.pods(cluster) for term in terms))


def normalise(raw: Integers, low: int, high: int) -> Integers:
    """The division comes first, so 29 of 100 scores 28."""
    return (float(MAX_SCORE) * ((raw - low) / (high - low))).astype(np.int64) if high > low else raw * 0


class _Required(Enum):
    AFFINITY = 1
    ANTI_AFFINITY = 2


_Carried = tuple[Term, int | _Required]
"""A term with its weight, or the way in which it is required."""


class _Carriers(Holdings[_Carried]):
    """For each distinct term, the domains of the pods that carry it."""

    reads_requests = False

    def __init__(self, state: ClusterState) -> None:
        super().__init__(state)
        self.repelling = SelectorIndex[Tally]()
        self.scoring = SelectorIndex[tuple[Tally, int | _Required]]()

    def held_by(self, pod: Pod) -> list[_Carried]:
        affinity = pod.spec.affinity
        terms: list[tuple[PodAffinityTerm, int | _Required]] = [*preferred_terms(pod)]
        terms += [(term, _Required.AFFINITY) for term in affinity.pod_affinity.required]
        terms += [(term, _Required.ANTI_AFFINITY) for term in affinity.pod_anti_affinity.required]
        return [(existing_term(self.state.cluster, pod, term), role) for term, role in terms]

    def new_tally(self, key: _Carried) -> Tally:
        term, role = key
        tally = Tally(self.state.cluster.node_lookup.domains(term.key))
        if role is _Required.ANTI_AFFINITY:
            self.repelling.add(term.selector, term.namespaces, tally)
        else:
            self.scoring.add(term.selector, term.namespaces, (tally, role))
        # Pods that were prepared before do not know of this term.
        self.state.prepared.clear()
        return tally

    def catch_up(self) -> None:
        """Pods off any node register their terms now, so that placing them invalidates nothing."""
        for pod, node in enumerate(self.state.node_of.tolist()):
            for tally in self.tallies_of(pod):
                if node >= 0:
                    tally.add(node, 1)


class InterPodAffinity(Plugin):
    name = "InterPodAffinity"

    def _own(self, pod: Pod, term: PodAffinityTerm) -> Term:
        return incoming_term(self.cluster, self.state.version, pod, term)

    def _tally(self, terms: tuple[Term, ...], key: str) -> Tally:
        domains = self.cluster.node_lookup.domains(key)
        return self.state.tracker(Census).tally((terms, key), lambda: partners(self.cluster, terms), domains)

    def checks(self, pod: Pod) -> list[Check]:
        affinity = pod.spec.affinity
        checks = self._affinity_checks(pod) if affinity.pod_affinity.required else []
        for term in affinity.pod_anti_affinity.required:
            rivals = self._tally((self._own(pod, term),), term.topology_key)
            checks.append(Check(ANTI_AFFINITY, rivals.is_zero, resolvable=True))
        repelling = self.state.tracker(_Carriers).repelling.matching(pod.namespace, pod.metadata.labels)
        return [*checks, self._symmetry_check(repelling, has_terms=bool(checks))] if repelling else checks

    def _symmetry_check(self, repelling: list[Tally], has_terms: bool) -> Check:
        def unopposed(nodes: Nodes) -> PerNode:
            passes = sum([carriers.at(nodes) for carriers in repelling]) == 0
            if isinstance(nodes, int) and not passes and self.state.trial_changes and not has_terms:
                # PreFilter turns the filter off if it finds nothing to check, so nominated pods alone repel nobody.
                return not any(self._before_trial(carriers, nodes) for carriers in repelling)
            return passes

        return Check(SYMMETRY, unopposed, resolvable=True)

    def _before_trial(self, carriers: Tally, node: int) -> int:
        """How many pods the tally counted before the trial on this node began."""
        tallies_of = self.state.tracker(_Carriers).tallies_of
        tried = sum(change * tallies_of(pod).count(carriers) for pod, change in self.state.trial_changes.items())
        return sum(carriers.counts.values()) - (tried if carriers.domains[node] >= 0 else 0)

    def _affinity_checks(self, pod: Pod) -> list[Check]:
        terms = tuple(self._own(pod, term) for term in pod.spec.affinity.pod_affinity.required)
        keys = tuple(dict.fromkeys(term.key for term in terms))
        tallies = [self._tally(terms, key) for key in keys]
        may_be_first = all(term.matches(pod) for term in terms)

        def has_partner(nodes: Nodes) -> PerNode:
            if may_be_first and not any(tally.counts for tally in tallies):
                return True
            found: PerNode = True
            for tally in tallies:
                found = found & (tally.at(nodes) > 0)
            return found

        return [*fixed_checks(AFFINITY, nodes_with_keys(self.cluster, keys)), Check(AFFINITY, has_partner)]

    def scorer(self, pod: Pod) -> Scorer | None:
        preferred = preferred_terms(pod)
        if not preferred and self.profile.ignore_preferred_terms_of_existing_pods:
            return None
        parts = [(self._tally((self._own(pod, term),), term.topology_key), weight) for term, weight in preferred]
        for tally, role in self.state.tracker(_Carriers).scoring.matching(pod.namespace, pod.metadata.labels):
            if weight := role if isinstance(role, int) else self.profile.hard_pod_affinity_weight:
                parts.append((tally, weight))

        def score(nodes: Integers) -> PerNode:
            raw: PerNode = sum(weight * tally.at(nodes) for tally, weight in parts if tally.counts)
            return None if isinstance(raw, int) else normalise(raw, int(raw.min()), int(raw.max()))

        return score if parts else None
