"""Each plugin's `pluginConfig` arguments, and the fields of `Profile` that they set."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kubeplace.model.objects import NodeAffinity, TopologySpreadConstraint
from kubeplace.solver.greedy.configuration.schema import Count, Percent, Strict
from kubeplace.solver.greedy.profile import Profile, Strategy


class ShapePoint(Strict):
    utilization: Percent = 0
    score: Annotated[int, Field(ge=0, le=10, strict=True)] = 0


def _rising(points: tuple[ShapePoint, ...]) -> tuple[ShapePoint, ...]:
    if not points or any(first.utilization >= second.utilization for first, second in pairwise(points)):
        raise ValueError("expected one or more points in rising order of utilization")
    return points


Shape = Annotated[tuple[ShapePoint, ...], AfterValidator(_rising)]


def _points(shape: Shape) -> tuple[tuple[int, int], ...]:
    return tuple((point.utilization, point.score) for point in shape)


class Resource(Strict):
    name: str
    weight: Percent = 0


class Ratio(Strict):
    shape: Shape


class ScoringStrategy(Strict):
    type: Strategy
    resources: tuple[Resource, ...] = ()
    requested_to_capacity_ratio: Ratio | None = None

    @model_validator(mode="after")
    def _has_shape(self) -> Self:
        if self.type is Strategy.REQUESTED_TO_CAPACITY_RATIO and self.requested_to_capacity_ratio is None:
            raise ValueError("requestedToCapacityRatio.shape is missing")
        return self


class Arguments(Strict):
    api_version: str = ""
    kind: str = ""

    def settings(self) -> dict[str, Any]:
        return {}


class NodeResourcesFitArgs(Arguments):
    scoring_strategy: ScoringStrategy = ScoringStrategy(type=Strategy.LEAST_ALLOCATED)
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[Annotated[str, Field(pattern="^[^/]+$")], ...] = ()

    def settings(self) -> dict[str, Any]:
        scoring = self.scoring_strategy
        weights = tuple((resource.name, resource.weight or 1) for resource in scoring.resources)
        return {
            "strategy": scoring.type,
            "resource_weights": weights or Profile.resource_weights,
            "shape": _points(ratio.shape) if (ratio := scoring.requested_to_capacity_ratio) else (),
            "ignored_resources": frozenset(self.ignored_resources),
            "ignored_resource_groups": frozenset(self.ignored_resource_groups),
        }


class BalancedAllocationArgs(Arguments):
    resources: tuple[Resource, ...] = ()

    @model_validator(mode="after")
    def _plain(self) -> Self:
        names = {resource.name for resource in self.resources if resource.weight <= 1}
        if len(names) < len(self.resources):
            raise ValueError("each resource must be listed once, with weight 1")
        return self

    def settings(self) -> dict[str, Any]:
        return {"balanced_resources": tuple(resource.name for resource in self.resources) or Profile.balanced_resources}


class PodTopologySpreadArgs(Arguments):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: tuple[TopologySpreadConstraint, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.default_constraints and self.defaulting_type != "List":
            raise ValueError("defaultConstraints need `defaultingType: List`")
        if any(constraint.label_selector is not None for constraint in self.default_constraints):
            raise ValueError("a default constraint takes no labelSelector")
        return self

    def settings(self) -> dict[str, Any]:
        return {"default_constraints": self.default_constraints if self.defaulting_type == "List" else None}


class InterPodAffinityArgs(Arguments):
    hard_pod_affinity_weight: Percent = Profile.hard_pod_affinity_weight
    ignore_preferred_terms_of_existing_pods: bool = False

    def settings(self) -> dict[str, Any]:
        return {
            "hard_pod_affinity_weight": self.hard_pod_affinity_weight,
            "ignore_preferred_terms_of_existing_pods": self.ignore_preferred_terms_of_existing_pods,
        }


class NodeAffinityArgs(Arguments):
    added_affinity: NodeAffinity | None = None

    def settings(self) -> dict[str, Any]:
        return {"added_affinity": self.added_affinity}


class DefaultPreemptionArgs(Arguments):
    min_candidate_nodes_percentage: Percent = Profile.min_candidate_nodes_percentage
    min_candidate_nodes_absolute: Count = Profile.min_candidate_nodes_absolute

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not (self.min_candidate_nodes_percentage or self.min_candidate_nodes_absolute):
            raise ValueError("minCandidateNodesPercentage and minCandidateNodesAbsolute cannot both be 0")
        return self

    def settings(self) -> dict[str, Any]:
        return {
            "min_candidate_nodes_percentage": self.min_candidate_nodes_percentage,
            "min_candidate_nodes_absolute": self.min_candidate_nodes_absolute,
        }


class VolumeBindingArgs(Arguments):
    bind_timeout_seconds: Any = None
    shape: Shape | None = None

    def settings(self) -> dict[str, Any]:
        return {"volume_shape": _points(self.shape or ())}


class DynamicResourcesArgs(Arguments):
    filter_timeout: Any = None
    binding_timeout: Any = None


ARGUMENTS: dict[str, type[Arguments]] = {
    "NodeResourcesFit": NodeResourcesFitArgs,
    "NodeResourcesBalancedAllocation": BalancedAllocationArgs,
    "PodTopologySpread": PodTopologySpreadArgs,
    "InterPodAffinity": InterPodAffinityArgs,
    "NodeAffinity": NodeAffinityArgs,
    "DefaultPreemption": DefaultPreemptionArgs,
    "VolumeBinding": VolumeBindingArgs,
    "DynamicResources": DynamicResourcesArgs,
}
