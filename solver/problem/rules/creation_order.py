"""A pod that its StatefulSet has yet to create has a node only if its predecessors do: presence anywhere at all."""

import numpy as np

from kubeplace.solver.greedy.creation_order import predecessors
from kubeplace.solver.problem.arrays import NO_PODS
from kubeplace.solver.problem.draft import Draft
from kubeplace.solver.problem.primitives import Presence


def translate_creation_order(draft: Draft) -> None:
    """Each of these pods is a class of its own, since its labels hold its name."""
    twins = {pod for pods in draft.movability.twins for pod in pods}
    _keep_to_ready_nodes(draft, twins)
    for pod, awaited in predecessors(draft.cluster).items():
        for other in awaited if draft.is_free[pod] and pod not in twins else ():
            label = f"the order in which its StatefulSet creates {draft.cluster.pods[pod].key}"
            draft.add(Presence(label, (draft.whole_cluster,), np.array([pod]), np.array([other]), False, NO_PODS))


def _keep_to_ready_nodes(draft: Draft, twins: set[int]) -> None:
    """A pod on another node never lets the next be created. This is too strict for the last one that is placed."""
    awaited = {other for pod, others in predecessors(draft.cluster).items() if draft.is_free[pod] for other in others}
    # Any twin may be renamed to come first.
    for pod in sorted(awaited | twins):
        draft.narrow(draft.families[draft.classes.family[draft.class_of[pod]]], draft.cluster.node_lookup.ready)
