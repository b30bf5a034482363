"""Nodes."""

from typing import Annotated

from pydantic import Field

from kubeplace.model.objects.base import Condition, KubeObject, Model, ResourceList
from kubeplace.model.objects.terms import Taint

HOSTNAME_LABEL = "kubernetes.io/hostname"
ZONE_LABEL = "topology.kubernetes.io/zone"


class NodeSpec(Model):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class ContainerImage(Model):
    names: tuple[str, ...] = ()
    size_bytes: Annotated[int, Field(gt=-(2**50), lt=2**50)] = 0


class NodeInfo(Model):
    kubelet_version: str = ""


class NodeStatus(Model):
    allocatable: ResourceList = Field(default_factory=dict)
    capacity: ResourceList = Field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
    images: tuple[ContainerImage, ...] = ()
    node_info: NodeInfo = NodeInfo()


class Node(KubeObject):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def ready(self) -> bool:
        """A typed node with no conditions is taken to be."""
        return all(condition.status == "True" for condition in self.status.conditions if condition.type == "Ready")

    @property
    def instance_type(self) -> str | None:
        labels = self.metadata.labels
        return labels.get("node.kubernetes.io/instance-type") or labels.get("beta.kubernetes.io/instance-type")
