"""What should I buy? Offers the planner nodes that do not exist yet, and keeps those that its plan uses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import KubeObject
from kubeplace.model.plan import Goal, Plan
from kubeplace.solver.greedy.plugins.pod_topology_spread import spreads
from kubeplace.solver.options import Options
from kubeplace.solver.plans.assemble import assemble
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.plans.planner import CannotDrain
from kubeplace.solver.plans.replay import end_placement, replay
from kubeplace.solver.plans.spare import manifests, with_spare
from kubeplace.solver.plans.steering import needs_steering
from kubeplace.solver.plans.waves import Move, Ordering
from kubeplace.solver.problem.movable import max_wave_evictions, movability
from kubeplace.solver.problem.workloads import find_workloads

SHARE_OF_SEARCH = 0.85
"""The rest is for fitting the plan to the nodes that it uses."""

Planner = Callable[[Cluster, Options], Plan]


def plan_with_spares(
    cluster: Cluster, options: Options, offer: list[KubeObject], deadline: Deadline, planner: Planner
) -> Plan:
    if not _adds_spread_domains(cluster, with_spare(cluster, offer), options):
        return _plan_and_trim(cluster, options, offer, deadline, planner)

    # To the planner even an unused node is an empty spread domain. That may force a purchase, and voids its proofs.
    try:
        plain = planner(cluster, deadline.share(0.4).limit(options))
    except CannotDrain:
        return _unproved(_plan_and_trim(cluster, options, offer, deadline, planner))
    try:
        bought = _plan_and_trim(cluster, options, offer, deadline, planner)
    except CannotDrain:
        return _unproved(plain)
    return _unproved(min(plain, bought, key=lambda plan: _standing(cluster, plan)))


def _plan_and_trim(
    cluster: Cluster, options: Options, offer: list[KubeObject], deadline: Deadline, planner: Planner
) -> Plan:
    names = frozenset(item.name for item in offer)
    # The default would count the DaemonSet pods of nodes that are not bought.
    per_wave = max_wave_evictions(options, find_workloads(cluster))
    limited = deadline.share(SHARE_OF_SEARCH).limit(replace(options, spare_nodes=names, max_wave_evictions=per_wave))
    plan = planner(with_spare(cluster, offer), limited)
    # A pod may wait on a node that ends empty.
    used = names & ({added.name for added in plan.added_nodes} | {step.target for step in plan.steps})
    bought = [item for item in offer if item.name in used]
    exact = with_spare(cluster, bought)
    if used != names and not replay(exact, plan, options).valid:
        # It leaned on a node that it does not buy, perhaps on a DaemonSet pod there. The offer shrinks each time.
        return _unproved(_plan_and_trim(cluster, options, bought, deadline, planner))
    result = _reassembled(exact, replace(options, spare_nodes=used), plan)
    result.fingerprint = cluster.fingerprint
    for added in result.added_nodes:
        added.objects = manifests(exact, added.name)
    # The price of a node that is only passed through is in no tier.
    return result if len(used) == len(plan.added_nodes) else _unproved(result)


def _reassembled(cluster: Cluster, options: Options, plan: Plan) -> Plan:
    """The same steps, described for a cluster without the unused nodes."""
    nodes = cluster.node_index
    waves = [
        [Move(cluster.pod_index[s.pod], nodes.get(s.source or "", -1), nodes[s.target or ""]) for s in wave]
        for wave in plan.waves
    ]
    ordering = Ordering(waves, end_placement(cluster, plan), [], False)
    kept = np.ones(len(nodes), bool)
    kept[[nodes[name] for name in plan.freed_nodes]] = False
    optimal = plan.status == "optimal"
    result = assemble(cluster, options, movability(cluster, options), ordering, plan.objectives, optimal, kept)
    result.needs_steering = None if plan.needs_steering is None else needs_steering(cluster, result, options)
    return result


def _adds_spread_domains(cluster: Cluster, offered: Cluster, options: Options) -> bool:
    keys = {
        spread.key
        for index in np.unique(cluster.shape_of, return_index=True)[1].tolist()
        for pod in (cluster.pods[index], cluster.replacement(index))
        if (profile := options.scheduler.profile_for(pod))
        for spread in spreads(cluster, profile, pod, hard=True)
    }
    return any(len(offered.node_lookup.domain_names(key)) > len(cluster.node_lookup.domain_names(key)) for key in keys)


def _standing(cluster: Cluster, plan: Plan) -> tuple[list[int], float]:
    """Lower is better: the priorities of the pods left, then under `consolidate` the price."""
    left = sorted((cluster.pods[cluster.pod_index[each.pod]].spec.priority for each in plan.pending), reverse=True)
    price = (plan.objective("chargedCost") or plan.objective("cost")) if plan.goal is Goal.CONSOLIDATE else None
    return left, (price and price.after) or 0


def _unproved(plan: Plan) -> Plan:
    objectives = [objective.model_copy(update={"bound": None}) for objective in plan.objectives]
    return plan.model_copy(update={"status": "feasible", "objectives": objectives})
