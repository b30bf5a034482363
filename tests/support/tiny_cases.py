"""A generated cluster with its options, and all that the solver derives from them."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kubeplace.model.plan import Goal
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.problem.movable import movability
from kubeplace.solver.problem.score import build_score
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.translate import translate
from tests.support.tiny import tiny_objects
from tests.support.tiny_profiles import PROFILES

RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
BIND_COMPLETED, SELECTED_NODE = "pv.kubernetes.io/bind-completed", "volume.kubernetes.io/selected-node"


def seeds(count):
    """KUBEPLACE_PROPERTY_SCALE=50 runs fifty times as many."""
    return range(count * int(os.environ.get("KUBEPLACE_PROPERTY_SCALE", "1")))


def profile_for(seed):
    """The default profile half of the time."""
    return list(PROFILES)[seed // 2 % len(PROFILES)] if seed % 2 else "default"


@dataclass(frozen=True, repr=False)
class Case:
    cluster: object
    options: Options

    @staticmethod
    def make(seed, recipe, goal=Goal.SOLVE, profile=None, **options):
        options = {"work_limit": 5.0, "allow": frozenset({"single-replica"})} | options
        config = PROFILES[profile or profile_for(seed)]
        return Case(cluster_from_objects(tiny_objects(seed, recipe)), Options(goal, config, **options))

    @cached_property
    def movability(self):
        return movability(self.cluster, self.options)

    @cached_property
    def problem(self):
        return translate(self.cluster, self.options, self.movability)

    @cached_property
    def score(self):
        return build_score(self.cluster, self.options, self.problem)

    def random_placement(self, rng):
        """Each free pod anywhere, whatever the rules say."""
        problem, placement = self.problem, self.problem.home.copy()
        for pod in problem.free_pods:
            if rng.random() < 0.7:
                placement[pod] = rng.integers(problem.node_count)
        return problem.canonical(placement)

    def random_solution(self, rng):
        problem, state = self.problem, State(self.problem, self.problem.home)
        for pod in rng.permutation(np.tile(problem.free_pods, 2)).tolist():
            target = state.placement.copy()
            target[pod] = rng.integers(problem.node_count)
            target = problem.canonical(target)
            changed = np.flatnonzero(target != state.placement).tolist()
            state.try_moves([(mover, int(target[mover])) for mover in changed], keep_repairs=False)
        return state.placement

    def after(self, plan):
        """The case once the plan has run: its pods are Ready, and its claims bound."""
        cluster, scheduler, changed = self.cluster, Scheduler(self.cluster, self.options.scheduler), []
        for step in plan.steps:
            index = cluster.pod_index[step.pod]
            if step.source:
                scheduler.evict(index)
            scheduler.place(index, cluster.node_index[step.target])
            pod = scheduler.pod(index)
            status = pod.status.model_validate(RUNNING)
            changed.append(pod.replace(spec=pod.spec.replace(node_name=step.target), status=status))
        for key, (volume, node) in scheduler.state.reservations.items():
            claim = cluster.claims[key]
            note = {BIND_COMPLETED: "yes"} if volume else {SELECTED_NODE: cluster.nodes[node].name}
            spec = claim.spec.replace(volume_name=volume or "")
            changed.append(claim.replace(metadata=claim.metadata.replace(annotations=note), spec=spec))
            if volume:
                taken = cluster.volumes[volume]
                changed.append(taken.replace(status=taken.status.replace(phase="Bound")))
        return replace(self, cluster=cluster.derive(add=changed))
