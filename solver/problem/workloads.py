"""Pods grouped as their owners think of them: a Deployment is one workload, however many ReplicaSets it has."""

from dataclasses import dataclass

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod
from kubeplace.solver.problem.arrays import Integers, Mask


@dataclass(frozen=True)
class Workloads:
    of: Integers
    """The workload of each pod. A pod with no controller is a workload of its own."""
    names: list[str]
    """`Kind namespace/name`."""
    running: Mask
    """By pod: it is on a node, and not terminating."""
    replicas: Integers
    """The running pods of each workload."""

    def name_of(self, pod: int) -> str:
        return self.names[int(self.of[pod])]


def find_workloads(cluster: Cluster) -> Workloads:
    numbers: dict[str, int] = {}
    by_family: dict[int, int] = {}

    def number_of(pod: Pod, family: int) -> int:
        number = by_family.get(family)
        if number is None:
            number = numbers.setdefault(_name(cluster, pod), len(numbers))
            if pod.owner:
                by_family[family] = number
        return number

    of = np.array(list(map(number_of, cluster.pods, cluster.family_of.tolist())), np.int64)
    running = (cluster.node_of >= 0) & ~np.array([pod.terminating for pod in cluster.pods], bool)
    return Workloads(of, list(numbers), running, np.bincount(of[running], minlength=len(numbers)))


def _name(cluster: Cluster, pod: Pod) -> str:
    owner = pod.owner
    if owner is None:
        return f"Pod {pod.key}"
    if owner.kind == "ReplicaSet" and (replica_set := cluster.owner_of(pod)):
        owner = replica_set.owner or owner
    return f"{owner.kind} {pod.namespace}/{owner.name}"
