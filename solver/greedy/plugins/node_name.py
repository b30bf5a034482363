"""A pod that names its node bypasses the scheduler, so this filter never rejects a node."""

from kubeplace.solver.greedy.framework import Plugin


class NodeName(Plugin):
    """`spec.nodeName` records where a pod ran. It does not bind the pod once it is taken off that node."""

    name = "NodeName"
