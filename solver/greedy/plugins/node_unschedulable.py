"""A cordoned node takes only pods that tolerate the cordon's taint, whether or not the node carries it."""

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask, read_only
from kubeplace.model.objects import Pod, Taint
from kubeplace.model.selectors import tolerates
from kubeplace.solver.greedy.framework import Check, Plugin, fixed_checks
from kubeplace.solver.greedy.memo import per_cluster

CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


@per_cluster
def schedulable_nodes(cluster: Cluster) -> Mask:
    return read_only(np.array([not node.spec.unschedulable for node in cluster.nodes], dtype=np.bool_))


class NodeUnschedulable(Plugin):
    name = "NodeUnschedulable"

    def checks(self, pod: Pod) -> list[Check]:
        checks = fixed_checks("node(s) were unschedulable", schedulable_nodes(self.cluster))
        return [] if checks and tolerates(pod.spec.tolerations, CORDON) else checks
