"""Divides the time limit between the search and the work that must follow it."""

import time
from threading import Event

from kubeplace.solver.options import Options
from kubeplace.solver.problem.problem import Measure, Problem
from kubeplace.solver.search.budget import Budget, Clock

PODS_PER_SECOND = 250
SHORTEST_DEFAULT, LONGEST_DEFAULT = 5.0, 290.0
LEAST_SEARCH_SECONDS = 0.2
"""Granted even when reading has used up the limit, since small problems need no more."""

# Ordering, replaying and writing a plan, in seconds of one core.
FINISH_FIXED, FINISH_PER_POD, FINISH_PER_CLASS, FINISH_PER_PLACEMENT = 0.25, 4e-5, 1.5e-4, 1.2e-4
FINISH_PER_MOVE, FINISH_PER_MOVE_AND_NODE = 3e-4, 6e-8


class Timing:
    def __init__(self, options: Options, started: float, interrupted: Event) -> None:
        self.options, self.started = options, started
        self.clock = Clock(options.work_limit is not None, interrupted)
        self.is_limit_set = options.time_limit is not None or options.work_limit is not None
        self._created = time.monotonic(), time.thread_time()
        self._ordering_ends = float("inf")

    def search_budget(self, problem: Problem) -> Budget:
        if self.options.work_limit is not None:
            return Budget(self.clock, 0.0, self.options.work_limit)
        default = min(max(len(problem.free_pods) / PODS_PER_SECOND, SHORTEST_DEFAULT), LONGEST_DEFAULT)
        now, end = time.monotonic(), self.started + (self.options.time_limit or default)
        finish = self._slowdown() * _finishing_seconds(problem)
        search_ends = max(end - finish, now + min(LEAST_SEARCH_SECONDS, end - self.started), now + (end - now) / 3)
        self._ordering_ends = search_ends + finish / 2
        return Budget(self.clock, now, search_ends)

    def is_past_ordering(self) -> bool:
        return time.monotonic() > self._ordering_ends

    def _slowdown(self) -> float:
        """How much longer than its own processor time the work so far has taken, on a busy machine."""
        wall, processor = time.monotonic() - self._created[0], time.thread_time() - self._created[1]
        return min(3.0, max(1.0, wall / (processor + 0.01)))


def _finishing_seconds(problem: Problem) -> float:
    movable = int(problem.movable.sum())
    queued = len(problem.free_pods) - movable
    if problem.price.any() or problem.move_points or problem.measures(Measure.BROKEN):
        moves = movable * (0.5 if problem.price.any() else 0.3 if problem.move_points else 0.1)
    else:
        moves = min(movable, 5 * queued + int(problem.drained[problem.home[problem.movable]].sum()))
    moves = moves if problem.max_moves is None else min(moves, problem.max_moves)
    per_move = FINISH_PER_MOVE + FINISH_PER_MOVE_AND_NODE * problem.node_count
    checking = FINISH_FIXED + FINISH_PER_POD * len(problem.home) + FINISH_PER_CLASS * int(problem.free.sum())
    return checking + per_move * moves + FINISH_PER_PLACEMENT * queued
