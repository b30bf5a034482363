"""The limits that a plan is made under, and the load that they bound."""

from dataclasses import replace

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Floor, Goal, Limits, Plan
from kubeplace.model.requests import CPU, MEMORY
from kubeplace.solver.options import Options
from kubeplace.solver.problem.arrays import Integers, Placement, sum_rows

LOADED = [CPU, MEMORY]
"""The resources that make up a node's load."""


def limits_of(options: Options) -> Limits:
    return Limits(
        max_moves=options.max_moves,
        move_cost=options.move_cost,
        max_wave_evictions=options.max_wave_evictions,
        max_load=options.max_load,
        namespaces=list(options.namespaces),
        excluded_namespaces=list(options.excluded_namespaces),
        selector=options.selector,
        allow=sorted(options.allow),
        drain=list(options.drain),
        keep=[Floor(selector=selector, nodes=nodes) for selector, nodes in options.keep],
    )


def options_for(plan: Plan, options: Options) -> Options:
    """The plan's goal and limits, where `options` sets none of its own."""
    limits = plan.limits
    return replace(
        options,
        goal=plan.goal or Goal.FIT,
        max_moves=limits.max_moves if options.max_moves is None else options.max_moves,
        move_cost=limits.move_cost if options.move_cost is None else options.move_cost,
        max_wave_evictions=options.max_wave_evictions or limits.max_wave_evictions,
        max_load=min(options.max_load, limits.max_load),
        namespaces=options.namespaces or tuple(limits.namespaces),
        excluded_namespaces=options.excluded_namespaces or tuple(limits.excluded_namespaces),
        selector=options.selector or limits.selector,
        allow=options.allow.union(limits.allow),
        drain=options.drain or tuple(limits.drain),
        keep=options.keep or tuple((floor.selector, floor.nodes) for floor in limits.keep),
    )


def arrival_requests(cluster: Cluster, pod: int) -> Integers:
    """What a Pending pod, or a running pod's replacement, takes from the node that it goes to."""
    arriving = cluster.pods[pod] if cluster.node_of.item(pod) < 0 else cluster.replacement(pod)
    requests: Integers = cluster.requested[pod] if arriving is cluster.pods[pod] else cluster.requests(arriving).counted
    return requests


def node_requests(cluster: Cluster, node_of: Placement) -> Integers:
    """Nodes by resources."""
    requested = cluster.requested.copy()
    for pod in np.flatnonzero((node_of != cluster.node_of) & (node_of >= 0)).tolist():
        requested[pod] = arrival_requests(cluster, pod)
    return sum_rows(node_of[node_of >= 0], requested[node_of >= 0], len(cluster.nodes))


def capacity(cluster: Cluster, max_load: float) -> Integers:
    """Nodes by resources: how far pods that arrive may fill each node."""
    limit = cluster.allocatable.copy()
    if max_load < 100:
        limit[:, LOADED] = np.floor(limit[:, LOADED] * max_load / 100)
    return limit
