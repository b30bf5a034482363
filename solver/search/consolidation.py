"""Frees nodes: picks a set to keep, lets the annealer try to fit everything on it, and learns how tight it may go."""

import numpy as np

from kubeplace.solver.problem.arrays import Mask
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.tiers import price_kept, tier_value
from kubeplace.solver.search.annealing.annealer import Annealer
from kubeplace.solver.search.annealing.cooling import seconds_for
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.knowledge import Knowledge
from kubeplace.solver.search.node_choice import NodeChooser
from kubeplace.solver.search.packing import Packer

FIRST_TRIALS_PER_POD = 2000
MOST_RECHOICES = 3
ROOMY, TIGHTER = 5.0, 0.7
"""Factors on the margins."""
MOST_IDLE_CHOICES = 8
SHORTEST_CHOICE = 0.1
"""In fewer seconds CP-SAT gets no further than its start."""


def _next_step(ratio: float, has_gained: bool) -> float:
    """The factor on a margin that was `ratio` times the best one before it.

    After a gain it goes on the same way. If the moves cost more than was saved, it goes halfway back or, from close
    by, to the other side.
    """
    if has_gained:
        return TIGHTER if ratio <= 1 else 1 / TIGHTER
    return float(ratio ** (-1.7 if 0.5 < ratio < 2 else -0.5))


class Consolidation:
    def __init__(self, packer: Packer, knowledge: Knowledge, budget: Budget) -> None:
        self.packer, self.problem = packer, packer.problem
        self.chooser = NodeChooser(packer.context, knowledge, packer.best, budget)
        self._extra_moves = 0
        """The moves of the best placement beyond those off its freed nodes."""

    def run(self, budget: Budget, overtime: Budget) -> None:
        """`overtime` may be used to finish an attempt."""
        packer, chooser = self.packer, self.chooser
        seconds = min(budget.left / 5, max(0.1, seconds_for(packer.context, FIRST_TRIALS_PER_POD)))
        # A roomy set fits at once, so there is an answer however soon the search is cut short.
        chooser.margin *= ROOMY
        packer.settle(self._evacuated(budget, budget.left / 50), seconds / 5, overtime, self._reopen)
        best_margin = chooser.margin
        chooser.margin /= ROOMY
        tried: dict[bytes, float] = {}
        idle = 0
        while budget.left > seconds / 2 and idle < MOST_IDLE_CHOICES:
            annealer = self._evacuated(budget, max(SHORTEST_CHOICE, budget.left / 20))
            kept = ~annealer.closed
            if not self._is_promising(kept) or tried.get(kept.tobytes(), 0) >= seconds:
                idle += 1
                seconds *= 1.3 if kept.tobytes() in tried else 1
                chooser.try_harder(TIGHTER)
                continue
            idle, tried[kept.tobytes()], before = 0, seconds, packer.best
            has_fitted = packer.settle(annealer, min(seconds, 0.8 * budget.left), overtime, self._reopen)
            ratio, has_gained = chooser.margin / best_margin, packer.best is not before
            best_margin = chooser.margin if has_gained else best_margin
            # A failure has widened the margins at fault already, which is enough unless the leap was long.
            if has_fitted or (not has_gained and ratio < 0.4):
                chooser.margin *= _next_step(ratio, has_gained)
            seconds *= 1.1
            freed = ~self.problem.kept(packer.best)
            self._extra_moves = int(self.problem.moved(packer.best).sum() - chooser.residents[freed].sum())

    def _evacuated(self, budget: Budget, choice_seconds: float) -> Annealer:
        """The best placement with a new set of nodes closed and empty. Nodes whose pods cannot leave are learnt."""
        packer, most_moves = self.packer, self.problem.max_moves
        most_evicted = None if most_moves is None else most_moves - self._extra_moves // 2
        for _ in range(MOST_RECHOICES):
            kept = self.chooser.choose(budget.next(choice_seconds), most_evicted)
            annealer = packer.annealer(packer.best, ~kept)
            annealer.recall()
            stuck = annealer.placement[packer.evacuate(annealer)]
            if not len(stuck):
                break
            # Under a move limit a pod may be stuck only because the moves ran out.
            if annealer.moves != most_moves:
                self.chooser.must_keep[stuck] = True
            kept[stuck] = True
            annealer.close(~kept)
            if annealer.moves == most_moves or budget.is_over():
                break
        return annealer

    def _is_promising(self, kept: Mask) -> bool:
        """A tighter set needs at least as many extra moves as the best one, which a longer anneal may halve.

        A set of the same price must force clearly fewer, or the search would linger there on chance gains.
        """
        problem, best, price = self.problem, self.packer.best, int(self.problem.price[kept].sum())
        extra = self._extra_moves * (1.5 if price == price_kept(problem, best) else 0.5)
        hope = price + problem.move_price * (int(self.chooser.residents[~kept].sum()) + int(extra))
        return hope < tier_value(problem, Tier(Measure.COST), best)

    def _reopen(self, annealer: Annealer, amount: int) -> Annealer | None:
        """For some of the overloaded nodes, opens the cheapest closed node of the same kind, or else that one of its
        pods could use."""
        problem, placement, kind_of = self.problem, annealer.placement, self.packer.context.aggregate.kind_of
        overloaded = self.packer.context.rng.permutation(np.flatnonzero(annealer.overloaded()))
        self.chooser.widen_margins(~annealer.closed, annealer.overloads())
        closed = annealer.closed.copy()
        closed[placement[annealer.stranded()]] = False
        for node in np.resize(overloaded, amount * -(-len(overloaded) // 10)).tolist():
            masks = problem.masks[problem.mask_of[problem.class_of[(placement == node) & problem.movable]]]
            users = masks.sum(axis=0) * (closed & ~problem.drained)
            if len(useful := np.flatnonzero(users)):
                ranks = self.chooser.cost[useful], kind_of[useful] != kind_of[node], users[useful] < 0.8 * users.max()
                closed[useful[np.lexsort(ranks)[0]]] = False
        if np.array_equal(closed, annealer.closed):
            return None
        annealer.close(closed)
        annealer.recall()
        return annealer
