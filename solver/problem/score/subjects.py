"""The free pods as the score plugins see them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster, Version
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.config import Profile, SchedulerConfig
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.simulate import simulate
from kubeplace.solver.problem.arrays import Integers, Mask, Placement, Pods
from kubeplace.solver.problem.problem import Problem

MAX_REHEARSED = 1_000
"""More free pods than this take too long to schedule just for their normalisers."""


class Subject(NamedTuple):
    """One free class."""

    pod_class: int
    example: int
    pod: Pod
    """What the scheduler would be given: a running pod's replacement, wherever it is."""
    profile: Profile


@dataclass(frozen=True, eq=False)
class Subjects:
    cluster: Cluster
    config: SchedulerConfig
    problem: Problem

    @cached_property
    def version(self) -> Version:
        return self.config.version_for(self.cluster)

    @cached_property
    def all(self) -> list[Subject]:
        problem, subjects = self.problem, []
        for pod_class in np.flatnonzero(problem.free).tolist():
            example = int(problem.example[pod_class])
            pod = self.cluster.replacement(example) if problem.running[pod_class] else self.cluster.pods[example]
            profile = self.config.profile_for(pod)
            assert profile is not None, "a pod of another scheduler is never free"
            subjects.append(Subject(pod_class, example, pod, profile))
        return subjects

    @cached_property
    def families(self) -> list[tuple[list[int], Subject]]:
        """The free classes that differ in their requests only, with the first of them."""
        cluster, problem = self.cluster, self.problem
        found: dict[Hashable, tuple[list[int], Subject]] = {}
        for subject in self.all:
            pod_class, example, _, profile = subject
            shape = cluster.replacement_shape(example) if problem.running[pod_class] else cluster.shape_of.item(example)
            # A user's plugin may read anything.
            key = (cluster.family(shape), problem.mask_of.item(pod_class), pod_class if profile.custom else None)
            found.setdefault(key, ([], subject))[0].append(pod_class)
        return list(found.values())

    @cached_property
    def is_free(self) -> Mask:
        """By pod."""
        is_free: Mask = self.problem.free[self.problem.class_of]
        return is_free

    @cached_property
    def scheduler(self) -> Scheduler:
        """The reference with only the pods that cannot move."""
        scheduler = Scheduler(self.cluster, self.config)
        for pod in np.flatnonzero(self.problem.movable).tolist():
            scheduler.evict(pod)
        return scheduler

    @cached_property
    def rehearsal(self) -> Placement | None:
        """Where the reference puts the free pods if all start without a node. It shows how far they bunch."""
        pods = self.problem.free_pods
        if not 1 < len(pods) <= MAX_REHEARSED:
            return None
        start = self.scheduler.checkpoint()
        simulate(self.scheduler, pods, preemption=False)
        placement = self.scheduler.node_of.copy()
        self.scheduler.rollback(start)
        return placement

    def reach(self, subject: Subject) -> Integers:
        """The nodes among which the pod's scores are normalised.

        Other free pods can open or close nodes, so only a pod on its own knows its feasible ones.
        """
        alone = len(self.problem.free_pods) == 1
        mask = self.scheduler.feasible(subject.example) if alone else self.problem.eligible(subject.pod_class)
        return np.flatnonzero(mask) if mask.any() else np.arange(len(mask))

    def split(self, pods: Pods) -> tuple[Integers, Pods]:
        """The nodes of those of `pods` that stay where they are, and the free ones."""
        is_free = self.is_free[pods]
        nodes = self.problem.home[pods[~is_free]]
        return nodes[nodes >= 0], pods[is_free]
