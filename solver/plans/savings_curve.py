"""How many restarts is it worth? Each point of the curve is a valid plan under a lower `max_moves`."""

import time
from collections.abc import Callable
from dataclasses import replace
from threading import Event

from kubeplace.model.errors import InputError
from kubeplace.model.plan import CurvePoint, Goal, Plan
from kubeplace.solver.options import Options
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.plans.planner import CannotDrain

FRACTIONS = (0, 1 / 2, 1 / 4, 3 / 4, 1 / 8, 3 / 8)
"""Of the full plan's moves, the most telling first."""
SHARE_OF_FULL_PLAN = 0.4
LEAST_SECONDS = 10.0


def plan_with_curve(
    planner: Callable[[Options], Plan],
    options: Options,
    deadline: Deadline,
    progress: Callable[[str], None] | None,
    interrupted: Event,
) -> Plan:
    if options.goal is not Goal.CONSOLIDATE:
        raise InputError("--curve traces savings, so it needs --goal consolidate")
    began = time.monotonic()
    plan = planner(deadline.share(SHARE_OF_FULL_PLAN).limit(options))
    took = time.monotonic() - began
    if options.time_limit is None:
        deadline = Deadline.of(options, None, default=max(LEAST_SECONDS, 2 * took))

    caps = list(dict.fromkeys(int(plan.moves * fraction) for fraction in FRACTIONS)) if plan.moves else []
    plans, overrun = [plan], 0.0
    for index, cap in enumerate(caps):
        # A search has a fixed cost, and one that cannot pay it would break the time limit.
        if deadline.left <= overrun or interrupted.is_set():
            break
        if progress and took > 1:
            progress(f"tracing the curve at {cap:,} moves")
        due, began = deadline.share(0.9 / (len(caps) - index) if cap else 0.02), time.monotonic()
        try:
            plans.append(planner(due.limit(replace(options, max_moves=cap))))
        except CannotDrain:
            continue
        overrun = time.monotonic() - began if due.passed() else 0.0
    return plan.model_copy(update={"savings_curve": _frontier(plans)})


def _frontier(plans: list[Plan]) -> list[CurvePoint]:
    """Leaves out each plan that saves no more than one with fewer moves."""

    def worth(point: CurvePoint) -> float:
        return point.savings.cores if point.savings.hourly is None else point.savings.hourly

    points = [CurvePoint(moves=plan.moves, savings=plan.savings) for plan in plans if plan.savings]
    frontier: list[CurvePoint] = []
    for point in sorted(points, key=lambda point: (point.moves, -worth(point))):
        if not frontier or worth(point) > worth(frontier[-1]):
            frontier.append(point)
    return frontier
