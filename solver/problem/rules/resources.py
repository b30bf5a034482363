"""NodeResourcesFit and `--max-load`: each resource, pod slots too, is a capacity."""

import numpy as np

from kubeplace.model.requests import CPU, MEMORY
from kubeplace.solver.greedy.plugins.node_resources_fit import is_ignored
from kubeplace.solver.problem.arrays import Integers
from kubeplace.solver.problem.draft import Draft, Resource


def translate_resources(draft: Draft) -> None:
    cluster, classes = draft.cluster, draft.classes
    held = cluster.requested[[pod_class.example for pod_class in classes]]
    need, checked = held.copy(), np.zeros(held.shape, bool)
    for profile in draft.options.scheduler.profiles:
        if "NodeResourcesFit" in profile.filters:
            rows = [pod_class.index for pod_class in classes if pod_class.free and pod_class.profile is profile]
            checked[rows] = [not is_ignored(profile, resource) for resource in cluster.resources]
    for pod_class in classes:
        if pod_class.arriving is not pod_class.live:
            need[pod_class.index] = cluster.requests(pod_class.arriving).counted
    checked &= need > 0

    free = np.array([pod_class.free for pod_class in classes], bool)
    capacity = cluster.allocatable.copy()
    _set_aside_for_nominees(draft, need)
    if draft.options.max_load < 100:
        most = (cluster.allocatable[:, [CPU, MEMORY]] * draft.options.max_load // 100).astype(np.int64)
        capacity[:, [CPU, MEMORY]] = np.minimum(capacity[:, [CPU, MEMORY]], most)
        checked[free, CPU] = checked[free, MEMORY] = True
    # Pods that skip the filter could come last and overfill a node, which a capacity does not allow.
    draft.exact &= not (checked.any(axis=0) & ((need > 0) & ~checked)[free].any(axis=0)).any()
    for column, name in enumerate(cluster.resources):
        draft.resources.append(
            Resource(name, capacity[:, column], need[:, column], held[:, column], checked[:, column])
        )


def _set_aside_for_nominees(draft: Draft, need: Integers) -> None:
    """A pod that waits for its victims to go holds room on its nominated node meanwhile."""
    cluster = draft.cluster
    for pod_class in draft.classes:
        node = cluster.node_index.get(pod_class.live.status.nominated_node_name)
        if node is not None and not pod_class.running and pod_class.profile is not None:
            wanted = need[pod_class.index] * len(pod_class.members)
            room = cluster.allocatable[node] - cluster.requested[cluster.node_of == node].sum(axis=0)
            if not pod_class.free or ((wanted > room) & (wanted > 0)).any():
                draft.set_aside[node] += wanted
                draft.exact = False
