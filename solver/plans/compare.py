"""The solver's plan beside what greedy methods make of the same input."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Goal, Plan, PlanPart
from kubeplace.model.prices import node_prices
from kubeplace.model.requests import CPU, PODS
from kubeplace.solver.greedy.config import Strategy
from kubeplace.solver.options import Options
from kubeplace.solver.plans.audit import audit
from kubeplace.solver.plans.baselines import Baseline, autoscaler_drain, evict_and_reschedule, greedy_schedule
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.plans.fit_verdict import FitVerdict, fit_verdict
from kubeplace.solver.plans.impact import highest_load
from kubeplace.solver.plans.limits import node_requests
from kubeplace.solver.plans.regret import measure_regret
from kubeplace.solver.plans.replay import end_placement
from kubeplace.solver.problem.arrays import Integers, Mask
from kubeplace.solver.problem.movable import movability

SOLVER = "kubeplace"
REGRET_SAMPLE = 2000
REQUEST_SAMPLE = 500
BASELINE_SECONDS = 60.0
"""For all baselines together, without a time limit."""

Method = Callable[[Callable[[], bool]], Baseline]


class Outcome(PlanPart):
    method: str
    pending: int
    placed_by_priority: dict[int, int]
    """Pods that were Pending and end on a node."""
    moves: int
    victims: int
    nodes_used: int
    nodes_freed: int
    cost: float | None
    """Under `consolidate`, the price of the nodes kept."""
    broken: int
    stranded: dict[str, float]
    """Free resources on nodes in use, times the share of demand that would not fit there. Cores, GiB or units."""
    score_by_plugin: dict[str, float]
    mean_regret: float | None
    highest_load: float
    seconds: float | None
    finished: bool


class Difference(PlanPart):
    """A pod that one method gives a node and another does not."""

    pod: str
    nodes: dict[str, str | None]


class Comparison(PlanPart):
    goal: Goal
    outcomes: list[Outcome]
    """The solver's comes last."""
    differences: list[Difference]
    verdict: FitVerdict | None = None
    plan: Plan


def compare(cluster: Cluster, options: Options, planner: Callable[[Options], Plan], deadline: Deadline) -> Comparison:
    """The baselines go first, and get half of the time at most."""
    bench = _Bench(cluster, options)
    bench.run_baselines(deadline.share(1 / 2) if options.time_limit else Deadline.of(options, None, BASELINE_SECONDS))
    began = time.monotonic()
    reserve = min(
        2 * bench.seconds_to_measure + (0.15 * deadline.left if options.goal is Goal.FIT else 0), deadline.left / 2
    )
    plan = planner(Deadline(deadline.at - reserve).limit(options) if options.time_limit else options)
    comparison = bench.finish(plan, time.monotonic() - began, deadline)
    if options.goal is Goal.FIT:
        comparison.verdict = fit_verdict(cluster, options, plan, deadline)
    return comparison


def compare_plan(cluster: Cluster, options: Options, plan: Plan, deadline: Deadline | None = None) -> Comparison:
    """For a plan that exists already. `options` must be those that it was made under."""
    deadline = deadline or Deadline.of(options, None, BASELINE_SECONDS)
    bench = _Bench(cluster, options)
    bench.run_baselines(deadline.share(2 / 3))
    return bench.finish(plan, None, deadline)


class _Bench:
    def __init__(self, cluster: Cluster, options: Options) -> None:
        self._cluster, self._options = cluster, options
        rules = movability(cluster, options)
        self._daemon = rules.daemon
        free = np.flatnonzero(rules.movable | rules.queued)
        self._sample = np.random.default_rng(options.seed).permutation(free)[:REGRET_SAMPLE]
        self._results: list[tuple[Outcome, Baseline]] = []
        self.seconds_to_measure = 0.0

    def _methods(self) -> dict[str, Method]:
        cluster, options = self._cluster, self._options
        if options.goal is Goal.CONSOLIDATE:
            return {"autoscaler drain": partial(autoscaler_drain, cluster, options)}
        if options.goal is not Goal.SOLVE:
            return {"evict and reschedule": partial(evict_and_reschedule, cluster, options)}
        own = options.scheduler.profiles[0].strategy
        return {
            f"greedy {strategy}": partial(
                greedy_schedule, cluster, replace(options, scheduler=options.scheduler.with_strategy(strategy))
            )
            for strategy in dict.fromkeys((Strategy.LEAST_ALLOCATED, Strategy.MOST_ALLOCATED, own))
        }

    def run_baselines(self, deadline: Deadline) -> None:
        methods = self._methods()
        for index, (name, method) in enumerate(methods.items()):
            due, began = deadline.share(1 / (len(methods) - index)), time.monotonic()
            baseline = method(due.share(0.8).passed)
            self._record(name, baseline, time.monotonic() - began, due)

    def finish(self, plan: Plan, seconds: float | None, deadline: Deadline) -> Comparison:
        cluster = self._cluster
        freed = np.zeros(len(cluster.nodes), bool)
        freed[[cluster.node_index[name] for name in plan.freed_nodes]] = True
        self._record(SOLVER, Baseline(end_placement(cluster, plan), plan.moves, 0, freed, True), seconds, deadline)
        placed = np.array([result.node_of >= 0 for _, result in self._results])
        names = [*(node.name for node in cluster.nodes), None]
        differences = [
            Difference(
                pod=cluster.pods[pod].key,
                nodes={outcome.method: names[result.node_of[pod]] for outcome, result in self._results},
            )
            for pod in np.flatnonzero(placed.any(axis=0) & ~placed.all(axis=0))
        ]
        outcomes = [outcome for outcome, _ in self._results]
        return Comparison(goal=self._options.goal, outcomes=outcomes, differences=differences, plan=plan)

    def _record(self, method: str, result: Baseline, seconds: float | None, deadline: Deadline) -> None:
        cluster, options, node_of, began = self._cluster, self._options, result.node_of, time.monotonic()
        load = node_requests(cluster, node_of)
        used = np.zeros(len(cluster.nodes), bool)
        used[node_of[(node_of >= 0) & ~self._daemon]] = True
        placed = Counter(
            cluster.pods[pod].spec.priority for pod in np.flatnonzero((cluster.node_of < 0) & (node_of >= 0))
        )
        priorities = {cluster.pods[pod].spec.priority for pod in np.flatnonzero(cluster.node_of < 0)}
        broken = sum(rule.amount for rule in audit(cluster, options.scheduler, node_of))
        regret = measure_regret(cluster, options.scheduler, node_of, self._sample, deadline.passed)
        fullest = highest_load(cluster, node_of)
        consolidates = options.goal is Goal.CONSOLIDATE
        outcome = Outcome(
            method=method,
            pending=int(np.count_nonzero(node_of < 0)),
            placed_by_priority={priority: placed[priority] for priority in sorted(priorities, reverse=True)},
            moves=result.moves,
            victims=result.victims,
            nodes_used=int(used.sum()),
            nodes_freed=int(result.freed.sum()),
            cost=round(node_prices(cluster, options.prices)[~result.freed].sum(), 6) if consolidates else None,
            broken=broken,
            stranded=self._stranded(load, used),
            score_by_plugin={plugin: round(score, 2) for plugin, score in regret.score_by_plugin.items()},
            mean_regret=round(regret.mean, 2) if len(regret.pods) else None,
            highest_load=fullest.percent if fullest else 0,
            seconds=None if seconds is None else round(seconds, 2),
            finished=result.finished,
        )
        self._results.append((outcome, result))
        self.seconds_to_measure = time.monotonic() - began

    def _stranded(self, load: Integers, used: Mask) -> dict[str, float]:
        """The expected free amount that the next pod cannot use, if it is like the cluster's pods."""
        free = (self._cluster.allocatable - load).clip(0)[used]
        requests, pods = self._typical_requests
        out_of_reach = np.array([free[(free < request).any(axis=1)].sum(axis=0) for request in requests], float)
        demand, stranded = requests * pods[:, None].astype(float), {}
        for column, name in enumerate(self._cluster.resources):
            if column != PODS and demand[:, column].any():
                unit = 1000 if column == CPU else 2**30 if is_in_bytes(name) else 1
                stranded[name] = round(np.average(out_of_reach[:, column], weights=demand[:, column]) / unit, 1)
        return stranded

    @cached_property
    def _typical_requests(self) -> tuple[Integers, Integers]:
        """Distinct requests, and the number of pods with each."""
        requests = self._cluster.requested[~self._daemon]
        distinct, pods = np.unique(requests, axis=0, return_counts=True)
        stride = 1 + len(distinct) // REQUEST_SAMPLE
        return distinct[::stride], pods[::stride]


def is_in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
