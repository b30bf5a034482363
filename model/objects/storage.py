"""Volumes, claims and the CSI objects."""

from typing import ClassVar, Literal

from pydantic import Field

from kubeplace.model.objects.base import Count, KubeObject, Model, ObjectMeta, Quantity, ResourceList
from kubeplace.model.objects.terms import LabelSelector, NodeSelector

AccessMode = Literal["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"]
CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"


class ResourceRequirements(Model):
    requests: ResourceList = Field(default_factory=dict)
    limits: ResourceList = Field(default_factory=dict)


class GCEPersistentDisk(Model):
    pd_name: str = ""
    read_only: bool = False


class DiskById(Model):
    """An EBS, Cinder or Portworx volume."""

    volume_id: str = Field(default="", alias="volumeID")
    read_only: bool = False


class AzureDisk(Model):
    disk_name: str = ""
    disk_uri: str = Field(default="", alias="diskURI")
    kind: str = "Shared"


class ISCSIDisk(Model):
    iqn: str = ""
    read_only: bool = False


class RBDDisk(Model):
    monitors: tuple[str, ...] = ()
    image: str = ""
    pool: str = "rbd"
    read_only: bool = False


class CSISource(Model):
    driver: str
    volume_handle: str = ""


class HostPath(Model):
    path: str = ""


class VolumeSource(Model):
    """The sources that a pod's volume and a PersistentVolume have in common."""

    aws_elastic_block_store: DiskById | None = None
    azure_disk: AzureDisk | None = None
    cinder: DiskById | None = None
    csi: CSISource | None = None
    gce_persistent_disk: GCEPersistentDisk | None = None
    host_path: HostPath | None = None
    iscsi: ISCSIDisk | None = None
    portworx_volume: DiskById | None = None
    rbd: RBDDisk | None = None


class ClaimSpec(Model):
    access_modes: tuple[AccessMode, ...] = ()
    resources: ResourceRequirements = ResourceRequirements()
    selector: LabelSelector | None = None
    storage_class_name: str | None = None
    volume_attributes_class_name: str = ""
    volume_mode: Literal["Filesystem", "Block"] = "Filesystem"
    volume_name: str = ""


class PhaseStatus(Model):
    phase: str = ""


class PersistentVolumeClaim(KubeObject):
    namespaced: ClassVar[bool] = True

    spec: ClaimSpec = ClaimSpec()
    status: PhaseStatus = PhaseStatus()

    @property
    def storage_class(self) -> str:
        return self.metadata.annotations.get(CLASS_ANNOTATION, self.spec.storage_class_name or "")

    @property
    def size(self) -> int:
        """The requested storage, as a Quantity."""
        return self.spec.resources.requests.get("storage", 0)


class ClaimTemplate(Model):
    metadata: ObjectMeta = ObjectMeta()
    spec: ClaimSpec = ClaimSpec()


class EphemeralSource(Model):
    volume_claim_template: ClaimTemplate = ClaimTemplate()


class ClaimSource(Model):
    claim_name: str
    read_only: bool = False


class EmptyDir(Model):
    medium: str = ""


class ImageSource(Model):
    reference: str = ""


class Volume(VolumeSource):
    name: str = ""
    empty_dir: EmptyDir | None = None
    ephemeral: EphemeralSource | None = None
    image: ImageSource | None = None
    persistent_volume_claim: ClaimSource | None = None


class ClaimRef(Model):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeNodeAffinity(Model):
    required: NodeSelector | None = None


class PersistentVolumeSpec(VolumeSource):
    access_modes: tuple[AccessMode, ...] = ()
    capacity: ResourceList = Field(default_factory=dict)
    claim_ref: ClaimRef | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: Literal["Filesystem", "Block"] = "Filesystem"


class PersistentVolume(KubeObject):
    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: PhaseStatus = PhaseStatus()

    @property
    def storage_class(self) -> str:
        return self.metadata.annotations.get(CLASS_ANNOTATION, self.spec.storage_class_name)

    @property
    def size(self) -> int:
        """The capacity, as a Quantity."""
        return self.spec.capacity.get("storage", 0)


class TopologyRequirement(Model):
    key: str
    values: tuple[str, ...] = ()


class TopologySelectorTerm(Model):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(KubeObject):
    provisioner: str = ""
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    allowed_topologies: tuple[TopologySelectorTerm, ...] = ()


class VolumeNodeResources(Model):
    count: Count | None = None


class CSINodeDriver(Model):
    name: str
    allocatable: VolumeNodeResources = VolumeNodeResources()


class CSINodeSpec(Model):
    drivers: tuple[CSINodeDriver, ...] = ()


class CSINode(KubeObject):
    spec: CSINodeSpec = CSINodeSpec()


class CSIDriverSpec(Model):
    storage_capacity: bool = False


class CSIDriver(KubeObject):
    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(KubeObject):
    namespaced: ClassVar[bool] = True

    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(Model):
    persistent_volume_name: str = ""


class VolumeAttachmentSpec(Model):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(KubeObject):
    spec: VolumeAttachmentSpec = VolumeAttachmentSpec()
