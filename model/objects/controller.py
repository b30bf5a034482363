"""Workload controllers. One model serves all six kinds; a field that a kind lacks keeps its default."""

from typing import ClassVar, Literal

from kubeplace.model.objects.base import Count, KubeObject, Model
from kubeplace.model.objects.pod import PodTemplate
from kubeplace.model.objects.storage import ClaimTemplate
from kubeplace.model.objects.terms import LabelSelector


class Ordinals(Model):
    start: Count = 0


class ControllerSpec(Model):
    replicas: Count = 1
    selector: LabelSelector | None = None
    """A ReplicationController's plain map is read into `match_labels`."""
    template: PodTemplate = PodTemplate()

    pod_management_policy: Literal["OrderedReady", "Parallel"] = "OrderedReady"
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    ordinals: Ordinals = Ordinals()

    parallelism: Count = 1
    completions: Count | None = None
    suspend: bool = False


class ControllerStatus(Model):
    observed_generation: int = 0
    current_revision: str = ""
    update_revision: str = ""


class Controller(KubeObject):
    namespaced: ClassVar[bool] = True

    spec: ControllerSpec
    status: ControllerStatus = ControllerStatus()
