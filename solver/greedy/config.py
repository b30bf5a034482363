"""How the cluster's scheduler is set up."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from kubeplace.solver.greedy.profile import DEFAULT_SCHEDULER, Profile, Strategy

if TYPE_CHECKING:
    from kubeplace.model.objects import Pod
    from kubeplace.solver.greedy.framework import Plugin

__all__ = ["Profile", "SchedulerConfig", "Strategy"]


@dataclass(frozen=True)
class SchedulerConfig:
    profiles: tuple[Profile, ...] = field(default_factory=lambda: (Profile(),))
    version: tuple[int, int, int] | None = None
    """Overrides the Kubernetes version that the nodes report."""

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
