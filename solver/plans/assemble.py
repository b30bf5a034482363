"""From ordered moves to a plan that a person can judge."""

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import AddedNode, Goal, Objective, Plan, Step
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans import impact
from kubeplace.solver.plans.blockers import Worth, rank_blockers
from kubeplace.solver.plans.limits import limits_of
from kubeplace.solver.plans.reasons import StepReasons, pending_pods
from kubeplace.solver.plans.waves import Move, Ordering
from kubeplace.solver.problem.arrays import Mask
from kubeplace.solver.problem.movable import Movability


def assemble(
    cluster: Cluster,
    options: Options,
    movability: Movability,
    ordering: Ordering,
    objectives: list[Objective],
    optimal: bool,
    kept: Mask,
) -> Plan:
    """`kept` holds the nodes that are occupied at the end, never freed, or needed for a `--keep` floor."""
    end = Scheduler(cluster, options.scheduler, node_of=ordering.reached)
    spare = np.array([node.name in options.spare_nodes for node in cluster.nodes], bool)
    consolidates = options.goal is Goal.CONSOLIDATE
    freed = ~kept & ~spare & (consolidates | movability.drained)
    freed_nodes, added_nodes = np.flatnonzero(freed).tolist(), np.flatnonzero(spare & kept).tolist()
    reasons, worth = StepReasons(end, options, movability, ordering.waves, freed), Worth(cluster, options)
    system = cluster.namespaces.get("kube-system")
    plan = Plan(
        status="optimal" if optimal else "feasible",
        goal=options.goal,
        fingerprint=cluster.fingerprint,
        cluster_id=(system and system.metadata.uid) or None,
        limits=limits_of(options),
        objectives=objectives,
        added_nodes=[_added_node(cluster, worth, node) for node in added_nodes],
        waves=[[_step(cluster, movability, move, reasons.of(move)) for move in wave] for wave in ordering.waves],
        freed_nodes=[cluster.nodes[node].name for node in freed_nodes],
        pending=pending_pods(end, movability),
        savings=worth.of(freed_nodes, less=added_nodes) if consolidates or freed_nodes or added_nodes else None,
        outages=impact.outages(cluster, movability.workloads, ordering.waves),
        confined=impact.newly_confined(cluster, movability.workloads, ordering.reached),
        highest_load_before=impact.highest_load(cluster, cluster.node_of),
        highest_load=impact.highest_load(cluster, ordering.reached),
        unmovable=[] if options.goal is Goal.SOLVE else impact.unmovable(cluster, movability),
        blockers=rank_blockers(end, options, movability, kept) if consolidates else [],
    )
    if not plan.waves:
        plan.empty_reason = _why_empty(plan, options, movability)
    return plan


def _step(cluster: Cluster, movability: Movability, move: Move, reason: str) -> Step:
    pod = cluster.pods[move.pod]
    return Step(
        pod=pod.key,
        source=cluster.nodes[move.source].name if move.source >= 0 else None,
        target=cluster.nodes[move.target].name,
        reason=reason,
        uid=pod.metadata.uid or None,
        workload=movability.workloads.name_of(move.pod),
    )


def _added_node(cluster: Cluster, worth: Worth, index: int) -> AddedNode:
    node = cluster.nodes[index]
    return AddedNode(name=node.name, instance_type=node.instance_type, hourly=worth.of([index]).hourly)


def _why_empty(plan: Plan, options: Options, movability: Movability) -> str:
    proved = plan.status == "optimal"
    broken = plan.objective("broken")
    facts = []
    if plan.pending:
        facts.append("no Pending pod can be placed" if proved else "the search placed no Pending pod")
    elif options.goal in (Goal.SOLVE, Goal.FIT):
        facts.append("no pod is Pending")
    if plan.freed_nodes:
        facts.append("the freed nodes are empty already")
    if options.goal is Goal.REPAIR and not (broken and broken.before):
        facts.append("no running pod breaks a hard rule")
    elif options.goal is not Goal.SOLVE and (plan.pending or options.goal is not Goal.FIT):
        if not movability.movable.any():
            facts.append("no running pod may move")
        elif options.max_moves == 0:
            facts.append("--max-moves is 0")
        elif gain := _GAINS.get(options.goal):
            within = "" if options.max_moves is None else f" within --max-moves {options.max_moves}"
            facts.append(f"{'there are' if proved else 'the search found'} no moves{within} that {gain}")
    return "; ".join(facts)


_GAINS = {
    Goal.REPAIR: "mend a broken rule",
    Goal.BALANCE: "mend a broken rule, or raise the score by more than --move-cost",
    Goal.CONSOLIDATE: "free a node and save more than --move-cost charges for them",
}
