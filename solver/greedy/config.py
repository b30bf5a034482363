"""How the cluster's scheduler is set up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kubeplace.model.cluster import OLDEST_VERSION, Cluster, Version
from kubeplace.model.objects import DEFAULT_SCHEDULER, Pod
from kubeplace.model.reading.documents import read_document
from kubeplace.solver.greedy.configuration.profiles import read_profiles
from kubeplace.solver.greedy.framework import FixedPlugin, Plugin
from kubeplace.solver.greedy.profile import Profile, Strategy

__all__ = ["Profile", "SchedulerConfig", "Strategy", "read_scheduler_config", "scheduler_config_from"]


@dataclass(frozen=True)
class SchedulerConfig:
    profiles: tuple[Profile, ...] = field(default_factory=lambda: (Profile(),))
    version: Version | None = None
    """Overrides the Kubernetes version that the nodes report."""
    oversights: bool = False
    """Whether to pass a pod that kube-scheduler passes although it could not run there. No plan may rest on that."""

    def version_for(self, cluster: Cluster) -> Version:
        return max(self.version or cluster.version, OLDEST_VERSION)

    @property
    def simulate_only_plugins(self) -> list[str]:
        """The user's plugins that are no fixed mask or score, and so are beyond the solver."""
        custom = (plugin for profile in self.profiles for plugin in profile.custom)
        return sorted({plugin.name for plugin in custom if not issubclass(plugin, FixedPlugin)})

    def profile_for(self, pod: Pod) -> Profile | None:
        """None for a pod of some other scheduler."""
        name = pod.spec.scheduler_name or DEFAULT_SCHEDULER
        for profile in self.profiles:
            if profile.name == name:
                return profile
        return None

    def with_oversights(self) -> SchedulerConfig:
        return replace(self, oversights=True)

    def with_strategy(self, strategy: Strategy) -> SchedulerConfig:
        """This configuration with another NodeResourcesFit scoring strategy in every profile."""
        return replace(self, profiles=tuple(replace(profile, strategy=strategy) for profile in self.profiles))

    def with_plugin(self, plugin: type[Plugin], weight: int = 1) -> SchedulerConfig:
        """This configuration with a user's plugin in every profile."""
        return replace(self, profiles=tuple(profile.with_plugin(plugin, weight) for profile in self.profiles))


def scheduler_config_from(
    document: Mapping[str, Any], where: str = "the scheduler configuration", plugins: Sequence[type[Plugin]] = ()
) -> SchedulerConfig:
    """A plugin that is not built in must be among `plugins`, or installed under the `kubeplace.plugins` entry point."""
    return SchedulerConfig(read_profiles(document, where, plugins))


def read_scheduler_config(path: str | Path, plugins: Sequence[type[Plugin]] = ()) -> SchedulerConfig:
    """Reads a KubeSchedulerConfiguration."""
    return scheduler_config_from(read_document(path), str(path), plugins)
