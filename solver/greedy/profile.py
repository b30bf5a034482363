"""One scheduling profile: which plugins run, their weights and their arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from kubeplace.model.objects import DEFAULT_SCHEDULER, NodeAffinity, TopologySpreadConstraint
from kubeplace.solver.greedy.framework import Plugin

DEFAULT_FILTERS = (
    "NodeUnschedulable",
    "NodeName",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
    "DynamicResources",
)
DEFAULT_WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodeResourcesFit": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
}


class Strategy(StrEnum):
    LEAST_ALLOCATED = "LeastAllocated"
    MOST_ALLOCATED = "MostAllocated"
    REQUESTED_TO_CAPACITY_RATIO = "RequestedToCapacityRatio"


@dataclass(frozen=True)
class Profile:
    """The defaults are those of kube-scheduler's default profile."""

    name: str = DEFAULT_SCHEDULER
    filters: tuple[str, ...] = DEFAULT_FILTERS
    """In order: the first filter that fails on a node supplies the reasons."""
    pre_filter_only: tuple[str, ...] = ()
    """Plugins whose Filter is off, but whose PreFilter still rejects pods and narrows nodes."""
    weights: Mapping[str, int] = field(default_factory=DEFAULT_WEIGHTS.copy, hash=False)
    """The enabled score plugins."""
    custom: tuple[type[Plugin], ...] = ()
    """The user's plugins that `filters` or `weights` name."""
    arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)
    """The `pluginConfig` arguments of the user's plugins, by name."""
    scheduling_gates: bool = True
    preemption: bool = True
    claim_deallocation: bool = True
    """Whether DynamicResources runs at PostFilter, which shows in the failure message."""
    percentage_of_nodes_to_score: int = 0

    # NodeResourcesFit
    strategy: Strategy = Strategy.LEAST_ALLOCATED
    resource_weights: tuple[tuple[str, int], ...] = (("cpu", 1), ("memory", 1))
    shape: tuple[tuple[int, int], ...] = ()
    """RequestedToCapacityRatio's points: utilization 0..100 and score 0..10."""
    ignored_resources: frozenset[str] = frozenset()
    ignored_resource_groups: frozenset[str] = frozenset()

    # NodeResourcesBalancedAllocation
    balanced_resources: tuple[str, ...] = ("cpu", "memory")

    # PodTopologySpread
    default_constraints: tuple[TopologySpreadConstraint, ...] | None = None
    """None stands for the system defaults."""

    # InterPodAffinity
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False

    # NodeAffinity
    added_affinity: NodeAffinity | None = None

    # VolumeBinding
    volume_shape: tuple[tuple[int, int], ...] = ()
    """Given only where the StorageCapacityScoring feature gate is on."""

    # DefaultPreemption
    min_candidate_nodes_percentage: int = 10
    min_candidate_nodes_absolute: int = 100

    def with_plugin(self, plugin: type[Plugin], weight: int = 1) -> Profile:
        """This profile with a user's plugin as its last filter, and as a score unless the weight is 0."""
        if plugin.name in {*DEFAULT_FILTERS, *DEFAULT_WEIGHTS, *self.filters, *self.weights}:
            raise ValueError(f"there is already a plugin named {plugin.name}")
        weights = {**self.weights, plugin.name: weight} if weight else self.weights
        return replace(self, filters=(*self.filters, plugin.name), weights=weights, custom=(*self.custom, plugin))
