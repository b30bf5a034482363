"""The remaining kinds: budgets, classes, services, namespaces and resource claims."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PlainValidator

from kubeplace.model.objects.base import Int32, KubeObject, Labels, Model, ResourceList
from kubeplace.model.objects.pod import PreemptionPolicy
from kubeplace.model.objects.terms import LabelSelector, NodeSelector, Toleration


def _count_or_percentage(value: object) -> int | str:
    if type(value) is int and 0 <= value < 2**31:
        return value
    if isinstance(value, str) and value.endswith("%") and value[:-1].isdecimal() and int(value[:-1]) <= 100:
        return value
    raise ValueError("expected a number of pods or a percentage such as 25%")


CountOrPercentage = Annotated[int | str, PlainValidator(_count_or_percentage)]


class Namespace(KubeObject):
    pass


class BudgetSpec(Model):
    selector: LabelSelector | None = None
    min_available: CountOrPercentage | None = None
    max_unavailable: CountOrPercentage | None = None
    unhealthy_pod_eviction_policy: Literal["IfHealthyBudget", "AlwaysAllow"] = "IfHealthyBudget"


class BudgetStatus(Model):
    observed_generation: int = 0
    disruptions_allowed: Int32 = 0
    current_healthy: Int32 = 0
    desired_healthy: Int32 = 0
    expected_pods: Int32 = 0
    disrupted_pods: Labels = Field(default_factory=dict)


class PodDisruptionBudget(KubeObject):
    namespaced: ClassVar[bool] = True

    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus | None = None


class PriorityClass(KubeObject):
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: PreemptionPolicy = "PreemptLowerPriority"


class Overhead(Model):
    pod_fixed: ResourceList = Field(default_factory=dict)


class Scheduling(Model):
    node_selector: Labels = Field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(KubeObject):
    overhead: Overhead = Overhead()
    scheduling: Scheduling = Scheduling()


class LimitRangeItem(Model):
    type: str = ""
    max: ResourceList = Field(default_factory=dict)
    min: ResourceList = Field(default_factory=dict)
    default: ResourceList = Field(default_factory=dict)
    default_request: ResourceList = Field(default_factory=dict)


class LimitRangeSpec(Model):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(KubeObject):
    namespaced: ClassVar[bool] = True

    spec: LimitRangeSpec = LimitRangeSpec()


class ServiceSpec(Model):
    selector: Labels = Field(default_factory=dict)


class Service(KubeObject):
    namespaced: ClassVar[bool] = True

    spec: ServiceSpec = ServiceSpec()


class Allocation(Model):
    node_selector: NodeSelector | None = None


class ResourceClaimStatus(Model):
    allocation: Allocation | None = None


class ResourceClaim(KubeObject):
    namespaced: ClassVar[bool] = True

    status: ResourceClaimStatus = ResourceClaimStatus()


class SnapshotInfo(KubeObject):
    """What `kubeplace snapshot` records about its own reading."""

    unread_kinds: Labels = Field(default_factory=dict)
    """The cause for each kind that could not be listed."""
