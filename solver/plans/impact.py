"""What a plan does to workloads and nodes, beyond its goal."""

from collections import Counter, defaultdict

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import ZONE_LABEL
from kubeplace.model.plan import Confinement, Load, Unmovable
from kubeplace.solver.plans.limits import LOADED, node_requests
from kubeplace.solver.plans.waves import Move
from kubeplace.solver.problem.arrays import Integers, Placement
from kubeplace.solver.problem.movable import Movability
from kubeplace.solver.problem.workloads import Workloads

EXAMPLES = 5


def outages(cluster: Cluster, workloads: Workloads, waves: list[list[Move]]) -> list[str]:
    """The workloads that lose all their Ready pods in some wave."""
    workload_of = workloads.of.tolist()
    touched = np.isin(workloads.of, [workload_of[move.pod] for wave in waves for move in wave if move.source >= 0])
    ready = {pod for pod in np.flatnonzero(touched & workloads.running).tolist() if cluster.pods[pod].ready}
    serving, down = Counter(workload_of[pod] for pod in ready), set[int]()
    for wave in waves:
        lost = Counter(workload_of[move.pod] for move in wave if move.pod in ready)
        down.update(workload for workload, count in lost.items() if count == serving[workload])
        serving.update(workload_of[move.pod] for move in wave if move.pod not in ready)
        ready.update(move.pod for move in wave)
    return sorted(workloads.names[workload] for workload in down)


def newly_confined(cluster: Cluster, workloads: Workloads, node_of: Placement) -> list[Confinement]:
    def places(domains: Integers, placement: Placement) -> dict[int, set[int]]:
        found = defaultdict(set)
        pods = np.flatnonzero(touched & (placement >= 0))
        for workload, domain in zip(workloads.of[pods].tolist(), domains[placement[pods]].tolist(), strict=True):
            found[workload].add(domain)
        return found

    moved = workloads.running & (node_of != cluster.node_of)
    touched = np.isin(workloads.of, workloads.of[moved]) & (workloads.running | (cluster.node_of < 0))
    confined: dict[int, Confinement] = {}
    zones = cluster.node_lookup.domains(ZONE_LABEL), cluster.node_lookup.domain_names(ZONE_LABEL)
    nodes = np.arange(len(cluster.nodes)), list(cluster.node_index)
    for domains, names in (zones, nodes):
        before = places(domains, cluster.node_of)
        for workload, (first, *others) in places(domains, node_of).items():
            if not others and first >= 0 and len(before[workload]) > 1:
                name = workloads.names[workload]
                confined[workload] = Confinement(
                    workload=name, scope="node" if names is nodes[1] else "zone", name=names[first]
                )
    return sorted(confined.values(), key=lambda item: item.workload)


def highest_load(cluster: Cluster, node_of: Placement) -> Load | None:
    allocatable = cluster.allocatable[:, LOADED]
    if not allocatable.any():
        return None
    shares = np.where(allocatable > 0, node_requests(cluster, node_of)[:, LOADED] / np.maximum(allocatable, 1), 0)
    node, column = divmod(int(shares.argmax()), len(LOADED))
    percent = round(100 * float(shares[node, column]), 1)
    return Load(node=cluster.nodes[node].name, resource=cluster.resources[LOADED[column]], percent=percent)


def unmovable(cluster: Cluster, movability: Movability) -> list[Unmovable]:
    """The largest group first."""
    groups: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for pod in np.flatnonzero(~movability.movable & (cluster.node_of >= 0)).tolist():
        if reason := movability.reason[pod]:
            groups[reason.text, reason.allow].append(pod)
    return [
        Unmovable(
            reason=text, allow=allow, count=len(pods), examples=[cluster.pods[pod].key for pod in pods[:EXAMPLES]]
        )
        for (text, allow), pods in sorted(groups.items(), key=lambda item: -len(item[1]))
    ]
