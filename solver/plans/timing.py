"""Divides the time limit between the search and the work that must follow it."""

import time
from threading import Event

from kubeplace.solver.options import Options
from kubeplace.solver.plans.limits import LOADED
from kubeplace.solver.problem.problem import Measure, Problem
from kubeplace.solver.search.budget import Budget, Clock

PODS_PER_SECOND = 250
SHORTEST_DEFAULT, LONGEST_DEFAULT = 5.0, 290.0
LEAST_SEARCH_SECONDS = 0.2
"""Granted even when reading has used up the limit, since small problems need no more."""

# In seconds of one core of the machine in docs/benchmarks.md. First what precedes the search, reading aside.
START_FIXED, START_PER_POD, START_PER_CLASS = 0.5, 8e-5, 5.5e-5
# Ordering, replaying and writing a plan.
FINISH_FIXED, FINISH_PER_POD, FINISH_PER_CLASS, FINISH_PER_PLACEMENT = 0.25, 6e-5, 8e-5, 1.2e-4
FINISH_PER_MOVE = 3e-4
FINISH_PER_MOVE_AND_NODE = 6e-8
"""For scoring a move and for the steering forecast. A consolidation scores none, and fails the forecast early."""
FREE_MOVES_SURCHARGE = 0.8
"""With no charge for moves the nodes end fuller, which takes more moves and makes each harder to order."""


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
        finish = self._slowdown(problem) * _finishing_seconds(problem)
        search_ends = max(end - finish, now + min(LEAST_SEARCH_SECONDS, end - self.started), now + (end - now) / 3)
        self._ordering_ends = search_ends + finish / 2
        return Budget(self.clock, now, search_ends)

    def is_past_ordering(self) -> bool:
        return time.monotonic() > self._ordering_ends

    def _slowdown(self, problem: Problem) -> float:
        """How much longer the work so far has taken than it should, on a busy or a slow machine."""
        wall, processor = time.monotonic() - self._created[0], time.thread_time() - self._created[1]
        usual = START_FIXED + START_PER_POD * len(problem.home) + START_PER_CLASS * int(problem.free.sum())
        return min(3.0, max(1.0, wall / min(processor + 0.01, usual)))


def _finishing_seconds(problem: Problem) -> float:
    movable = int(problem.movable.sum())
    queued = len(problem.free_pods) - movable
    per_move = FINISH_PER_MOVE + FINISH_PER_MOVE_AND_NODE * problem.node_count
    if problem.price.any():
        # As a share of the default charge, which is a hundredth of the mean price.
        charge = min(1.0, 100 * problem.move_price / float(problem.price.mean()))
        moves = movable * max(0.5, _idle_share(problem))
        per_move = FINISH_PER_MOVE * (1 + FREE_MOVES_SURCHARGE * (1 - charge))
    elif problem.move_points or problem.measures(Measure.BROKEN):
        moves = movable * (0.3 if problem.move_points else 0.1)
    else:
        moves = min(movable, 5 * queued + int(problem.drained[problem.home[problem.movable]].sum()))
    moves = moves if problem.max_moves is None else min(moves, problem.max_moves)
    checking = FINISH_FIXED + FINISH_PER_POD * len(problem.home) + FINISH_PER_CLASS * int(problem.free.sum())
    return checking + per_move * moves + FINISH_PER_PLACEMENT * queued


def _idle_share(problem: Problem) -> float:
    """Of the scarcer of cpu and memory. About that share of the nodes can be freed, and their pods must move."""
    load, capacity = (rows[:, LOADED].sum(axis=0, dtype=float) for rows in (problem.load_today, problem.capacity))
    return 1 - float((load / capacity.clip(1)).max())
