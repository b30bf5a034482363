"""Raises the score one pod at a time, and never at the cost of an earlier tier."""

from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

import numpy as np

from kubeplace.solver.problem.arrays import NO_PODS, Integers, Mask, Placement, Pods, among
from kubeplace.solver.problem.problem import Measure, Problem, Tier
from kubeplace.solver.problem.score import Score, ScoreTracker
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import leading_tiers

BATCH = 4096
"""So many pods are looked at before the best of them move, so that an early stop still finds work done."""
SAMPLE = 256
"""Until no such sample helps, a pod in a large cluster looks at so many nodes."""
TRIES = 4
"""The nodes to try, best first, when the rules refuse one that looked open."""
PARTNERS = 6
"""The pods to try for giving way on a node."""


class Change(NamedTuple):
    """What some moves would do."""

    gain: int = 0
    """To the score, less the charges."""
    moves: int = 0
    reluctance: int = 0

    def plus(self, other: "Change") -> "Change":
        return Change(self.gain + other.gain, self.moves + other.moves, self.reluctance + other.reluctance)


class Option(NamedTuple):
    node: int
    change: Change


def descend(
    problem: Problem, score: Score, placement: Placement, should_stop: Callable[[], bool], rng: np.random.Generator
) -> Placement:
    """Given the time, no single move improves the result, and none of its moves could be dropped at no loss.

    `placement` is a solution. `should_stop` is asked once for each pod examined.
    """
    descent = _Descent(problem, score, problem.canonical(placement), should_stop, rng)
    for sample in (SAMPLE, None) if problem.node_count > 2 * SAMPLE else (None,):
        descent.sample = sample
        while descent.shift_all():
            pass
    while descent.exchange_all():
        while descent.shift_all():
            pass
    return descent.state.placement


class _Descent:
    def __init__(
        self,
        problem: Problem,
        score: Score,
        placement: Placement,
        should_stop: Callable[[], bool],
        rng: np.random.Generator,
    ) -> None:
        self.problem, self.score, self.rng = problem, score, rng
        self.state, self.tracker = State(problem, placement), ScoreTracker(score, placement)
        self.charge = score.move_charge(problem.move_points)
        self.counts_moves = Tier(Measure.MOVES) in leading_tiers(problem)
        self.sample: int | None = None
        self.usable = self._usable_nodes()
        self._should_stop, self._stopped = should_stop, False

    def stops(self) -> bool:
        self._stopped = self._stopped or self._should_stop()
        return self._stopped

    def improves(self, change: Change) -> bool:
        gain, moves, reluctance = change
        return ((moves, reluctance, -gain) if self.counts_moves else (-gain, moves, reluctance)) < (0, 0, 0)

    def shift_all(self) -> bool:
        """Gives each pod its best node, those with most to gain first. Returns whether any moved."""
        pods, progressed = self._pods(), False
        while not self._stopped and (batch := list(islice(pods, BATCH))):
            queue = [(self._urgency(pod, options), pod) for pod in batch if (options := self._better(pod))]
            heapify(queue)
            while queue and not self._stopped:
                pod = heappop(queue)[1]
                if not (options := self._better(pod)):
                    continue
                # Earlier moves have often taken most of the gain, and then others come first.
                if queue and (urgency := self._urgency(pod, options)) > queue[0][0] / 2:
                    heappush(queue, (urgency, pod))
                else:
                    progressed |= any(self._make(self._steps(pod, option.node)) for option in options)
        return progressed

    def exchange_all(self) -> bool:
        """Sends each pod to a node on which it does better, or home, while another pod gives way there."""
        progressed = False
        for pod in self._pods():
            if self.state.placement[pod] >= 0 and not self._is_bound_to_stay(pod):
                if self.stops():
                    break
                progressed |= any(self._exchange(pod, option) for option in self._wishes(pod))
        return progressed

    def _usable_nodes(self) -> Mask:
        problem = self.problem
        usable: Mask = (problem.kept(self.state.placement) | (problem.price == 0)) & ~problem.drained
        return usable

    def _pods(self) -> Iterator[int]:
        """One pod for each class on each node: the least reluctant first, and of those the largest."""
        problem, placement = self.problem, self.state.placement
        self.usable = self._usable_nodes()
        pods = self.rng.permutation(problem.free_pods)
        pods = pods[
            np.unique(problem.class_of[pods] * (problem.node_count + 1) + placement[pods], return_index=True)[1]
        ]
        classes = problem.class_of[pods]
        order = np.lexsort(
            (self.rng.random(len(pods)), classes, -self.score.weight[classes], problem.reluctance[classes])
        )
        return map(int, pods[order])

    def _urgency(self, pod: int, options: list[Option]) -> float:
        reluctance = int(self.problem.reluctance[self.problem.class_of[pod]])
        return -max(options[0].change.gain, 1) / (1 + reluctance)

    def _away(self, pod: int) -> Pods:
        """The running pods of this pod's class that have left home. Any of the class may take such a place free."""
        problem = self.problem
        pod_class = problem.class_of[pod]
        members = problem.members[pod_class] if problem.running[pod_class] else problem.members[pod_class][:0]
        away: Pods = members[self.state.placement[members] != problem.home[members]]
        return away

    def _homes(self, pod: int) -> Integers:
        """Where this pod, and those of its class on the same node, have come from."""
        away, placement = self._away(pod), self.state.placement
        homes: Integers = self.problem.home[away[placement[away] == placement[pod]]]
        return homes

    def _is_bound_to_stay(self, pod: int) -> bool:
        return bool(self.counts_moves and self.problem.movable[pod] and not len(self._away(pod)))

    def _better(self, pod: int) -> list[Option]:
        if self._stopped or self._is_bound_to_stay(pod) or self.stops():
            return []
        open_nodes, homes = self.state.candidates(pod), self._homes(pod)
        open_nodes[homes] = True
        options = self._options(pod, open_nodes, may_add_move=not self.counts_moves, homes=homes)
        return [option for option in options if self.state.placement[pod] < 0 or self.improves(option.change)]

    def _options(self, pod: int, open_nodes: Mask, *, may_add_move: bool, homes: Integers = NO_PODS) -> list[Option]:
        """The best few of the open nodes, and in any case `homes`."""
        problem, state, pod_class = self.problem, self.state, self.problem.class_of[pod]
        here, away = state.placement[pod], self._away(pod)
        moves = np.full(problem.node_count, int(problem.running[pod_class]))
        moves[problem.home[away]] = 0
        moves -= (state.placement[away] == here).any()
        allowed = open_nodes & self.usable
        if not may_add_move or state.moves == problem.max_moves:
            allowed &= moves <= 0
        nodes = np.flatnonzero(allowed)
        if not len(nodes):
            return []
        if self.sample and len(nodes) > self.sample:
            nodes = np.union1d(nodes[self.rng.integers(len(nodes), size=self.sample)], nodes[moves[nodes] < 0])
        is_few = problem.node_count > 2 * SAMPLE and len(nodes) < problem.node_count / 4
        gains = self.tracker.gains(pod, nodes) if is_few else self.tracker.gains(pod)[nodes]
        moves = moves[nodes]
        gains -= self.charge[pod_class] * moves
        best = np.lexsort((-gains, moves) if self.counts_moves else (moves, -gains))
        best = best[(np.arange(len(best)) < TRIES) | among(nodes[best], np.sort(homes))] if len(homes) else best[:TRIES]
        reluctance = int(problem.reluctance[pod_class])
        return [
            Option(node, Change(gain, added, added * reluctance))
            for node, gain, added in zip(nodes[best].tolist(), gains[best].tolist(), moves[best].tolist(), strict=True)
        ]

    def _steps(self, pod: int, node: int) -> list[tuple[int, int]]:
        """The move as it is made among like pods, so that as many as possible are at home."""
        home, placement, away = self.problem.home, self.state.placement, self._away(pod)
        guests, natives = away[placement[away] == placement[pod]], away[home[away] == node]
        if len(returning := np.intersect1d(guests, natives)):
            return [(int(returning[0]), node)]
        pod = int(guests[0]) if len(guests) else pod
        return [(int(natives[0]), node), (pod, int(placement[natives[0]]))] if len(natives) else [(pod, node)]

    def _make(self, steps: list[tuple[int, int]]) -> bool:
        made = self.state.try_moves(steps)
        for pod, node in steps if made else ():
            self.tracker.move(pod, node)
        return made

    def _wishes(self, pod: int) -> list[Option]:
        """The node that the pod likes best whether or not it is open, and its home."""
        problem, here = self.problem, self.state.placement[pod]
        nodes = np.arange(problem.node_count)
        wanted = [problem.eligible(problem.class_of[pod]), nodes == problem.home[pod]]
        best = [self._options(pod, mask & (nodes != here), may_add_move=not self.counts_moves)[:1] for mask in wanted]
        wishes = [option for option in best[0] if self.improves(option.change)] + best[1]
        return list(dict.fromkeys(wishes))

    def _exchange(self, pod: int, wish: Option) -> bool:
        state, steps = self.state, self._steps(pod, wish.node)
        undo = [(mover, int(state.placement[mover])) for mover, _ in steps]
        self._force(steps)
        found = []
        for partner in self._partners(pod, wish.node):
            if not self.stops():
                options = self._options(partner, state.candidates(partner), may_add_move=True)
                found += [
                    self._steps(partner, o.node) for o in options[:1] if self.improves(o.change.plus(wish.change))
                ]
        self._force(undo)
        return any(self._make(steps + more) for more in found)

    def _partners(self, pod: int, node: int) -> list[int]:
        """With `pod` on the node: those whose leaving would bring it within capacity, the nearest in size first."""
        problem, weight = self.problem, self.score.weight
        residents = np.flatnonzero(self.state.placement == node)
        classes, positions = np.unique(problem.class_of[residents], return_index=True)
        excess = (self.state.load[node] - problem.capacity[node]) * problem.checked[problem.class_of[pod]]
        fitting = problem.free[classes] & (classes != problem.class_of[pod])
        fitting &= (np.maximum(problem.need[classes], problem.held[classes]) >= excess).all(axis=1)
        order = np.argsort(abs(weight[classes[fitting]] - weight[problem.class_of[pod]]), kind="stable")
        partners: list[int] = residents[positions[fitting]][order[:PARTNERS]].tolist()
        return partners

    def _force(self, steps: list[tuple[int, int]]) -> None:
        for pod, node in steps:
            self.state.move(pod, node)
            self.tracker.move(pod, node)
