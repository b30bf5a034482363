"""The hard rules that running pods break, today or at the end of a plan."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import LabelSelector
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.plugins.inter_pod_affinity import Term, partners
from kubeplace.solver.greedy.plugins.pod_topology_spread import Spread
from kubeplace.solver.plans.ties import TieReader
from kubeplace.solver.problem.arrays import Integers, Placement, Pods, among


@dataclass(frozen=True)
class BrokenRule:
    rule: str
    """The name of the filter plugin."""
    subject: str
    """The pod, or for a spread constraint its namespace and selector."""
    message: str
    amount: int
    """The skew beyond maxSkew, and 1 for the other rules."""
    pods: Pods = field(compare=False, repr=False)
    """The pods whose places decide it."""
    key: Hashable = field(compare=False, repr=False)
    """The same in every placement."""
    topology_keys: tuple[str, ...] = ()


def audit(cluster: Cluster, config: SchedulerConfig, node_of: Placement | None = None) -> list[BrokenRule]:
    """The amounts add up to the `broken` tier."""
    return Auditor(cluster, config).broken(cluster.node_of if node_of is None else node_of)


class Auditor:
    """Audits the pods that run today and are not terminating."""

    def __init__(self, cluster: Cluster, config: SchedulerConfig) -> None:
        self._cluster, self._config = cluster, config
        self.ties = TieReader(cluster, config)
        self._spreads: dict[Spread, None] = {}
        self._repelled_by: dict[Term, list[int]] = defaultdict(list)
        self._drawn_by: dict[tuple[Term, ...], list[int]] = defaultdict(list)
        self._today: dict[Hashable, BrokenRule] | None = None
        by_family: dict[int, list[int]] = defaultdict(list)
        families = cluster.family_of.tolist()
        for pod in np.flatnonzero(cluster.node_of >= 0).tolist():
            by_family[families[pod]].append(pod)
        self._alike = [pods for pods in by_family.values() if not cluster.pods[pods[0]].terminating]
        for pods in self._alike:
            ties = self.ties.today(pods[0])
            self._spreads.update(dict.fromkeys(ties.spreads))
            for term in ties.anti_affinity:
                self._repelled_by[term] += pods
            if ties.affinity:
                self._drawn_by[ties.affinity] += pods

    def broken(self, node_of: Placement) -> list[BrokenRule]:
        found = [rule for spread in self._spreads if (rule := self._skew(spread, node_of))]
        found += self._misplaced(node_of)
        for term, pods in self._repelled_by.items():
            found += self._crowded(term, np.array(pods), node_of)
        for terms, pods in self._drawn_by.items():
            found += self._lonely(terms, np.array(pods), node_of)
        return found

    @property
    def today(self) -> dict[Hashable, BrokenRule]:
        if self._today is None:
            self._today = {rule.key: rule for rule in self.broken(self._cluster.node_of)}
        return self._today

    def mended(self, node_of: Placement) -> list[BrokenRule]:
        """Today's broken rules that hold in this placement, or are less broken."""
        now = {rule.key: rule.amount for rule in self.broken(node_of)}
        return [rule for rule in self.today.values() if now.get(rule.key, 0) < rule.amount]

    def regressions(self, node_of: Placement) -> list[BrokenRule]:
        """What a plan may not end with: a rule newly broken or worse, or a pod put where its partners have left."""
        today = self.today
        found = [rule for rule in self.broken(node_of) if rule.key not in today or rule.amount > today[rule.key].amount]
        arrived: dict[tuple[Term, ...], list[int]] = defaultdict(list)
        for pod in np.flatnonzero(node_of != self._cluster.node_of).tolist():
            if terms := self.ties.on_arrival(pod).affinity:
                arrived[terms].append(pod)
        for terms, pods in arrived.items():
            found += self._lonely(terms, np.array(pods), node_of)
        return list({rule.key: rule for rule in found}.values())

    def _domains(self, key: str, nodes: Integers) -> Integers:
        """-1 for no node, and for a node without the key."""
        return np.where(nodes >= 0, self._cluster.node_lookup.domains(key)[nodes], -1)

    def _others_nearby(self, key: str, pods: Pods, others: Pods, node_of: Placement) -> Integers:
        """For each pod, how many of `others` share its domain, itself left out."""
        own, theirs = self._domains(key, node_of[pods]), np.sort(self._domains(key, node_of[others]))
        sharing = np.searchsorted(theirs, own, side="right") - np.searchsorted(theirs, own) - among(pods, others)
        return np.where(own >= 0, sharing, 0)

    def _skew(self, spread: Spread, node_of: Placement) -> BrokenRule | None:
        cluster, eligible = self._cluster, spread.eligible
        counted, domains = spread.counted_pods(cluster), spread.domains(cluster)
        pods = counted[(node_of[counted] >= 0) & eligible[node_of[counted]]]
        if len(pods) <= spread.max_skew or spread.selector is None:
            return None
        present = np.flatnonzero(np.bincount(domains[eligible]))
        counts = np.bincount(domains[node_of[pods]], minlength=present[-1] + 1)
        low = int(counts[present].min()) if len(present) >= spread.min_domains else 0
        # Placing a Pending pod that does not carry the constraint never breaks it.
        for pod in pods[cluster.node_of[pods] < 0].tolist():
            counts[domains[node_of[pod]]] -= spread not in self.ties.today(pod).spreads
        high = int(counts.max())
        if high - low <= spread.max_skew:
            return None
        subject = f"{spread.namespace}/{_as_text(spread.selector)}"
        message = f"has from {low} to {high} pods for each {spread.key}, and maxSkew is {spread.max_skew}"
        return BrokenRule(
            "PodTopologySpread", subject, message, high - low - spread.max_skew, counted, spread, (spread.key,)
        )

    def _misplaced(self, node_of: Placement) -> Iterator[BrokenRule]:
        """A pod that has moved passed these filters on its way in."""
        cluster, lookup = self._cluster, self._cluster.node_lookup
        homes, nodes = cluster.node_of.tolist(), node_of.tolist()
        for pods in self._alike:
            example = cluster.pods[pods[0]]
            spec, profile = example.spec, self._config.profile_for(example)
            for rule, allowed, fault in (
                ("NodeAffinity", lookup.required_by(spec), "does not match its node selector or affinity"),
                ("TaintToleration", lookup.tolerated(spec.tolerations, ("NoExecute",)), "has a NoExecute taint"),
            ):
                for pod in pods if profile and rule in profile.filters else ():
                    if nodes[pod] == homes[pod] and not allowed[nodes[pod]]:
                        message = f"runs on {cluster.nodes[nodes[pod]].name}, which {fault}"
                        yield BrokenRule(rule, cluster.pods[pod].key, message, 1, np.array([pod]), (rule, pod))

    def _crowded(self, term: Term, pods: Pods, node_of: Placement) -> Iterator[BrokenRule]:
        rivals = term.pods(self._cluster)
        for pod in pods[self._others_nearby(term.key, pods, rivals, node_of) > 0].tolist():
            message = f"shares its {term.key} with a pod that its anti-affinity forbids"
            involved = np.append(rivals, pod) if pod not in rivals else rivals
            yield BrokenRule(
                "InterPodAffinity", self._cluster.pods[pod].key, message, 1, involved, (term, pod), (term.key,)
            )

    def _lonely(self, terms: tuple[Term, ...], pods: Pods, node_of: Placement) -> Iterator[BrokenRule]:
        cluster, wanted = self._cluster, partners(self._cluster, terms)
        joined = np.all([self._others_nearby(term.key, pods, wanted, node_of) > 0 for term in terms], axis=0)
        labelled = np.all([self._domains(term.key, node_of[pods]) >= 0 for term in terms], axis=0)
        seen = np.any([self._domains(term.key, node_of[wanted]) >= 0 for term in terms], axis=0)
        # The first pod of a group that wants its own company may run anywhere.
        earlier = wanted[seen & (cluster.node_of[wanted] >= 0)]
        first = labelled & among(pods, wanted) & (among(pods, earlier) == len(earlier))
        keys = tuple(term.key for term in terms)
        for pod in pods[~joined & ~first & (node_of[pods] >= 0)].tolist():
            message = f"shares its {' and '.join(keys)} with no pod that its affinity requires"
            involved = np.append(wanted, pod) if pod not in wanted else wanted
            yield BrokenRule("InterPodAffinity", cluster.pods[pod].key, message, 1, involved, ("affinity", pod), keys)


def _as_text(selector: LabelSelector) -> str:
    """In the syntax of `kubectl -l`."""
    clauses = [f"{key}={value}" for key, value in selector.match_labels.items()]
    for requirement in selector.match_expressions:
        key, operator, values = requirement.key, requirement.operator, ",".join(requirement.values)
        clauses.append({"Exists": key, "DoesNotExist": f"!{key}"}.get(operator, f"{key} {operator.lower()} ({values})"))
    return ",".join(clauses)
