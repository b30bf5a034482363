"""Makes room for a pod that fits nowhere by deleting pods of lower priority from one node."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kubeplace.model.budgets import Budgets
from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask
from kubeplace.model.objects import PodDisruptionBudget
from kubeplace.model.requests import PODS
from kubeplace.solver.greedy.evaluation import Evaluation, unavailable_message
from kubeplace.solver.greedy.framework import Integers, Rejection
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.plugins.inter_pod_affinity import SYMMETRY, incoming_term
from kubeplace.solver.greedy.plugins.pod_topology_spread import spreads
from kubeplace.solver.greedy.profile import DEFAULT_FILTERS, Profile
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.selector_index import SelectorIndex
from kubeplace.solver.greedy.state import Residents

FIT, SPREAD, AFFINITY = "NodeResourcesFit", "PodTopologySpread", "InterPodAffinity"
_EASED_BY_REMOVAL = frozenset(DEFAULT_FILTERS) - {AFFINITY, SPREAD}
"""These cannot start to fail when pods leave."""
_BLIND_TO_UNWATCHED = ("VolumeBinding", "VolumeZone", SPREAD, AFFINITY)
"""These read only the pods that the pod's own rules select, the anti-affinity of other pods aside."""
_NOW = "~"
"""Sorts after every timestamp."""


class Candidate(NamedTuple):
    node: int
    victims: tuple[int, ...]
    violations: int
    """How many of the victims overdraw a disruption budget. Budgets steer the choice and never forbid it."""


@per_cluster
def _budgets(cluster: Cluster) -> SelectorIndex[PodDisruptionBudget]:
    """Here an empty selector matches nothing, unlike in the Eviction API."""
    index = SelectorIndex[PodDisruptionBudget]()
    for budget in cluster.budgets.values():
        if budget.spec.selector is not None and not budget.spec.selector.empty:
            index.add(budget.spec.selector, [budget.namespace], budget)
    return index


@per_cluster
def _worked_out(cluster: Cluster) -> dict[str, int]:
    """The disruptions allowed, for budgets that have no status to read."""
    return {budget.key: budget.allowed for budget in Budgets(cluster).all}


@per_cluster
def _priorities(cluster: Cluster) -> Integers:
    return np.array([pod.spec.priority for pod in cluster.pods], dtype=np.int64)


def _follows_only(profile: Profile, name: str, filters: frozenset[str]) -> bool:
    return name in profile.filters and filters.issuperset(profile.filters[: profile.filters.index(name)])


class DefaultPreemption:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._cluster = scheduler.cluster
        self._priorities = _priorities(scheduler.cluster)
        self._lowest = int(self._priorities.min(initial=2**31))
        self._held: dict[tuple[int, int], Integers] = {}
        self._deleted: set[int] = set()
        self._spent: Counter[str] = Counter()
        """For each budget, the disruptions that earlier victims have used."""

    def search(self, pod: int, profile: Profile, evaluation: Evaluation) -> list[Candidate] | str:
        """The equally good best candidates, or kube-scheduler's words for why there is none."""
        if refusal := self.ineligible(pod, evaluation):
            return refusal
        nodes, resolvable = len(self._cluster.nodes), evaluation.resolvable
        count = int(np.count_nonzero(resolvable))
        wanted = max(count * profile.min_candidate_nodes_percentage // 100, profile.min_candidate_nodes_absolute)
        reasons = Counter({"Preemption is not helpful for scheduling": nodes - count})
        candidates: list[Candidate] = []
        clean = False
        for node in self._worth_trying(pod, profile, evaluation, reasons):
            outcome = self.victims_on(pod, node)
            if isinstance(outcome, Rejection):
                reasons.update(outcome.reasons)
            elif outcome.victims:
                candidates.append(outcome)
                clean = clean or not outcome.violations
                if clean and len(candidates) >= wanted:
                    break
        return self._best(candidates) if candidates else unavailable_message(nodes, reasons)

    def ineligible(self, pod: int, evaluation: Evaluation) -> str | None:
        scheduler, spec = self._scheduler, self._scheduler.pod(pod).spec
        if spec.preemption_policy == "Never":
            return "not eligible due to preemptionPolicy=Never."
        node = scheduler.nominated.get(pod)
        if node is not None and evaluation.resolvable[node]:
            for other in map(scheduler.pod, self._lower_pods(pod, node)):
                target = other.status.condition("DisruptionTarget") if other.terminating else None
                if target is not None and (target.status, target.reason) == ("True", "PreemptionByScheduler"):
                    return "not eligible due to a terminating pod on the nominated node."
        return None

    def _worth_trying(self, pod: int, profile: Profile, evaluation: Evaluation, reasons: Counter[str]) -> Iterator[int]:
        """In random order. The reasons of the nodes that are ruled out in bulk are added to `reasons`."""
        scheduler, resolvable = self._scheduler, evaluation.resolvable
        freed = self._held_by_lower(self._priorities.item(pod))
        has_lower = freed[PODS] > 0
        reasons["No preemption victims found for incoming pod"] = int(np.count_nonzero(resolvable & ~has_lower))
        tried = resolvable & has_lower
        doubtful = tried & (
            evaluation.rejected_by(FIT) | evaluation.rejected_by(SPREAD) | evaluation.rejected_by(AFFINITY)
        )
        doubtful[list(scheduler.nominated.values())] = False
        if doubtful.any():
            tried &= ~self._still_refused(pod, profile, freed, doubtful, reasons)
        nodes: list[int] = np.flatnonzero(tried).tolist()
        while nodes:
            pick = scheduler.random.randrange(len(nodes))
            nodes[pick], nodes[-1] = nodes[-1], nodes[pick]
            yield nodes.pop()

    def _held_by_lower(self, priority: int) -> Integers:
        """Resources by nodes. It is kept, because pods tend to fail in runs during which nothing changes."""
        state, moment = self._scheduler.state, (priority, self._scheduler.changes)
        if moment not in self._held:
            held = np.zeros_like(state.requested)
            if priority > self._lowest:
                lower = np.flatnonzero((self._priorities < priority) & (state.node_of >= 0))
                nodes, loads = state.node_of[lower], state.loads[lower, 0]
                for column, row in enumerate(held):
                    np.add.at(row, nodes, loads[:, column])
            self._held = {moment: held}
        return self._held[moment]

    def _still_refused(self, pod: int, profile: Profile, freed: Integers, among: Mask, reasons: Counter[str]) -> Mask:
        """Nodes that fail even without all their lower pods. It spares a trial on each."""
        state = self._scheduler.state
        state.requested -= freed
        emptied = Evaluation(self._scheduler.prepared(pod), len(among), {})
        state.requested += freed
        refused = np.zeros_like(among)
        if _follows_only(profile, FIT, _EASED_BY_REMOVAL):
            refused |= among & emptied.rejected_by(FIT)
        unwatched = among & ~self._holds_watched_victim(pod, profile)
        for plugin in _BLIND_TO_UNWATCHED:
            if _follows_only(profile, plugin, _EASED_BY_REMOVAL | {AFFINITY, SPREAD}):
                refused |= unwatched & emptied.rejected_by(plugin, but=SYMMETRY)
        reasons.update(emptied.reason_counts(refused))
        return refused

    def _holds_watched_victim(self, pod: int, profile: Profile) -> Mask:
        """The nodes with a lower pod that the pod's own spread constraints or required terms select."""
        cluster, current, version = self._cluster, self._scheduler.pod(pod), self._scheduler.state.version
        terms = current.spec.affinity.pod_affinity.required + current.spec.affinity.pod_anti_affinity.required
        watched = [incoming_term(cluster, version, current, term).pods(cluster) for term in terms]
        for spread in spreads(cluster, profile, current, hard=True):
            watched.append(cluster.pod_lookup.matching(spread.selector, spread.namespace))
        holds = np.zeros(len(cluster.nodes) + 1, dtype=np.bool_)
        for pods in watched:
            holds[self._scheduler.node_of[pods[self._priorities[pods] < self._priorities[pod]]]] = True
        return holds[:-1]

    def _lower_pods(self, pod: int, node: int) -> list[int]:
        residents, priority = self._scheduler.state.tracker(Residents).on[node], self._priorities.item(pod)
        return [other for other in residents if self._priorities.item(other) < priority]

    def _started(self, pod: int) -> str:
        moved = pod in self._deleted or self._cluster.node_of.item(pod) not in (-1, self._scheduler.node_of.item(pod))
        return _NOW if moved else self._scheduler.pod(pod).status.start_time or _NOW

    def _budgets_of(self, pod: int) -> list[PodDisruptionBudget]:
        current = self._scheduler.pod(pod)
        labels = current.metadata.labels
        budgets = _budgets(self._cluster).matching(current.namespace, labels) if labels else []
        return [budget for budget in budgets if not budget.status or current.name not in budget.status.disrupted_pods]

    def _violating(self, pods: list[int]) -> set[int]:
        left: dict[str, int] = {}
        violating = set()
        for pod in pods if self._cluster.budgets else ():
            for budget in self._budgets_of(pod):
                allowed = budget.status.disruptions_allowed if budget.status else _worked_out(self._cluster)[budget.key]
                left[budget.key] = left.get(budget.key, allowed - self._spent[budget.key]) - 1
                if left[budget.key] < 0:
                    violating.add(pod)
        return violating

    def victims_on(self, pod: int, node: int) -> Candidate | Rejection:
        """Takes all lower pods off, then puts back each that the pod can bear, the most important first."""
        scheduler, state = self._scheduler, self._scheduler.state
        lower = self._lower_pods(pod, node)
        lower.sort(key=lambda other: (-self._priorities.item(other), self._started(other), other))
        for other in lower:
            state.try_discarding(other)
        rejection = scheduler.filter(pod, node)
        violating = self._violating(lower) if rejection is None else set()
        victims = []
        for other in sorted(lower, key=lambda other: other not in violating):
            state.try_adding(other, node)
            if rejection is None and scheduler.filter(pod, node) is not None:
                state.try_discarding(other)
                victims.append(other)
        for other in victims:
            state.try_adding(other, node)
        return rejection or Candidate(node, tuple(victims), len(violating.intersection(victims)))

    def _best(self, candidates: list[Candidate]) -> list[Candidate]:
        def harm(candidate: Candidate) -> tuple[int, int, int, int]:
            priorities = [self._priorities.item(victim) for victim in candidate.victims]
            return candidate.violations, max(priorities), sum(priorities) + 2**31 * len(priorities), len(priorities)

        least = min(map(harm, candidates))
        candidates = [candidate for candidate in candidates if harm(candidate) == least]
        starts = [min(self._started(v) for v in c.victims if self._priorities[v] == least[1]) for c in candidates]
        latest = max(starts)
        return [candidate for candidate, start in zip(candidates, starts, strict=True) if start == latest]

    def preempt(self, pod: int, candidate: Candidate) -> None:
        """Deletes the victims, and nominates the pod in place of any of lower priority."""
        scheduler = self._scheduler
        for victim in candidate.victims:
            self._spent.update(budget.key for budget in self._budgets_of(victim))
            self._deleted.add(victim)
            scheduler.evict(victim)
        for other in scheduler.nominees(candidate.node):
            if self._priorities[other] < self._priorities[pod]:
                scheduler.nominate(other, None)
        scheduler.nominate(pod, candidate.node)
