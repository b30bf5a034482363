"""The demands that come before price: emptying drained nodes, admitting Pending pods, and mending broken rules."""

from bisect import bisect_left
from dataclasses import replace
from functools import partial

import numpy as np

from kubeplace.solver.problem.arrays import Placement, Pods, rank_within
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import broken_rules
from kubeplace.solver.search.annealing.annealer import Annealer
from kubeplace.solver.search.annealing.cooling import seconds_for
from kubeplace.solver.search.bounds import admissible, fewest_broken
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.packing import Packer
from kubeplace.solver.search.repairs import repair

FIRST_TRIALS_PER_POD = 3000


def _first_seconds(packer: Packer, budget: Budget) -> float:
    return min(0.25 * budget.left, max(0.15, seconds_for(packer.context, FIRST_TRIALS_PER_POD)))


def drain(packer: Packer, budget: Budget) -> None:
    """Starts from today's placement, so that Pending pods take none of the room."""
    problem, seconds = packer.problem, _first_seconds(packer, budget)
    while not budget.is_over():
        annealer = packer.annealer(problem.home, problem.drained)
        if len(packer.evacuate(annealer)) or packer.settle(annealer, seconds, budget, lambda *_: None):
            return
        seconds *= 2


def admit(packer: Packer, budget: Budget) -> None:
    """One priority after another, each in ever longer attempts until all that could fit do."""
    problem = packer.problem
    levels = int(problem.level.max(initial=-1)) + 1
    if levels > 1:
        _admit_together(packer, levels, budget)
    for level in range(levels):
        share = budget.share(1 / min(2, levels - level))
        seconds, ambition = _first_seconds(packer, share), None
        while not share.is_over():
            before = _waiting(packer, packer.best, level)
            base, wanted = _applicants(packer, level, ambition, share)
            annealer = _with_admitted(packer, base, wanted)
            if _waiting(packer, annealer.placement, level) >= before:
                break
            packer.settle(annealer, seconds, budget, partial(_turn_away, packer))
            # After a first try at all of them, one more at a time; and twice as many after each gain.
            gained = before - _waiting(packer, packer.best, level)
            ambition = 1 if ambition is None else max(1, 2 * gained)
            seconds *= 1 if gained else 1.5


def _admit_together(packer: Packer, levels: int, budget: Budget) -> None:
    """The first priorities, as many as could all fit, in one anneal."""
    problem, aggregate = packer.problem, packer.context.aggregate
    level, placeable = problem.level[aggregate.classes], aggregate.reach.any(axis=1)

    def is_too_many(last: int) -> bool:
        applying = (level >= 0) & (level <= last) & placeable
        admitted = admissible(aggregate, aggregate.size * aggregate.running, applying, budget)
        return bool(admitted.sum() < aggregate.size[applying].sum())

    count = bisect_left(range(levels), True, key=is_too_many)
    level_of = problem.level[problem.class_of]
    base = np.where((level_of >= count) & packer.flat.movable[problem.class_of], np.int32(-1), packer.best)
    wanted = np.flatnonzero((level_of >= 0) & (level_of < count) & (base < 0))
    if count > 1 and len(wanted) and not State(problem, base).faults():
        annealer = _with_admitted(packer, base, wanted)
        packer.settle(annealer, _first_seconds(packer, budget), budget.share(0.5), partial(_turn_away, packer))


def _with_admitted(packer: Packer, placement: Placement, pods: Pods) -> Annealer:
    """Pods that follow others get in on a later pass."""
    annealer, pods = packer.annealer(placement, packer.problem.drained), _not_hopeless(packer, pods)
    while annealer.insert(packer.largest_first(pods[annealer.placement[pods] < 0])):
        pass
    return annealer


def _not_hopeless(packer: Packer, pods: Pods) -> Pods:
    """A pod too large for every node would be an overload that no anneal works off."""
    aggregate = packer.context.aggregate
    return pods[np.isin(packer.problem.class_of[pods], aggregate.classes[aggregate.reach.any(axis=1)])]


def _waiting(packer: Packer, placement: Placement, level: int) -> int:
    return int(np.count_nonzero(packer.problem.level[packer.problem.class_of[placement < 0]] == level))


def _applicants(packer: Packer, level: int, ambition: int | None, budget: Budget) -> tuple[Placement, Pods]:
    """The best placement less the pods that should give way, and the pods to admit in their place."""
    problem, aggregate, placement = packer.problem, packer.context.aggregate, packer.best
    level_of = problem.level[problem.class_of]
    if not (waiting := (level_of == level) & (placement < 0)).any():
        return placement, np.flatnonzero(waiting)
    base = np.where((level_of > level) & packer.flat.movable[problem.class_of], np.int32(-1), placement)
    quota = np.zeros(len(problem.free), np.int64)
    required = aggregate.placed(np.where(level_of < level, base, -1))
    quota[aggregate.classes] = admissible(aggregate, required, problem.level[aggregate.classes] == level, budget)
    pods = np.flatnonzero(level_of == level)
    pods = pods[np.argsort(placement[pods] < 0, kind="stable")]
    chosen = rank_within(problem.class_of[pods]) < quota[problem.class_of[pods]]
    if ambition is None:
        base[pods[~chosen & packer.flat.movable[problem.class_of[pods]]]] = -1
        wanted: Pods = pods[chosen]
    else:
        most = min(ambition, int(chosen.sum()) - int((placement[pods] >= 0).sum()))
        wanted = _placeable(packer, base, packer.largest_first(np.flatnonzero(waiting))[::-1], most)
    # Taking a pod away can break a rule that another pod's arrival relied on.
    return (placement if State(problem, base).faults() else base), wanted


def _placeable(packer: Packer, placement: Placement, pods: Pods, most: int) -> Pods:
    """The first so many pods that the rules, room aside, would let in."""
    annealer = packer.annealer(placement, packer.problem.drained)
    annealer.insert(_not_hopeless(packer, pods))
    return pods[annealer.placement[pods] >= 0][: max(0, most)]


def _turn_away(packer: Packer, annealer: Annealer, amount: int) -> Annealer | None:
    """Sends back the least urgent pods: those on overloaded nodes first, and else the largest."""
    problem, placement = packer.problem, annealer.placement
    classes = problem.class_of
    pods: Pods = np.flatnonzero((problem.home < 0) & (placement >= 0) & packer.flat.movable[classes])
    if not len(pods):
        return None
    overloaded = annealer.overloaded()
    pods = packer.largest_first(pods)
    first_on_node = rank_within(placement[pods] * len(problem.free) + problem.level[classes[pods]]) == 0
    pods = pods[np.lexsort((~(overloaded[placement[pods]] & first_on_node), -problem.level[classes[pods]]))]
    placement[pods[: max(amount, amount * int(overloaded.sum()) // 4)]] = -1
    return packer.annealer(placement, annealer.closed)


def mend(packer: Packer, budget: Budget) -> None:
    """Makes the repairs for which room has to be made: all at once or, failing that, a random share of them."""
    problem = packer.problem
    over_today = (problem.load_today > problem.capacity).any(axis=1, keepdims=True)
    roomy = replace(problem, capacity=np.where(over_today, problem.capacity, 2 * problem.capacity))
    seconds, share = _first_seconds(packer, budget), 1.0

    def is_chosen() -> bool:
        return packer.context.rng.random() < share

    while not budget.tick(1e-3) and (broken := broken_rules(problem, packer.best)) > fewest_broken(problem):
        forced = repair(roomy, packer.best, problem.capacity, budget, is_chosen)
        if broken_rules(problem, forced) >= broken:
            if share == 1:
                return
            share = min(1.0, 2 * share)
        elif not packer.settle(packer.annealer(forced, problem.drained), seconds, budget, lambda *_: None):
            share /= 2
