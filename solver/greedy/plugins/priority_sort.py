"""The order of the queue."""

from collections.abc import Iterable

from kubeplace.solver.greedy.state import ClusterState


def queue_order(state: ClusterState, pods: Iterable[int]) -> list[int]:
    """Higher priority first, then the order of arrival. Creation time plays no part."""
    return sorted(pods, key=lambda pod: -state.pods[pod].spec.priority)
