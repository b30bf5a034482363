"""An OrderedReady StatefulSet creates a pod only once all its lower ordinals are Ready."""

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Controller, Pod
from kubeplace.solver.greedy.memo import per_cluster


def is_ordered(controller: Controller | None) -> bool:
    return (
        controller is not None
        and controller.kind == "StatefulSet"
        and controller.spec.pod_management_policy == "OrderedReady"
    )


def is_up(pod: Pod) -> bool:
    return bool(pod.spec.node_name) and pod.ready and not pod.terminating


def waiting_message(predecessor: Pod) -> str:
    return f"its OrderedReady StatefulSet creates it only once {predecessor.key} is Ready"


@per_cluster
def predecessors(cluster: Cluster) -> dict[int, tuple[int, ...]]:
    """For each pod that a manifest has yet to create, the pods that must come up first, but for those that they await
    in turn. Lower ordinals come first. A pod that the input lists exists already, and awaits none."""
    unborn = {pod for pod in np.flatnonzero(cluster.node_of < 0).tolist() if cluster.pods[pod].from_manifest}
    sets = {owner.key: owner for owner in map(cluster.controller_of, sorted(unborn)) if owner and is_ordered(owner)}
    found = {}
    for key, controller in sets.items():
        start = controller.spec.ordinals.start
        down: list[int] = []
        for ordinal in range(start, start + controller.spec.replicas):
            pod = cluster.pod_index.get(f"{key}-{ordinal}")
            if pod is None or is_up(cluster.pods[pod]):
                continue
            if pod in unborn and down:
                found[pod], down = tuple(down), []
            down.append(pod)
    return found
