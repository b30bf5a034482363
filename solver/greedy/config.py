"""How the cluster's scheduler is set up."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from kubeplace.model.cluster import OLDEST_VERSION, Cluster, Version
from kubeplace.model.objects import DEFAULT_SCHEDULER, Pod
from kubeplace.solver.greedy.framework import FixedPlugin, Plugin
from kubeplace.solver.greedy.profile import Profile, Strategy

__all__ = ["Profile", "SchedulerConfig", "Strategy"]


@dataclass(frozen=True)
class SchedulerConfig:
    profiles: tuple[Profile, ...] = field(default_factory=lambda: (Profile(),))
    version: Version | None = None
    """Overrides the Kubernetes version that the nodes report."""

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

    def with_strategy(self, strategy: Strategy) -> SchedulerConfig:
        """This configuration with another NodeResourcesFit scoring strategy in every profile."""
        return replace(self, profiles=tuple(replace(profile, strategy=strategy) for profile in self.profiles))

    def with_plugin(self, plugin: type[Plugin], weight: int = 1) -> SchedulerConfig:
        """This configuration with a user's plugin in every profile."""
        return replace(self, profiles=tuple(profile.with_plugin(plugin, weight) for profile in self.profiles))
