"""Every plan that the reference scheduler accepts, found by trying all waves in all orders."""

from heapq import heappop, heappush
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from kubeplace.model.plan import Plan, Step
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.plans.audit import audit
from kubeplace.solver.plans.replay import replay
from kubeplace.solver.problem.problem import Measure
from kubeplace.solver.problem.tiers import tier_value


class Ending(NamedTuple):
    placement: np.ndarray
    actions: tuple
    """Each is (pods to evict, None), or ((pod,), node) for a placement."""

    @property
    def evicted(self):
        return [pod for pods, node in self.actions if node is None for pod in pods]


def endings(case):
    """Each end state that evictions and filters allow, by a way with the fewest moves. Pods may move repeatedly."""
    scheduler = Scheduler(case.cluster, case.options.scheduler)
    start, tickets = scheduler.checkpoint(), count()
    movable, queued = (np.flatnonzero(mask).tolist() for mask in (case.movability.movable, case.movability.queued))
    waves = [pods for size in range(len(movable)) for pods in combinations(movable, size + 1) if _may_go(case, pods)]
    most_moves = np.inf if case.options.max_moves is None else case.options.max_moves
    queue, seen, found = [(0, next(tickets), ())], set(), {}
    while queue:
        moves, _, actions = heappop(queue)
        scheduler.rollback(start)
        for pods, node in actions:
            for pod in pods:
                scheduler.evict(pod) if node is None else scheduler.place(pod, node)
        replaced = tuple(scheduler.pod(pod) is not case.cluster.pods[pod] for pod in movable)
        state = (scheduler.node_of.tobytes(), replaced, scheduler.reserved())
        if state in seen:
            continue
        seen.add(state)
        evicted = [pod for pod in movable if scheduler.node_of[pod] < 0]
        for pod in evicted + [pod for pod in queued if scheduler.node_of[pod] < 0]:
            for node in np.flatnonzero(scheduler.feasible(pod)).tolist():
                heappush(queue, (moves, next(tickets), (*actions, ((pod,), node))))
        if not evicted:
            found.setdefault(state[0], Ending(scheduler.node_of.copy(), actions))
            for pods in waves:
                if moves + len(pods) <= most_moves:
                    heappush(queue, (moves + len(pods), next(tickets), (*actions, (pods, None))))
    return list(found.values())


def _may_go(case, pods):
    limits = case.movability.wave_limits
    within = all(np.isin(pods, limit.pods).sum() <= limit.most for limit in limits)
    return within and len(pods) <= case.movability.max_wave_evictions


def as_plan(case, ending):
    cluster, node_of, waves = case.cluster, case.cluster.node_of.copy(), [[]]
    for pods, node in ending.actions:
        if node is None:
            waves.append([])
            continue
        (pod,) = pods
        source = cluster.nodes[node_of[pod]].name if node_of[pod] >= 0 else None
        waves[-1].append(Step(pod=cluster.pods[pod].key, source=source, target=cluster.nodes[node].name))
        node_of[pod] = node
    return Plan(waves=[wave for wave in waves if wave])


def is_valid(case, ending):
    """Whether the end state also keeps the rules of running pods."""
    return replay(case.cluster, as_plan(case, ending), case.options).valid


def values(case, placement, evicted):
    """The tiers of a plan, counting each eviction. Lower is better."""
    problem, score = case.problem, case.score
    classes = problem.class_of[evicted] if len(evicted) else []

    def value(tier):
        match tier.measure:
            case Measure.BROKEN:
                return sum(rule.amount for rule in audit(case.cluster, case.options.scheduler, placement))
            case Measure.COST:
                return int(problem.price[problem.kept(placement)].sum()) + problem.move_price * len(evicted)
            case Measure.MOVES:
                return len(evicted)
            case Measure.RELUCTANCE:
                return int(problem.reluctance[classes].sum())
            case Measure.SCORE:
                return int(score.move_charge(problem.move_points)[classes].sum()) - score.total(placement)
        return tier_value(problem, tier, placement)

    return tuple(map(value, problem.tiers))
