"""Words the search's progress."""

import time
from collections.abc import Callable

from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.problem import Measure, Problem
from kubeplace.solver.problem.tiers import broken_rules

QUIET_SECONDS = 1.0


class Announcer:
    """Says nothing in the first second, and from then on speaks less and less often."""

    def __init__(self, problem: Problem, progress: Callable[[str], None] | None, started: float) -> None:
        self._problem, self._progress, self._started = problem, progress, started
        self._due, self._last = time.monotonic() + QUIET_SECONDS, ""

    def __call__(self, method: str, placement: Placement) -> None:
        now = time.monotonic()
        if self._progress is None or now < self._due:
            return
        self._due = now + max(QUIET_SECONDS, (now - self._started) / 20)
        if (facts := self._facts(placement)) != self._last:
            self._last = facts
            self._progress(f"{now - self._started:5.1f} s  {facts} ({method})")

    def _facts(self, placement: Placement) -> str:
        problem = self._problem
        facts = [f"{int((placement < 0).sum()):,} Pending"]
        if problem.measures(Measure.BROKEN):
            facts.append(f"{broken_rules(problem, placement):,} broken")
        if problem.measures(Measure.COST):
            facts.append(f"{int(problem.kept(placement).sum()):,} of {problem.node_count:,} nodes")
        if problem.measures(Measure.MOVES):
            facts.append(f"{int(problem.moved(placement).sum()):,} moves")
        return ", ".join(facts)
