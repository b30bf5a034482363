"""Plays the coming steps on the reference scheduler, to learn which nodes must be closed while they run."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask
from kubeplace.model.plan import Step
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.live.journal import Method, Wave
from kubeplace.solver.options import Options
from kubeplace.solver.plans import steering


@dataclass(frozen=True)
class Closures:
    freed: Collection[str]
    """The nodes to free that no step still needs."""
    held: Collection[str] = ()
    """Closed from before the evictions until the pods have landed."""
    held_after: Collection[str] = ()
    """Those of them that stay closed until the next wave, because a Pending pod would take their room."""
    reserve: Collection[int] = field(default_factory=frozenset)
    """The steps that may be nominated before their turn."""


class _Rivals:
    """Pending pods, which take room the moment it appears. One of each kind answers for its like."""

    def __init__(self, scheduler: Scheduler, waiting: Iterable[int], later: Sequence[Step], wave: Mask) -> None:
        self._scheduler = scheduler
        self._planned = {step.pod for step in later}
        self._targets = steering.node_mask(scheduler.cluster, {step.target or "" for step in later})
        self._groups: dict[Hashable, list[int]] = defaultdict(list)
        for pod in waiting:
            self._groups[scheduler.likeness(pod), scheduler.pod(pod).key in self._planned].append(pod)
        self._watching: dict[int, list[list[int]]] = defaultdict(list)
        for group in self._groups.values():
            watched = steering.watched_by(scheduler, group[0])
            for pod in set(watched[wave[watched]].tolist()):
                self._watching[pod].append(group)

    def room(self, changed: int | None = None) -> Mask:
        """Where they would land to the plan's harm: all of them, or those that watch a pod that has `changed`."""
        scheduler, room = self._scheduler, np.zeros_like(self._targets)
        for group in self._groups.values() if changed is None else self._watching.get(changed, []):
            if (pod := next((pod for pod in group if scheduler.node_of[pod] < 0), None)) is not None:
                room |= scheduler.feasible(pod) & (self._targets | (scheduler.pod(pod).key in self._planned))
        return room


def steered_closures(
    cluster: Cluster, options: Options, waves: Sequence[Wave], freed: Iterable[str], method: Method, gated: set[str]
) -> Closures:
    """For the first of the waves, which must be valid."""
    scheduler = Scheduler(cluster, options.scheduler)
    steps = [step for wave in waves for step in wave.values()]
    pods = {index: cluster.pod_index[step.pod] for index, step in waves[0].items()}
    in_wave = np.zeros(len(cluster.pods), bool)
    in_wave[list(pods.values())] = True
    waiting = [pod for pod in steering.waiting_pods(cluster, options) if cluster.pods[pod].key not in gated]
    rivals = _Rivals(scheduler, waiting, steps, in_wave)

    held = rivals.room()
    for index, pod in pods.items():
        if waves[0][index].source:
            scheduler.evict(pod)
            held |= rivals.room(pod)
    held |= rivals.room()
    reserve = set()
    counted_on: dict[int, set[int]] = defaultdict(set)
    for index, pod in pods.items():
        target = cluster.node_index[waves[0][index].target or ""]
        if method is Method.TAINTS:
            held |= scheduler.fixed_mask(pod)
        # A nominated pod counts as if it were on its node, which could put an earlier pod's spread over its limit.
        if pod not in counted_on[target]:
            reserve.add(index)
        watched = steering.watched_by(scheduler, pod)
        counted_on[target].update(watched[in_wave[watched]].tolist())
        scheduler.place(pod, target)
        held |= rivals.room(pod)

    closed = set(freed) - {step.target for step in steps}
    if any(steering.spread_reads_taints(scheduler, pod) for pod in pods.values()):
        # Such a pod must see either no taint of ours, or one on every node but its target.
        closed, held = set(), np.full_like(held, held.any())
    held_after = rivals.room() if len(waves) > 1 else np.zeros_like(held)
    return Closures(closed, _names(cluster, held), _names(cluster, held_after), reserve)


def retargeted(cluster: Cluster, options: Options, waves: Sequence[Wave], freed: Iterable[str]) -> list[Wave]:
    """The waves, with another node for each step whose own the scheduler's choices have spoiled, if there is one."""
    scheduler, is_open = Scheduler(cluster, options.scheduler), ~steering.node_mask(cluster, freed)
    result: list[Wave] = []
    for wave in waves:
        pods = {index: cluster.pod_index[step.pod] for index, step in wave.items()}
        sources = {index: int(scheduler.node_of[pod]) for index, pod in pods.items()}
        for index, pod in pods.items():
            if sources[index] >= 0:
                scheduler.evict(pod)
        result.append(dict(wave))
        for index, pod in pods.items():
            source, target = sources[index], cluster.node_index.get(wave[index].target or "", -1)
            if target in (-1, source) or scheduler.check(pod, target):
                nodes = np.setdiff1d(np.flatnonzero(scheduler.feasible(pod) & is_open), [source])
                if not len(nodes) or scheduler.node_of[pod] >= 0:
                    return [*result, *waves[len(result) :]]
                target = scheduler.best_node(pod, nodes)
            scheduler.place(pod, target)
            nodes_now = {
                "source": cluster.nodes[source].name if source >= 0 else None,
                "target": cluster.nodes[target].name,
            }
            result[-1][index] = wave[index].model_copy(update=nodes_now)
    return result


def _names(cluster: Cluster, nodes: Mask) -> list[str]:
    return [cluster.nodes[node].name for node in np.flatnonzero(nodes).tolist()]
