"""The pod's nodeSelector and node affinity, and the affinity that its profile adds."""

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask, read_only
from kubeplace.model.objects import NodeSelector, Pod, PreferredSchedulingTerm
from kubeplace.solver.greedy.framework import (
    MAX_SCORE,
    Check,
    Integers,
    PerNode,
    Plugin,
    PodRejectedError,
    Scorer,
    fixed_checks,
    narrowing_reason,
)
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.profile import Profile


@per_cluster
def _summed_weights(cluster: Cluster, terms: tuple[PreferredSchedulingTerm, ...]) -> Integers:
    raw = np.zeros(len(cluster.nodes), dtype=np.int64)
    for term in terms:
        raw[cluster.node_lookup.term(term.preference)] += term.weight
    return read_only(raw)


def raw_scores(cluster: Cluster, profile: Profile, pod: Pod) -> Integers | None:
    """None when neither the pod nor its profile has preferred terms."""
    terms = pod.spec.affinity.node_affinity.preferred
    if profile.added_affinity is not None:
        terms += profile.added_affinity.preferred
    return _summed_weights(cluster, terms) if terms else None


def normalise(raw: PerNode, high: int) -> PerNode:
    return MAX_SCORE * raw // max(high, 1)


@per_cluster
def _named_nodes(cluster: Cluster, required: NodeSelector) -> Mask | None:
    """The only nodes worth filtering, if every term names some."""
    names: set[str] = set()
    for term in required.node_selector_terms:
        named = [set(r.values) for r in term.match_fields if r.key == "metadata.name" and r.operator == "In"]
        if not named:
            return None
        names |= set.intersection(*named)
    if not names:
        raise PodRejectedError("pod affinity terms conflict")
    mask = cluster.node_lookup.nowhere.copy()
    mask[[cluster.node_index[name] for name in names if name in cluster.node_index]] = True
    return read_only(mask)


class NodeAffinity(Plugin):
    name = "NodeAffinity"

    def checks(self, pod: Pod) -> list[Check]:
        lookup, required, checks = self.cluster.node_lookup, pod.spec.affinity.node_affinity.required, []
        named = _named_nodes(self.cluster, required) if required and required.node_selector_terms else None
        if named is not None:
            checks.append(Check(narrowing_reason(self.name), named.__getitem__, fixed=True, narrows=True))
        if self.profile.added_affinity is not None:
            enforced = lookup.node_selector(self.profile.added_affinity.required)
            checks += fixed_checks("node(s) didn't match scheduler-enforced node affinity", enforced)
        if required is not None or pod.spec.node_selector:
            checks += fixed_checks("node(s) didn't match Pod's node affinity/selector", lookup.required_by(pod.spec))
        return checks

    def scorer(self, pod: Pod) -> Scorer | None:
        raw = raw_scores(self.cluster, self.profile, pod)
        if raw is None:
            return None

        def score(nodes: Integers) -> PerNode:
            found = raw[nodes]
            return normalise(found, int(found.max()))

        return score
