"""What a cluster gets without a solver: the greedy methods of today's tools, run on the reference scheduler.

They move only what a plan may move. They give end states and need no waves, which is the easier task.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Goal
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.simulate import simulate
from kubeplace.solver.options import Options
from kubeplace.solver.plans.mover import Mover
from kubeplace.solver.problem.arrays import Mask, Placement

MAX_ROUNDS = 15
REPAIRED_BY_MOVING = ("NodeAffinity", "PodTopologySpread", "InterPodAffinity")

ShouldStop = Callable[[], bool] | None


@dataclass(frozen=True)
class Baseline:
    node_of: Placement
    moves: int
    """Running pods that end on another node, or on none."""
    victims: int
    freed: Mask
    finished: bool


def greedy_schedule(
    cluster: Cluster, options: Options, should_stop: ShouldStop = None, *, preemption: bool = True
) -> Baseline:
    """kube-scheduler on the Pending pods."""
    scheduler = Scheduler(cluster, options.scheduler, seed=options.seed)
    result = simulate(scheduler, preemption=preemption, should_stop=should_stop)
    moves = int(np.count_nonzero((scheduler.node_of != cluster.node_of) & (cluster.node_of >= 0)))
    return Baseline(scheduler.node_of, moves, len(result.victims), cluster.node_lookup.nowhere, result.finished)


def autoscaler_drain(cluster: Cluster, options: Options, should_stop: ShouldStop = None) -> Baseline:
    """Empties the least used node whose pods all fit elsewhere (largest first, onto the fullest node), and repeats."""
    mover = _start(cluster, options, should_stop)
    rules = mover.movability
    for _ in range(MAX_ROUNDS):
        closed = int(mover.closed.sum())
        for node in np.argsort(mover.load(), kind="stable").tolist():
            at_floor = any(nodes[node] and (nodes & ~mover.closed).sum() <= least for nodes, least in rules.floors)
            if not (mover.closed[node] or rules.keep_reason[node] or at_floor or mover.out_of_time()):
                mover.empty(node)
        if mover.closed.sum() == closed:
            break
    return _finish(mover)


def evict_and_reschedule(cluster: Cluster, options: Options, should_stop: ShouldStop = None) -> Baseline:
    """A descheduler that checks first: it evicts a pod only if the scheduler would then find it a better node."""
    mover = _start(cluster, options, should_stop)
    _make_room(mover)
    improve = {Goal.REPAIR: [_repair], Goal.BALANCE: [_repair, _raise_score]}.get(options.goal, [])
    pods = np.flatnonzero(mover.movability.movable).tolist()
    for step in improve:
        for _ in range(MAX_ROUNDS):
            if not sum(not mover.out_of_time() and mover.try_move(pod, partial(step, mover, pod)) for pod in pods):
                break
    mover.place_pending()
    return _finish(mover)


def _start(cluster: Cluster, options: Options, should_stop: ShouldStop) -> Mover:
    mover = Mover(cluster, options, should_stop)
    for node in np.flatnonzero(mover.closed).tolist():
        mover.empty(node)
    mover.place_pending()
    return mover


def _finish(mover: Mover) -> Baseline:
    node_of, freed = mover.scheduler.node_of, mover.closed.copy()
    freed[node_of[(node_of >= 0) & ~mover.movability.daemon]] = False
    freed &= np.array([reason is None for reason in mover.movability.keep_reason], bool)
    return Baseline(node_of, mover.moves, 0, freed, not mover.stopped)


def _repair(mover: Mover, pod: int, home: int) -> bool:
    tolerations = mover.scheduler.pod(pod).spec.tolerations
    broken = not mover.cluster.node_lookup.tolerated(tolerations, ("NoExecute",))[home] or any(
        plugin.name in REPAIRED_BY_MOVING and not check.passes(home)
        for plugin, check in mover.scheduler.prepared(pod).checks
    )
    return broken and mover.schedule(pod)


def _raise_score(mover: Mover, pod: int, home: int) -> bool:
    evaluation = mover.scheduler.evaluate(pod)
    better = evaluation.feasible & (evaluation.total > evaluation.total[home] + mover.options.move_charge)
    return bool(evaluation.feasible[home] and better.any()) and mover.schedule(pod, better)


def _make_room(mover: Mover) -> None:
    failed: set[Hashable] = set()
    for pod in mover.waiting():
        likeness = mover.scheduler.likeness(pod)
        if not (mover.out_of_time() or likeness in failed or mover.schedule(pod) or mover.make_room_for(pod)):
            failed.add(likeness)
