"""Runs a plan through the Eviction API's rules and the reference scheduler's filters."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import InputError, examples
from kubeplace.model.plan import Plan, Step
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.audit import Auditor
from kubeplace.solver.plans.evictions import EvictionApi
from kubeplace.solver.plans.limits import LOADED, arrival_requests, capacity, node_requests, options_for
from kubeplace.solver.plans.verdict import Failure, Rule, Verdict
from kubeplace.solver.problem.annotations import keep_reason
from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.eviction_policy import EvictionPolicy
from kubeplace.solver.problem.movable import floors, max_wave_evictions, wave_limits

__all__ = ["Failure", "Rule", "Verdict", "end_placement", "replay"]


def replay(cluster: Cluster, plan: Plan, options: Options) -> Verdict:
    """The cluster must hold the plan's added nodes. The plan's own limits apply where `options` sets none."""
    run = _Replay(cluster, plan, options_for(plan, options))
    failure = next(run.failures(), None)
    return Verdict(failure, [] if failure else list(run.breaches()), run.scheduler.node_of.copy())


def end_placement(cluster: Cluster, plan: Plan) -> Placement:
    """Where the steps leave each pod, whether or not they are valid."""
    node_of = cluster.node_of.copy()
    for step in plan.steps:
        if unknown := _unknown(cluster, step):
            raise InputError(f"the plan does not belong to this input: {unknown}")
        node_of[cluster.pod_index[step.pod]] = -1 if step.target is None else cluster.node_index[step.target]
    return node_of


def _unknown(cluster: Cluster, step: Step) -> str | None:
    if step.pod not in cluster.pod_index:
        return f"there is no pod {step.pod}"
    missing = [node for node in (step.source, step.target) if node is not None and node not in cluster.node_index]
    return f"there is no node {missing[0]}" if missing else None


class _Replay:
    """Its generators are only good up to their first failure."""

    def __init__(self, cluster: Cluster, plan: Plan, options: Options) -> None:
        self.cluster, self.plan, self.options = cluster, plan, options
        self.scheduler = Scheduler(cluster, options.scheduler)
        self.policy = EvictionPolicy(cluster, options)
        self.api = EvictionApi(cluster, self.policy.budgets)

    def failures(self) -> Iterator[Failure]:
        for wave, steps in enumerate(self.plan.waves, 1):
            for phase in (self._evict, self._place, self._find_lost):
                for number, step in enumerate(steps, 1):
                    if found := phase(step):
                        yield Failure(*found, wave, number, step.pod)
            self.api.finish_wave([self.cluster.pod_index[step.pod] for step in steps])
        if self.plan.moves:
            for broken in Auditor(self.cluster, self.options.scheduler).regressions(self.scheduler.node_of):
                yield Failure(Rule.END_STATE, f"{broken.rule}: {broken.subject} {broken.message}")
        yield from self._false_freed_nodes()

    def _where(self, pod: int) -> str | None:
        node = self.scheduler.node_of.item(pod)
        return None if node < 0 else self.cluster.nodes[node].name

    def _evict(self, step: Step) -> tuple[Rule, str] | None:
        if unknown := _unknown(self.cluster, step):
            return Rule.STEP, unknown
        if step.source is None:
            return (Rule.STEP, "it has neither a from nor a to") if step.target is None else None
        pod = self.cluster.pod_index[step.pod]
        if (node := self._where(pod)) != step.source:
            return Rule.STEP, f"it is on {node or 'no node'}, not on {step.source}"
        if reason := self.policy.prohibition(pod):
            return Rule.UNMOVABLE, f"it {reason.text}"
        if refusal := self.api.evict(pod):
            return Rule.BUDGET, refusal
        self.scheduler.evict(pod)
        return None

    def _place(self, step: Step) -> tuple[Rule, str] | None:
        if step.target is None:
            return None
        pod, node = self.cluster.pod_index[step.pod], self.cluster.node_index[step.target]
        if (current := self._where(pod)) is not None:
            return Rule.STEP, f"it is on {current} already"
        if self.cluster.pods[pod].terminating:
            return Rule.STEP, "it is terminating"
        if step.source is not None and not self.cluster.nodes[node].ready:
            return Rule.STEP, f"{step.target} is not Ready, so it would not run there"
        if reason := self.scheduler.not_created(pod):
            return Rule.STEP, reason
        if rejection := self.scheduler.filter(pod, node):
            return Rule.FILTER, f"{rejection.plugin} refuses {step.target}: {rejection.message}"
        self.scheduler.place(pod, node)
        return None

    def _find_lost(self, step: Step) -> tuple[Rule, str] | None:
        if step.target is None and self._where(self.cluster.pod_index[step.pod]) is None:
            return Rule.STEP, "it is evicted, and not placed in the same wave"
        return None

    def _tenants(self) -> dict[int, int]:
        """For each node that is not empty, a pod that keeps it."""
        pods = np.flatnonzero((self.scheduler.node_of >= 0) & ~self.policy.daemon)
        return dict(zip(self.scheduler.node_of[pods].tolist(), pods.tolist(), strict=True))

    def _false_freed_nodes(self) -> Iterator[Failure]:
        tenants = self._tenants()
        for name in self.plan.freed_nodes:
            node = self.cluster.node_index.get(name)
            if node is None:
                yield Failure(Rule.FREED_NODE, f"there is no node {name}")
            elif node in tenants:
                yield Failure(Rule.FREED_NODE, f"{name} still runs {self.cluster.pods[tenants[node]].key}")
            elif reason := keep_reason(self.cluster.nodes[node]):
                yield Failure(Rule.FREED_NODE, f"{name} is kept by {reason}")

    def breaches(self) -> Iterator[Failure]:
        if self.plan.moves:
            yield from self._policy_breaches()
        for message in self._overstepped_limits():
            yield Failure(Rule.LIMIT, message)
        pods = self.cluster.pods
        left = {pods[pod].key for pod in np.flatnonzero(self.scheduler.node_of < 0).tolist()}
        listed = {item.pod for item in self.plan.pending}
        for keys, fault in ((left - listed, "leaves out"), (listed - left, "wrongly lists")):
            if keys:
                yield Failure(Rule.PENDING_LIST, f"the list of Pending pods {fault} {examples(sorted(keys))}")

    def _policy_breaches(self) -> Iterator[Failure]:
        index = self.cluster.pod_index
        evicted = np.zeros(len(index), bool)
        evicted[[index[step.pod] for step in self.plan.steps if step.source is not None]] = True
        limits_of: dict[int, list[tuple[str, int]]] = {}
        for limit in wave_limits(self.cluster, self.policy, evicted):
            # Budgets have had their exact check.
            for pod in () if limit.is_budget else limit.pods.tolist():
                limits_of.setdefault(pod, []).append((limit.name, limit.most))
        overall = ("the cluster", max_wave_evictions(self.options, self.policy.workloads))
        for wave, steps in enumerate(self.plan.waves, 1):
            lost: Counter[tuple[str, int]] = Counter()
            for number, step in enumerate(steps, 1):
                if step.source is None:
                    continue
                lost.update([overall, *limits_of.get(index[step.pod], ())])
                if reason := self.policy.objection(index[step.pod]):
                    hint = f" (--allow {reason.allow})" if reason.allow else ""
                    yield Failure(Rule.POLICY, f"it {reason.text}{hint}", wave, number, step.pod)
            for (name, most), count in lost.items():
                if count > most:
                    yield Failure(Rule.POLICY, f"{name} loses {count} pods at once, and the limit is {most}", wave)

    def _overstepped_limits(self) -> Iterator[str]:
        cluster, options, node_of = self.cluster, self.options, self.scheduler.node_of
        if options.max_moves is not None and self.plan.moves > options.max_moves:
            yield f"it has {self.plan.moves} moves, and --max-moves is {options.max_moves}"
        tenants = self._tenants()
        for node in np.flatnonzero(self.policy.drained).tolist():
            if node in tenants:
                yield f"{cluster.nodes[node].name} is to be drained, and still runs {cluster.pods[tenants[node]].key}"
        freed = [cluster.node_index[name] for name in set(self.plan.freed_nodes)]
        for (selector, _), (nodes, least) in zip(options.keep, floors(cluster, options), strict=True):
            if (kept := int(nodes.sum() - nodes[freed].sum())) < least:
                yield f"it keeps {kept} of the nodes {selector}, and --keep asks for {least}"
        if options.max_load < 100:
            over = (node_requests(cluster, node_of) > capacity(cluster, options.max_load))[:, LOADED]
            arrivals = np.flatnonzero(node_of != cluster.node_of).tolist()
            full = {
                node_of[pod] for pod in arrivals if arrival_requests(cluster, pod)[LOADED][over[node_of[pod]]].any()
            }
            for node in sorted(full):
                yield f"{cluster.nodes[node].name} receives pods and ends above --max-load {options.max_load:g}"
