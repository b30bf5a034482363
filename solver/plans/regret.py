"""How far a placement is from what the reference scheduler would choose, pod by pod."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.framework import PerNode
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.problem.arrays import Integers, Placement


@dataclass(frozen=True)
class Regret:
    pods: Integers
    """Those that were measured."""
    regret: Integers
    """For each, the best total that the reference offers it, less its own node's."""
    score_by_plugin: dict[str, float]
    """The mean weighted score of the pods on their own nodes."""

    @property
    def total(self) -> int:
        return int(self.regret.sum())

    @property
    def mean(self) -> float:
        return self.total / max(1, len(self.pods))


def offers(scheduler: Scheduler, pod: int, own: int) -> tuple[Integers, Integers, dict[str, PerNode]]:
    """For a pod that is off its node: the nodes to compare, their totals, and their scores by plugin.

    Its own node is among them even if the filters would not let it back.
    """
    compared = scheduler.feasible(pod)
    compared[own] = True
    nodes = np.flatnonzero(compared)
    by_plugin = scheduler.scores(pod, nodes)
    return nodes, sum(by_plugin.values(), np.zeros(len(nodes), np.int64)), by_plugin


def measure_regret(
    cluster: Cluster,
    config: SchedulerConfig,
    node_of: Placement,
    pods: Iterable[int],
    should_stop: Callable[[], bool] | None = None,
) -> Regret:
    """Takes each pod off its node in turn and scores it again. Pods with no node or no profile are skipped."""
    scheduler = Scheduler(cluster, config, node_of=node_of)
    start = scheduler.checkpoint()
    regrets: dict[int, int] = {}
    earned: Counter[str] = Counter()
    for pod in map(int, pods):
        if should_stop is not None and should_stop():
            break
        if node_of[pod] < 0 or scheduler.profile(pod) is None:
            continue
        (scheduler.evict if cluster.node_of[pod] >= 0 else scheduler.remove)(pod)
        nodes, totals, by_plugin = offers(scheduler, pod, node_of[pod])
        own = nodes.searchsorted(node_of[pod])
        earned.update({plugin: int(scores[own] if np.ndim(scores) else scores) for plugin, scores in by_plugin.items()})
        regrets[pod] = int(totals.max() - totals[own])
        scheduler.rollback(start)
    return Regret(
        np.array(list(regrets), np.int64),
        np.array(list(regrets.values()), np.int64),
        {plugin: points / len(regrets) for plugin, points in earned.items()},
    )
