"""A pod's part of its node's NonZeroRequested, which the NodeResourcesFit score reads."""

from kubeplace.model.cluster import Cluster, Version
from kubeplace.model.objects import Pod, ResourceList
from kubeplace.model.requests import CPU, MEMORY, Vector, added

SUMS_SIDECARS_FROM = (1, 32, 0)


def non_zero_requests(cluster: Cluster, version: Version, pod: Pod) -> Vector:
    """Older schedulers count a sidecar's cpu and memory while the init containers run, and not beside the others."""
    summed = cluster.requests(pod).non_zero
    if version >= SUMS_SIDECARS_FROM or not any(container.sidecar for container in pod.spec.init_containers):
        return summed
    sidecars: ResourceList = {}
    stages = []
    for container in pod.spec.init_containers:
        stage = added(sidecars, container.resources.requests)
        sidecars = stage if container.sidecar else sidecars
        stages.append(container.replace(restart_policy="", resources=container.resources.replace(requests=stage)))
    staged = cluster.requests(pod.replace(spec=pod.spec.replace(init_containers=tuple(stages)))).non_zero
    found = summed.copy()
    found[[CPU, MEMORY]] = staged[[CPU, MEMORY]]
    return found
