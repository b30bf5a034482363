"""Pods and their templates."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from kubeplace.model.objects.base import Condition, Int32, KubeObject, Labels, Model, ObjectMeta, ResourceList
from kubeplace.model.objects.storage import ResourceRequirements, Volume
from kubeplace.model.objects.terms import Affinity, Toleration, TopologySpreadConstraint

Port = Annotated[int, Field(ge=0, le=65535, strict=True)]
PreemptionPolicy = Literal["PreemptLowerPriority", "Never"]
DEFAULT_SCHEDULER = "default-scheduler"
FROM_MANIFEST = "kubeplace/from-manifest"


class ContainerPort(Model):
    container_port: Port = 0
    host_port: Port = 0
    host_ip: str = Field(default="", alias="hostIP")
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"


class Container(Model):
    name: str = ""
    image: str = ""
    ports: tuple[ContainerPort, ...] = ()
    resources: ResourceRequirements = ResourceRequirements()
    restart_policy: Literal["", "Always", "OnFailure", "Never"] = ""

    @property
    def sidecar(self) -> bool:
        """Whether an init container keeps running beside the others."""
        return self.restart_policy == "Always"


class SchedulingGate(Model):
    name: str


class PodResourceClaim(Model):
    name: str
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class PodSpec(Model):
    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    priority: Int32 = 0
    priority_class_name: str = ""
    preemption_policy: PreemptionPolicy = "PreemptLowerPriority"
    runtime_class_name: str = ""
    host_network: bool = False
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements = ResourceRequirements()
    overhead: ResourceList = Field(default_factory=dict)
    node_selector: Labels = Field(default_factory=dict)
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[PodResourceClaim, ...] = ()
    scheduling_gates: tuple[SchedulingGate, ...] = ()


class Waiting(Model):
    reason: str = ""


class ContainerState(Model):
    waiting: Waiting | None = None


class ContainerStatus(Model):
    name: str = ""
    state: ContainerState = ContainerState()
    resources: ResourceRequirements | None = None
    allocated_resources: ResourceList = Field(default_factory=dict)


class PodResourceClaimStatus(Model):
    name: str
    resource_claim_name: str | None = None


class PodStatus(Model):
    phase: Literal["", "Pending", "Running", "Succeeded", "Failed", "Unknown"] = ""
    conditions: tuple[Condition, ...] = ()
    nominated_node_name: str = ""
    start_time: str | None = None
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[PodResourceClaimStatus, ...] = ()

    def condition(self, kind: str) -> Condition | None:
        for condition in self.conditions:
            if condition.type == kind:
                return condition
        return None


class Pod(KubeObject):
    namespaced: ClassVar[bool] = True

    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def mirror(self) -> bool:
        return "kubernetes.io/config.mirror" in self.metadata.annotations

    @property
    def from_manifest(self) -> bool:
        """Whether kubeplace expanded it from a workload's template, so that it is in no cluster yet."""
        return FROM_MANIFEST in self.metadata.annotations

    @property
    def ready(self) -> bool:
        """A typed pod on a node counts as Ready unless its status says otherwise."""
        condition = self.status.condition("Ready")
        if condition is not None:
            return condition.status == "True"
        return bool(self.spec.node_name) and not self.metadata.uid and self.status.phase in ("", "Running")

    def claim_name(self, volume: Volume) -> str | None:
        """The PersistentVolumeClaim behind one of this pod's volumes, generic ephemeral ones included."""
        if volume.persistent_volume_claim:
            return volume.persistent_volume_claim.claim_name
        return f"{self.name}-{volume.name}" if volume.ephemeral else None

    @property
    def has_ephemeral_volume(self) -> bool:
        return bool(self.spec.volumes) and any(volume.ephemeral for volume in self.spec.volumes)

    @property
    def ephemeral_claim_keys(self) -> list[str]:
        return [f"{self.namespace}/{self.claim_name(volume)}" for volume in self.spec.volumes if volume.ephemeral]

    @property
    def claim_keys(self) -> list[str]:
        return [f"{self.namespace}/{name}" for volume in self.spec.volumes if (name := self.claim_name(volume))]


class PodTemplate(Model):
    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()
