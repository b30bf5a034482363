"""What the page's script needs to draw each node's load after any wave.

It grows with nodes plus steps, not with their product: the script applies the steps itself.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import InputError
from kubeplace.model.objects.node import ZONE_LABEL
from kubeplace.model.plan import Plan
from kubeplace.solver.cli.terminal import printable

POOL_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "pool",
)


def timeline(cluster: Cluster, plan: Plan, prices: list[float] | None) -> dict[str, Any]:
    running = cluster.node_of >= 0
    used = np.zeros_like(cluster.allocatable)
    np.add.at(used, cluster.node_of[running], cluster.requested[running])
    # Resources that no pod asks for would be rows of empty bars.
    columns = [column for column in range(len(cluster.resources)) if column < 3 or cluster.requested[:, column].any()]

    last_eviction = {step.source: number for number, wave in enumerate(plan.waves, 1) for step in wave}
    freed, added = set(plan.freed_nodes), {node.name for node in plan.added_nodes}
    nodes = [
        {
            "name": printable(node.name),
            "facts": [
                printable(node.instance_type or ""),
                prices and f"{prices[index]:g} an hour",
                node.spec.unschedulable and "cordoned",
            ],
            "capacity": cluster.allocatable[index, columns].tolist(),
            "used": used[index, columns].tolist(),
            "freedBy": last_eviction.get(node.name, 0) if node.name in freed else None,
            "added": node.name in added,
        }
        for index, node in enumerate(cluster.nodes)
    ]
    cpu_load = used[:, 0] / np.maximum(cluster.allocatable[:, 0], 1)
    order = sorted(range(len(nodes)), key=lambda index: (cluster.nodes[index].name in freed, -cpu_load[index]))
    return {
        "resources": [printable(cluster.resources[column]) for column in columns],
        "nodes": nodes,
        "pools": _pools(cluster, order),
        **_steps(cluster, plan, columns),
    }


def _pools(cluster: Cluster, order: list[int]) -> list[dict[str, Any]]:
    """The nodes of each zone and pool, the largest pool of a zone first."""
    members = defaultdict(list)
    for index in order:
        node = cluster.nodes[index]
        labels = node.metadata.labels
        pool = next((labels[key] for key in POOL_LABELS if key in labels), node.instance_type or "")
        members[printable(labels.get(ZONE_LABEL, "No zone")), printable(pool)].append(index)
    keys = sorted(members, key=lambda key: (key[0], -len(members[key]), key[1]))
    return [{"zone": zone, "name": name, "nodes": members[zone, name]} for zone, name in keys]


def _steps(cluster: Cluster, plan: Plan, columns: list[int]) -> dict[str, Any]:
    """Each step is pod, source, target, reason, the requests that leave and those that arrive; all but pod by index."""
    reasons: dict[Hashable, int] = {}
    requests: dict[Hashable, int] = {}
    replaced: set[int] = set()

    def request_of(pod: int) -> int:
        vector = cluster.requests(cluster.replacement(pod)).counted if pod in replaced else cluster.requested[pod]
        return requests.setdefault(tuple(int(vector[column]) for column in columns), len(requests))

    waves: list[list[tuple[str, int | None, int | None, int, int, int]]] = []
    for wave in plan.waves:
        waves.append([])
        for step in wave:
            pod = _find(cluster.pod_index, "pod", step.pod)
            source = _find(cluster.node_index, "node", step.source) if step.source else None
            target = _find(cluster.node_index, "node", step.target) if step.target else None
            leaving = request_of(pod)
            if step.source:
                replaced.add(pod)
            reason = reasons.setdefault(printable(step.reason), len(reasons))
            waves[-1].append((printable(step.pod), source, target, reason, leaving, request_of(pod)))
    return {"waves": waves, "reasons": list(reasons), "requests": list(requests)}


def _find(index: dict[str, int], kind: str, name: str) -> int:
    if name not in index:
        raise InputError(f"the plan names the {kind} {name}, which is not in the input")
    return index[name]
