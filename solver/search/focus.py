"""Ways to pick a few nodes that may be worth solving together. Each returns none if it has nothing to offer."""

from collections.abc import Callable

import numpy as np

from kubeplace.solver.problem.arrays import NO_PODS, Floats, Integers, Pods
from kubeplace.solver.problem.problem import Measure
from kubeplace.solver.problem.state import State

Focus = Callable[[State, int, np.random.Generator], Integers]


def pending_pod(state: State, count: int, rng: np.random.Generator) -> Integers:
    """Nodes that nearly hold a Pending pod, and nodes with room for what would have to leave them."""
    problem = state.problem
    waiting = problem.free_pods[state.placement[problem.free_pods] < 0]
    waiting = waiting[problem.masks.max(axis=1)[problem.mask_of[problem.class_of[waiting]]]]
    if not len(waiting):
        return NO_PODS
    pod = rng.choice(waiting)
    near = np.append(_roomiest(state, np.array([pod]), max(1, count // 3), rng), _rivals(state, pod, count // 4, rng))
    return _with_room(state, near, count, rng)


def moved_pods(state: State, count: int, rng: np.random.Generator) -> Integers:
    """The two ends of some moves, following one move to the next."""
    problem, placement = state.problem, state.placement
    moved = np.flatnonzero(problem.moved(placement))
    chosen = np.zeros(problem.node_count, bool)
    while len(moved) and chosen.sum() < 0.6 * count:
        linked = np.flatnonzero(chosen[placement[moved]] | chosen[problem.home[moved]])
        index = rng.choice(linked) if len(linked) and rng.random() < 0.8 else rng.integers(len(moved))
        chosen[[placement[moved[index]], problem.home[moved[index]]]] = True
        moved = np.delete(moved, index)
    return _with_room(state, np.flatnonzero(chosen), count, rng)


def costly_node(state: State, count: int, rng: np.random.Generator) -> Integers:
    """A node that must be drained or is dear for its load, nodes with room for its pods, and maybe an empty one."""
    problem = state.problem
    occupied = problem.occupied(state.placement)
    nodes = np.flatnonzero(
        occupied & ~problem.occupied(problem.fixed_placement) & (problem.drained | (problem.price > 0))
    )
    if not len(nodes):
        return NO_PODS
    node = nodes[np.argmin(_fullness(state)[nodes] + 0.3 * rng.random(len(nodes)) - 2 * problem.drained[nodes])]
    empty = rng.permutation(np.flatnonzero(~occupied & ~problem.drained))[: rng.integers(2)]
    return np.union1d(_with_room(state, np.array([node]), count, rng), empty)


def broken_rule(state: State, count: int, rng: np.random.Generator) -> Integers:
    problem, placement = state.problem, state.placement
    if not problem.measures(Measure.BROKEN):
        return NO_PODS
    misplaced = np.flatnonzero(
        (problem.misplaced[problem.class_of] > 0) & (placement == problem.home) & problem.movable
    )
    rules = (problem.rules[index] for index in rng.permutation(len(problem.rules)))
    pods = next((rule.pods for rule in rules if rule.broken(placement, problem.home)), misplaced)
    if len(misplaced) and rng.random() < 0.5:
        pods = rng.choice(misplaced, 1)
    nodes = rng.permutation(np.unique(placement[pods[problem.movable[pods]]]))[: max(1, count // 2)]
    return _with_room(state, nodes, count, rng)


def any_nodes(state: State, count: int, rng: np.random.Generator) -> Integers:
    return np.sort(rng.permutation(state.problem.node_count)[:count])


FOCUSES: tuple[Focus, ...] = (pending_pod, moved_pods, costly_node, broken_rule, any_nodes)


def _fullness(state: State) -> Floats:
    fullness: Floats = (state.load / state.problem.capacity.clip(1)).max(axis=1)
    return fullness


def _rivals(state: State, pod: int, count: int, rng: np.random.Generator) -> Integers:
    """Some nodes of the pods that share a rule with this one."""
    problem = state.problem
    pods = [problem.rules[index].pods for index in problem.rules_of[problem.class_of[pod]]]
    nodes = np.unique(state.placement[np.concatenate([NO_PODS, *pods])])
    return rng.permutation(nodes[nodes >= 0])[:count]


def _with_room(state: State, nodes: Integers, count: int, rng: np.random.Generator) -> Integers:
    pods = state.problem.free_pods[np.isin(state.placement[state.problem.free_pods], nodes)]
    return np.union1d(nodes, _roomiest(state, pods, count - len(nodes), rng)) if len(pods) else np.unique(nodes)


def _roomiest(state: State, pods: Pods, count: int, rng: np.random.Generator) -> Integers:
    """Nodes that come closest to holding one of a few of the pods, with some chance in it."""
    problem = state.problem
    usable = problem.occupied(state.placement) | (problem.price == 0)
    merit = np.zeros(problem.node_count)
    for pod_class in problem.class_of[rng.choice(pods, 3)]:
        need = problem.need[pod_class] * problem.checked[pod_class]
        fit = np.where(need > 0, (problem.capacity - state.load) / need.clip(1), 2).min(axis=1).clip(0.01, 2)
        merit = np.maximum(merit, fit * (problem.eligible(pod_class) & (problem.room >= need).all(axis=1)))
    merit *= (0.1 + usable) * rng.lognormal(0, 0.3, len(merit))
    best = np.argsort(-merit, kind="stable")[: max(0, count)]
    return best[merit[best] > 0]
