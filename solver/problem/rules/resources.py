"""NodeResourcesFit and `--max-load`: each resource, pod slots too, is a capacity."""

from collections import Counter

import numpy as np

from kubeplace.model.requests import CPU, MEMORY
from kubeplace.solver.greedy.plugins.node_resources_fit import is_ignored
from kubeplace.solver.problem.arrays import Integers
from kubeplace.solver.problem.draft import Draft, Resource


def translate_resources(draft: Draft) -> None:
    cluster, example = draft.cluster, draft.classes.example
    held = cluster.requested[example]
    need, filtered = held.copy(), np.zeros((len(draft.families), held.shape[1]), bool)
    for profile in draft.options.scheduler.profiles:
        if "NodeResourcesFit" in profile.filters:
            rows = [family.index for family in draft.families if family.free and family.profile is profile]
            filtered[rows] = [not is_ignored(profile, resource) for resource in cluster.resources]
    for pod_class, pod in enumerate(example.tolist()):
        if draft.movability.movable[pod] and (arriving := cluster.replacement(pod)) is not cluster.pods[pod]:
            need[pod_class] = cluster.requests(arriving).counted
    checked = filtered[draft.classes.family] & (need > 0)

    free = draft.is_free[example]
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
    for family in draft.families:
        node = cluster.node_index.get(family.live.status.nominated_node_name)
        if node is None or family.running or family.profile is None:
            continue
        room = cluster.allocatable[node] - cluster.requested[cluster.node_of == node].sum(axis=0)
        for pod_class, size in Counter(draft.class_of[family.members].tolist()).items():
            wanted = need[pod_class] * size
            if not family.free or ((wanted > room) & (wanted > 0)).any():
                draft.set_aside[node] += wanted
                draft.exact = False
