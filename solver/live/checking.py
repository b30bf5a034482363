"""Reads the cluster, and replays what is left of the plan on it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Plan, Step
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.live import marks
from kubeplace.solver.live.client import Client
from kubeplace.solver.live.errors import Stopped
from kubeplace.solver.live.journal import Journal, Method, Wave
from kubeplace.solver.live.rehearsal import retargeted
from kubeplace.solver.live.snapshot import FORBIDDEN, take_snapshot
from kubeplace.solver.options import Options
from kubeplace.solver.plans.replay import Failure, Rule, Verdict, replay
from kubeplace.solver.problem.annotations import is_daemon
from kubeplace.solver.problem.eviction_policy import SCALING_DOWN, UNREADY, UNREADY_SET

_PASSING_REASONS = (SCALING_DOWN, UNREADY, UNREADY_SET)


@dataclass(frozen=True)
class Reading:
    marked: Cluster
    cluster: Cluster
    """Without this run's marks."""
    pods_version: str

    @property
    def gated(self) -> set[str]:
        return {pod.key for pod in self.marked.pods if marks.is_gated(pod)}


@dataclass(frozen=True)
class Outlook:
    waves: list[Wave]
    """Those with a step left."""
    failure: str = ""
    may_pass: bool = False
    """The failure is of a kind that a cluster gets over by itself."""
    large_waves: Sequence[Failure] = ()
    """Where a workload with no budget loses more pods at once than a plan normally takes."""

    @property
    def steps(self) -> list[Step]:
        return [step for wave in self.waves for step in wave.values()]


def read_cluster(client: Client, plan_id: str) -> Reading:
    snapshot = take_snapshot(client)
    if forbidden := [kind for kind, cause in snapshot.unread_kinds.items() if cause == FORBIDDEN]:
        raise Stopped(f"no step can be checked without the right to list {', '.join(forbidden)}")
    marked = cluster_from_objects(snapshot.objects)
    return Reading(marked, marks.without_marks(marked, plan_id), snapshot.pods_version)


def look_ahead(cluster: Cluster, plan: Plan, options: Options, journal: Journal) -> Outlook:
    waves = journal.remaining(plan, cluster)
    if not any(waves):
        return Outlook([])
    begun = bool(journal.first or journal.done)
    to_check = waves
    if journal.method is Method.SCHEDULER and sum(map(len, waves)) < len(plan.steps):
        to_check = retargeted(cluster, options, waves, plan.freed_nodes)
    verdict = _replay(cluster, plan, options, to_check, plan.freed_nodes)
    breaches = [breach for breach in verdict.breaches if breach.rule is Rule.POLICY]
    failure = verdict.failure or next((breach for breach in breaches if breach.pod), None)
    # Rules may end no worse than they were when the run began. Half way, they may well be better than that.
    if failure is None or (begun and failure.rule is Rule.END_STATE):
        return Outlook(list(filter(None, waves)), large_waves=breaches)
    place = f"wave {failure.wave}, {failure.pod}" if failure.pod else "at the end"
    may_pass = _may_pass(cluster, plan, to_check, failure)
    return Outlook(list(filter(None, waves)), f"{place}: {failure.message}", may_pass)


def can_go_on(cluster: Cluster, plan: Plan, options: Options, wave: Wave) -> bool:
    """For a wave that is under way. Later ones cannot be judged until its pods are Ready."""
    failure = _replay(cluster, plan, options, [wave], []).failure
    return failure is None or failure.rule is Rule.END_STATE


def occupied(cluster: Cluster, nodes: Collection[str]) -> list[str]:
    used = {pod.spec.node_name for pod in cluster.pods if not (is_daemon(pod) or pod.terminating)}
    return sorted(used.intersection(nodes))


def _replay(cluster: Cluster, plan: Plan, options: Options, waves: list[Wave], freed: list[str]) -> Verdict:
    # These limits were the planner's business, and drift as nodes and pods come and go.
    limits = plan.limits.model_copy(update={"drain": [], "keep": [], "max_wave_evictions": len(plan.steps)})
    rest = {
        "waves": [list(wave.values()) for wave in waves],
        "freed_nodes": [node for node in freed if node in cluster.node_index],
        "limits": limits,
    }
    return replay(cluster, plan.model_copy(update=rest), options)


def _may_pass(cluster: Cluster, plan: Plan, waves: list[Wave], failure: Failure) -> bool:
    emptying = {pod.spec.node_name for pod in cluster.pods if pod.terminating}
    if failure.rule is Rule.FREED_NODE:
        return not emptying.isdisjoint(plan.freed_nodes)
    if failure.rule is Rule.FILTER and failure.wave and failure.step:
        return list(waves[failure.wave - 1].values())[failure.step - 1].target in emptying
    return failure.rule is Rule.BUDGET or any(reason.text in failure.message for reason in _PASSING_REASONS)
