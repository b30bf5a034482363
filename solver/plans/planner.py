"""From a cluster to a checked plan: translate, search, order, assemble, replay."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Goal, Plan
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.simulate import simulate
from kubeplace.solver.options import Options
from kubeplace.solver.plans.assemble import assemble
from kubeplace.solver.plans.blockers import drain_blockers
from kubeplace.solver.plans.objectives import objectives
from kubeplace.solver.plans.progress import Announcer
from kubeplace.solver.plans.replay import replay
from kubeplace.solver.plans.settling import before_settling, settle
from kubeplace.solver.plans.steering import needs_steering
from kubeplace.solver.plans.timing import Timing
from kubeplace.solver.plans.waves import Move, Ordering, order
from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.movable import Movability, movability
from kubeplace.solver.problem.score import build_score
from kubeplace.solver.problem.translate import translate
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.engine import Engine

REPEATABLE_THREADS = 2
"""Under a work limit the plan depends on the number of threads, so that must not depend on the machine."""


class CannotDrain(Exception):
    def __init__(self, blockers: list[str]) -> None:
        super().__init__("\n".join(blockers))
        self.blockers = blockers


def make_plan(
    cluster: Cluster,
    options: Options,
    *,
    started: float | None = None,
    progress: Callable[[str], None] | None = None,
    interrupted: threading.Event | None = None,
) -> Plan:
    """`started` is the `time.monotonic()` from which the time limit counts. Ctrl-C only ends the search.

    It does so through `interrupted`, so that one event can end several searches.
    """
    timing = Timing(options, time.monotonic() if started is None else started, interrupted or threading.Event())
    with _interruptible(timing.clock.interrupted):
        policy = movability(cluster, options)
        if options.drain and (blockers := drain_blockers(cluster, options, policy)):
            raise CannotDrain(blockers)
        problem = translate(cluster, options, policy)
        # It takes seconds on a large cluster, which must not come on top of the search.
        _ = cluster.fingerprint
        budget = timing.search_budget(problem)

        def in_order(target: Placement) -> Ordering:
            return order(cluster, options, policy, target, problem.class_of, timing.is_past_ordering)

        greedy = _greedy(cluster, options, policy, in_order, budget.is_over)
        threads = REPEATABLE_THREADS if timing.clock.counts_work else _cores()
        with ThreadPoolExecutor(threads) as pool:
            score, rng = build_score(cluster, options, problem), np.random.default_rng(options.seed)
            context = Context(problem, score, rng, pool, threads, Announcer(problem, progress, timing.started))
            searching = before_settling(problem, budget) if options.goal is Goal.SOLVE else budget
            engine = Engine(context, in_order, greedy, searching, is_limit_set=timing.is_limit_set)
            engine.run()
        best = engine.best
        if options.goal is Goal.SOLVE and engine.knowledge.proved_tiers(best.reached) < len(problem.tiers):
            settled = settle(cluster, options.scheduler, score, best.reached, greedy.reached, budget)
            if (settled != best.reached).any() and not (steps := in_order(settled)).stuck:
                best = steps
        if problem.drained[best.reached[problem.movable]].any():
            raise CannotDrain(drain_blockers(cluster, options, policy, best.reached))
        tiers, is_optimal = objectives(engine.knowledge, best)
        kept = problem.kept(best.reached) | problem.always_kept
        plan = assemble(cluster, options, policy, best, tiers, is_optimal, kept)
        if not (verdict := replay(cluster, plan, options)).valid:
            raise RuntimeError(f"the plan failed its own check, which is a fault in kubeplace: {verdict.failure}")
        if options.goal is not Goal.SOLVE:
            plan.needs_steering = needs_steering(cluster, plan, options)
        return plan


def _greedy(
    cluster: Cluster,
    options: Options,
    policy: Movability,
    in_order: Callable[[Placement], Ordering],
    should_stop: Callable[[], bool],
) -> Ordering:
    """What the scheduler would do without preemption. Every plan is at least as good."""
    if not policy.queued.any():
        return Ordering([], cluster.node_of.copy(), [], False)
    scheduler = Scheduler(cluster, options.scheduler, seed=options.seed)
    queued = np.flatnonzero(policy.queued).tolist()
    placements = simulate(scheduler, queued, preemption=False, should_stop=should_stop).placements
    reached = scheduler.node_of.copy()
    if options.drain or options.max_load < 100:
        # The scheduler knows neither limit.
        reached[policy.queued & policy.drained[reached] & ~policy.daemon] = -1
        return in_order(reached)
    return Ordering([[Move(pod, -1, node) for pod, node in placements]] if placements else [], reached, [], False)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _interruptible(interrupted: threading.Event) -> Iterator[None]:
    """The first Ctrl-C sets the event; a second one interrupts as usual."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def on_interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
