"""Finds the waves that lead to an end state, or to as much of it as can be reached."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Goal
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.audit import Auditor
from kubeplace.solver.plans.waves.attempt import Attempt, in_waves, place_only
from kubeplace.solver.plans.waves.board import Board, Move
from kubeplace.solver.plans.waves.detours import Detours
from kubeplace.solver.plans.waves.pruning import without_idle_moves
from kubeplace.solver.problem.arrays import Integers, Placement
from kubeplace.solver.problem.movable import Movability

MOST_MOVES_RETRIED = 10_000
"""Beyond this, a second attempt costs more seconds than the few moves that it could save are worth."""


class Ordering(NamedTuple):
    """Always a valid plan."""

    waves: list[list[Move]]
    reached: Placement
    """It differs from the target where like pods traded seats, a move stuck, or a pod was sent elsewhere."""
    stuck: list[int]
    """The pods whose moves or placements could not be ordered."""
    exhaustive: bool
    """No order at all reaches the target. Only proved for targets without moves."""


def order(
    cluster: Cluster,
    options: Options,
    movability: Movability,
    target: Placement,
    like: Integers,
    should_stop: Callable[[], bool] | None = None,
) -> Ordering:
    """Pods with the same `like` may trade destinations. `should_stop` only cuts short the work on deadlocks."""
    router = _Router(cluster, options, movability, like, should_stop or (lambda: False))
    best = router.attempt(target)
    is_small = best.flaws[1] <= MOST_MOVES_RETRIED
    if (best.stuck or best.detours) and is_small and router.has_moves(target) and not router.should_stop():
        best = min(best, router.attempt(target, cautious=True), key=lambda attempt: attempt.flaws)
    stuck, exhaustive = set(best.stuck), best.exhaustive
    while offenders := router.offenders(best.reached):
        stuck.update(offenders)
        smaller = best.reached.copy()
        smaller[offenders] = cluster.node_of[offenders]
        best = router.attempt(smaller)
        stuck.update(best.stuck)
    if stuck and router.has_moves(best.reached) and (is_small or not router.should_stop()):
        leaner = without_idle_moves(cluster, options, movability, router.auditor, target, best.reached)
        if (leaner != best.reached).any():
            trial = router.attempt(leaner)
            if trial.flaws[:2] < (0, best.flaws[1]) and not router.offenders(trial.reached):
                best = trial
    return Ordering(*_renamed(best, movability.twins), sorted(stuck), exhaustive)


def _renamed(attempt: Attempt, twins: list[list[int]]) -> tuple[list[list[Move]], Placement]:
    """The first of a set of twins to be placed becomes its lowest ordinal, and so on."""
    if not twins:
        return attempt.waves, attempt.reached
    moves = [move for wave in attempt.waves for move in wave]
    turn = {move.pod: number for number, move in enumerate(moves)}
    name: dict[int, int] = {}
    for pods in twins:
        name.update(zip(sorted(pods, key=lambda pod: turn.get(pod, len(moves))), pods, strict=True))
    waves = [[move._replace(pod=name.get(move.pod, move.pod)) for move in wave] for wave in attempt.waves]
    reached = attempt.reached.copy()
    reached[list(name.values())] = attempt.reached[list(name)]
    return waves, reached


class _Router:
    def __init__(
        self,
        cluster: Cluster,
        options: Options,
        movability: Movability,
        like: Integers,
        should_stop: Callable[[], bool],
    ) -> None:
        self._cluster, self._options, self._movability = cluster, options, movability
        self._like, self.should_stop = like, should_stop
        self.auditor = Auditor(cluster, options.scheduler)
        self._scheduler = Scheduler(cluster, options.scheduler)
        for pods in movability.twins:
            for pod in pods[1:]:
                del self._scheduler.predecessors[pod]
        self._today = self._scheduler.checkpoint()

    def has_moves(self, placement: Placement) -> bool:
        return bool(((placement != self._cluster.node_of) & (self._cluster.node_of >= 0)).any())

    def offenders(self, reached: Placement) -> list[int]:
        """The pods that have changed nodes and have a part in a rule that ends worse."""
        if not self.has_moves(reached):
            return []
        changed = reached != self._cluster.node_of
        return sorted(
            {pod for rule in self.auditor.regressions(reached) for pod in rule.pods[changed[rule.pods]].tolist()}
        )

    def attempt(self, target: Placement, *, cautious: bool = False) -> Attempt:
        if not self.has_moves(target):
            return place_only(self._board(target), target)
        return in_waves(self._board(target), self._detours(target), self.should_stop, cautious=cautious)

    def _board(self, target: Placement) -> Board:
        self._scheduler.rollback(self._today)
        return Board(self._scheduler, self.auditor.ties, self._movability, self._options.max_load, target, self._like)

    def _detours(self, target: Placement) -> Detours:
        cluster, options, movability = self._cluster, self._options, self._movability
        home, changed = cluster.node_of, target != cluster.node_of
        used = np.bincount(target[(target >= 0) & ~movability.daemon], minlength=len(cluster.nodes)) > 0
        spare = np.array([node.name in options.spare_nodes for node in cluster.nodes], bool)
        passing = ~movability.drained & (used | ~spare) & cluster.node_lookup.ready
        if options.goal is Goal.BALANCE and not options.drain and not (changed & (home < 0)).any():
            # A better score is not worth a detour.
            passing[:] = False
        most_moves = math.inf if options.max_moves is None else options.max_moves
        spare_moves = 0 if options.drain else most_moves - int((changed & (home >= 0)).sum())
        return Detours(passing & used if options.goal is Goal.CONSOLIDATE else passing, passing, spare_moves)
