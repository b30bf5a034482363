"""The kinds that kubeplace reads."""

from typing import NamedTuple

from kubeplace.model.objects import policy, storage
from kubeplace.model.objects.base import KubeObject
from kubeplace.model.objects.controller import Controller
from kubeplace.model.objects.node import Node
from kubeplace.model.objects.pod import Pod


class Kind(NamedTuple):
    model: type[KubeObject]
    api_version: str
    plural: str

    def in_group(self, api_version: str) -> bool:
        """False for a custom resource that only shares the kind's name. Old versions and no version pass."""
        return api_version.rpartition("/")[0] in (self.api_version.rpartition("/")[0], "extensions", "")


API_KINDS = {
    "Namespace": Kind(policy.Namespace, "v1", "namespaces"),
    "Node": Kind(Node, "v1", "nodes"),
    "Pod": Kind(Pod, "v1", "pods"),
    "Service": Kind(policy.Service, "v1", "services"),
    "LimitRange": Kind(policy.LimitRange, "v1", "limitranges"),
    "PersistentVolume": Kind(storage.PersistentVolume, "v1", "persistentvolumes"),
    "PersistentVolumeClaim": Kind(storage.PersistentVolumeClaim, "v1", "persistentvolumeclaims"),
    "ReplicationController": Kind(Controller, "v1", "replicationcontrollers"),
    "Deployment": Kind(Controller, "apps/v1", "deployments"),
    "ReplicaSet": Kind(Controller, "apps/v1", "replicasets"),
    "StatefulSet": Kind(Controller, "apps/v1", "statefulsets"),
    "DaemonSet": Kind(Controller, "apps/v1", "daemonsets"),
    "Job": Kind(Controller, "batch/v1", "jobs"),
    "PodDisruptionBudget": Kind(policy.PodDisruptionBudget, "policy/v1", "poddisruptionbudgets"),
    "PriorityClass": Kind(policy.PriorityClass, "scheduling.k8s.io/v1", "priorityclasses"),
    "RuntimeClass": Kind(policy.RuntimeClass, "node.k8s.io/v1", "runtimeclasses"),
    "StorageClass": Kind(storage.StorageClass, "storage.k8s.io/v1", "storageclasses"),
    "CSINode": Kind(storage.CSINode, "storage.k8s.io/v1", "csinodes"),
    "CSIDriver": Kind(storage.CSIDriver, "storage.k8s.io/v1", "csidrivers"),
    "CSIStorageCapacity": Kind(storage.CSIStorageCapacity, "storage.k8s.io/v1", "csistoragecapacities"),
    "VolumeAttachment": Kind(storage.VolumeAttachment, "storage.k8s.io/v1", "volumeattachments"),
    "ResourceClaim": Kind(policy.ResourceClaim, "resource.k8s.io/v1", "resourceclaims"),
}
KINDS = API_KINDS | {"SnapshotInfo": Kind(policy.SnapshotInfo, "kubeplace/v1", "")}
