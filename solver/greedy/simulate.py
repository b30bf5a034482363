"""The scheduling cycle: pods leave the queue one at a time, and each sees all earlier placements."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kubeplace.solver.greedy.plugins.default_preemption import DefaultPreemption
from kubeplace.solver.greedy.plugins.priority_sort import queue_order
from kubeplace.solver.greedy.post_filter import post_filter
from kubeplace.solver.greedy.sampling import Sampler
from kubeplace.solver.greedy.scheduler import Scheduler

NOT_ATTEMPTED = "the simulation stopped before this pod's turn"


class Preemption(NamedTuple):
    pod: int
    node: int
    victims: tuple[int, ...]
    violations: int
    """How many victims overdrew a disruption budget."""


@dataclass
class Simulation:
    placements: list[tuple[int, int]] = field(default_factory=list)
    """Pod and node, in order. A victim's replacement has its pod's index, so a pod can appear twice."""
    preemptions: list[Preemption] = field(default_factory=list)
    messages: dict[int, str] = field(default_factory=dict)
    """Why each pod that is left has no node. That includes victims that found no other."""
    finished: bool = True

    @property
    def victims(self) -> list[int]:
        return [victim for preemption in self.preemptions for victim in preemption.victims]


def simulate(
    scheduler: Scheduler,
    pods: Iterable[int] | None = None,
    *,
    preemption: bool = True,
    sampling: bool = False,
    should_stop: Callable[[], bool] | None = None,
) -> Simulation:
    """Schedules these pods, by default all that are off any node, and leaves the scheduler in the end state.

    Victims are gone at once, and those with a controller join the queue as their replacements.
    """
    waiting = np.flatnonzero(scheduler.node_of < 0).tolist() if pods is None else [int(pod) for pod in pods]
    return _Cycle(scheduler, preemption, sampling).run(waiting, should_stop)


class _Cycle:
    def __init__(self, scheduler: Scheduler, preemption: bool, sampling: bool) -> None:
        self._scheduler = scheduler
        self._preemption = DefaultPreemption(scheduler) if preemption else None
        self._sampler = Sampler(scheduler.cluster) if sampling else None
        self._result = Simulation()
        self._failed: dict[int, int] = {}
        """The pods to try again, each with the scheduler's count of changes at its last attempt."""
        self._given_up: set[int] = set()
        self._known_failures: dict[Hashable, tuple[int, str]] = {}

    def run(self, pods: list[int], should_stop: Callable[[], bool] | None) -> Simulation:
        scheduler, result = self._scheduler, self._result
        for pod in pods:
            if scheduler.pod(pod).terminating:
                result.messages[pod] = "the pod is being deleted"
            else:
                self._enqueue(pod)
        # A pod that failed waits out its backoff while the rest of the queue goes ahead, so retries come in rounds.
        while queue := [pod for pod, changes in self._failed.items() if changes != scheduler.changes]:
            for pod in queue_order(scheduler.state, queue):
                if should_stop is not None and should_stop():
                    result.finished = False
                    return result
                del self._failed[pod]
                self._attempt(pod)
        return result

    def _enqueue(self, pod: int) -> None:
        self._failed[pod] = -1
        self._result.messages[pod] = NOT_ATTEMPTED

    def _attempt(self, pod: int) -> None:
        scheduler = self._scheduler
        changes, message = self._known_failures.get(scheduler.likeness(pod), (-1, ""))
        if reason := scheduler.not_created(pod):
            message = reason
        elif changes != scheduler.changes or pod in scheduler.nominated:
            node = self._choose(pod)
            outcome = self._fail(pod) if node is None else node
            if isinstance(outcome, int):
                scheduler.place(pod, outcome)
                self._result.placements.append((pod, outcome))
                del self._result.messages[pod]
                return
            message = outcome
        self._result.messages[pod] = message
        if pod not in self._given_up:
            self._failed[pod] = scheduler.changes

    def _choose(self, pod: int) -> int | None:
        nodes = self._scheduler.candidates(pod, self._sampler)
        return self._scheduler.best_node(pod, nodes) if len(nodes) else None

    def _fail(self, pod: int) -> int | str:
        """The node that preemption clears, or the pod's message."""
        scheduler, preemption = self._scheduler, self._preemption
        evaluation = scheduler.evaluate(pod)
        outcome = evaluation.message if preemption is None else post_filter(scheduler, pod, evaluation, preemption)
        if isinstance(outcome, str):
            if pod not in scheduler.nominated:
                self._known_failures[scheduler.likeness(pod)] = scheduler.changes, outcome
            elif preemption is not None and evaluation.queued and not preemption.ineligible(pod, evaluation):
                scheduler.nominate(pod, None)
            return outcome
        assert preemption is not None
        chosen = scheduler.random.choice(outcome)
        doomed = {victim: scheduler.pod(victim) for victim in chosen.victims}
        preemption.preempt(pod, chosen)
        self._result.preemptions.append(Preemption(pod, *chosen))
        for victim, deleted in doomed.items():
            if deleted.owner is not None and not deleted.terminating and not deleted.mirror:
                self._enqueue(victim)
            elif not deleted.terminating:
                self._result.messages[victim] = f"preempted by {scheduler.pod(pod).key}, and no controller recreates it"
        node = self._choose(pod)
        if node is not None:
            return node
        # The trial miscounted, as upstream's can. Retrying would preempt the victims' replacements for ever.
        self._given_up.add(pod)
        return self._fail(pod)
