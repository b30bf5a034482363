"""Sorts pods into classes that no filter, score or policy tells apart, and the classes into families."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.config import Profile, SchedulerConfig
from kubeplace.solver.problem.arrays import Integers, Mask, Pods, group, number
from kubeplace.solver.problem.movable import Movability


@dataclass(frozen=True, slots=True, eq=False)
class Family:
    """Classes that no rule tells apart, but for that of resources. Never read requests from its example."""

    index: int
    members: Pods
    example: int
    live: Pod
    arriving: Pod
    """What the scheduler would see: for a pod that may move, its replacement."""
    profile: Profile | None
    free: bool
    running: bool

    @property
    def versions(self) -> tuple[Pod, ...]:
        return (self.live,) if self.arriving is self.live else (self.live, self.arriving)

    def keeps(self, trait: Callable[[Pod], object]) -> bool:
        """Whether its pods' replacements have the same trait. If not, rules hold for both, which is too strict."""
        return self.arriving is self.live or trait(self.arriving) == trait(self.live)

    def obeys(self, plugin: str) -> bool:
        return self.profile is not None and plugin in self.profile.filters

    def is_audited_by(self, plugin: str) -> bool:
        """Whether a rule of this plugin that its pods break today counts as broken."""
        return self.running and not self.live.terminating and self.obeys(plugin)


class Classes(NamedTuple):
    """By class."""

    example: Pods
    family: Integers
    misplaced: Integers


def sort_pods(
    cluster: Cluster, config: SchedulerConfig, movability: Movability
) -> tuple[Integers, Classes, list[Family]]:
    """Each pod's class, the classes and the families."""
    free, misplaced = movability.movable | movability.queued, _misplaced(cluster, config)
    arriving_family, movable = cluster.family_of.copy(), np.flatnonzero(movability.movable).tolist()
    arriving_family[movable] = [cluster.family(cluster.replacement_shape(pod)) for pod in movable]
    traits: list[Integers | Mask] = [cluster.family_of, arriving_family, free, cluster.node_of >= 0, movability.daemon]
    if any(profile.custom for profile in config.profiles):
        # A user's plugin may read what shapes leave out.
        traits.append(np.where(free, np.arange(len(free)), -1))
    family_of = _number(traits)
    families = []
    for index, members in enumerate(group(family_of, int(family_of.max(initial=-1)) + 1)):
        pod = members.item(0)
        live = cluster.pods[pod]
        arriving = cluster.replacement(pod) if movability.movable[pod] else live
        profile, running = config.profile_for(arriving), bool(live.spec.node_name)
        families.append(Family(index, members, pod, live, arriving, profile, bool(free[pod]), running))
    class_of = _number([family_of, cluster.shape_of, movability.reluctance, misplaced])
    example = np.unique(class_of, return_index=True)[1]
    return class_of, Classes(example, family_of[example], misplaced[example]), families


def _number(traits: list[Integers | Mask]) -> Integers:
    return number(zip(*(trait.tolist() for trait in traits), strict=True))


def _misplaced(cluster: Cluster, config: SchedulerConfig) -> Integers:
    """By pod: one if its node fails its node affinity, and one if that node has a NoExecute taint against it."""
    lookup, misplaced = cluster.node_lookup, np.zeros(len(cluster.pods), np.int64)
    families = np.where(cluster.node_of >= 0, cluster.family_of, -1)
    for pods in filter(len, group(families, int(families.max(initial=-1)) + 1)):
        pod = cluster.pods[pods[0]]
        profile = config.profile_for(pod)
        if profile is None or pod.terminating:
            continue
        required, tolerated = lookup.required_by(pod.spec), lookup.tolerated(pod.spec.tolerations, ("NoExecute",))
        for plugin, allowed in (("NodeAffinity", required), ("TaintToleration", tolerated)):
            if allowed is not lookup.everywhere and plugin in profile.filters:
                misplaced[pods] += ~allowed[cluster.node_of[pods]]
    return misplaced
