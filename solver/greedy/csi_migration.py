"""In-tree disks as the CSI drivers that have taken them over see them."""

import re

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask, read_only
from kubeplace.model.objects import (
    ZONE_LABEL,
    NodeSelector,
    NodeSelectorTerm,
    PersistentVolume,
    Requirement,
    VolumeSource,
)
from kubeplace.solver.greedy.memo import per_cluster

REGION_LABEL = "topology.kubernetes.io/region"
BETA_ZONE_LABEL = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION_LABEL = "failure-domain.beta.kubernetes.io/region"

EBS = "kubernetes.io/aws-ebs"
GCE_PD = "kubernetes.io/gce-pd"
AZURE_DISK = "kubernetes.io/azure-disk"
CINDER = "kubernetes.io/cinder"
PORTWORX = "kubernetes.io/portworx-volume"
DRIVERS = {
    EBS: "ebs.csi.aws.com",
    GCE_PD: "pd.csi.storage.gke.io",
    AZURE_DISK: "disk.csi.azure.com",
    CINDER: "cinder.csi.openstack.org",
    PORTWORX: "pxd.portworx.com",
}
ZONE_KEYS = {
    EBS: "topology.ebs.csi.aws.com/zone",
    GCE_PD: "topology.gke.io/zone",
    CINDER: "topology.cinder.csi.openstack.org/zone",
}


def in_tree_disk(source: VolumeSource, labels: dict[str, str]) -> tuple[str, str] | None:
    """The disk's in-tree plugin and its CSI volume handle. The labels are those of its PersistentVolume."""
    if source.aws_elastic_block_store:
        return EBS, source.aws_elastic_block_store.volume_id.rpartition("/")[2]
    if source.gce_persistent_disk:
        zones = labels.get(BETA_ZONE_LABEL) or labels.get(ZONE_LABEL) or "UNSPECIFIED"
        place = f"regions/{zones.partition('__')[0].rpartition('-')[0]}" if "__" in zones else f"zones/{zones}"
        return GCE_PD, f"projects/UNSPECIFIED/{place}/disks/{source.gce_persistent_disk.pd_name}"
    if source.azure_disk:
        return AZURE_DISK, source.azure_disk.disk_uri
    if source.cinder:
        return CINDER, source.cinder.volume_id
    return (PORTWORX, source.portworx_volume.volume_id) if source.portworx_volume else None


def untranslatable(source: VolumeSource) -> tuple[str, str] | None:
    """The in-tree plugin of a disk that has no CSI form, and the cause. No kubelet can mount such a disk."""
    if (disk := source.azure_disk) and disk.kind.lower() != "managed":
        return AZURE_DISK, f"kind({disk.kind}) is not supported in csi migration"
    name = source.aws_elastic_block_store.volume_id if source.aws_elastic_block_store else ""
    if name.startswith("aws://") and not re.fullmatch("aws://[^/]*/+vol-[^/]*/*", name):
        return EBS, f"failed to translate Kubernetes ID to EBS Volume ID Invalid format for AWS volume ({name})"
    return None


@per_cluster
def migrated_nodes(cluster: Cluster, plugin: str) -> Mask:
    """The nodes whose CSINode lists the in-tree plugin as migrated."""

    def lists(name: str) -> bool:
        annotations = cluster.csi_nodes[name].metadata.annotations if name in cluster.csi_nodes else {}
        return plugin in annotations.get("storage.alpha.kubernetes.io/migrated-plugins", "").split(",")

    return read_only(np.array([lists(node.name) for node in cluster.nodes], dtype=np.bool_))


def migrated_affinity(volume: PersistentVolume, zone_key: str) -> NodeSelector | None:
    """The volume's node affinity with its zones under the CSI driver's own key."""
    required, labels = volume.spec.node_affinity.required, volume.metadata.labels
    terms = required.node_selector_terms if required else ()
    keys = {requirement.key for term in terms for requirement in term.match_expressions}
    zone = next((key for given in (keys, labels) for key in (ZONE_LABEL, BETA_ZONE_LABEL) if key in given), None)
    if zone is None:
        return required
    renamed = {zone: zone_key} | ({BETA_REGION_LABEL: REGION_LABEL} if zone == BETA_ZONE_LABEL else {})
    added = () if zone in keys else (Requirement(key=zone_key, operator="In", values=tuple(labels[zone].split("__"))),)

    def migrated(term: NodeSelectorTerm) -> NodeSelectorTerm:
        expressions = (item.replace(key=renamed.get(item.key, item.key)) for item in term.match_expressions)
        return term.replace(match_expressions=(*expressions, *added))

    return NodeSelector(node_selector_terms=tuple(map(migrated, terms or (NodeSelectorTerm(),))))
