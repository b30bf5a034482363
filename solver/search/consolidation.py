"""Frees nodes: picks a set to keep, lets the annealer try to fit everything on it, and learns how tight it may go."""

import numpy as np

from kubeplace.solver.problem.arrays import Mask
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.tiers import tier_value
from kubeplace.solver.search.annealing.annealer import Annealer
from kubeplace.solver.search.annealing.cooling import seconds_for
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.node_choice import NodeChooser
from kubeplace.solver.search.packing import Packer
from kubeplace.solver.search.relaxation import Valuation

FIRST_TRIALS_PER_POD = 2000
MOST_RECHOICES = 5
MOST_IDLE_CHOICES = 8


class Consolidation:
    def __init__(self, packer: Packer, worth: Valuation) -> None:
        self.packer, self.problem = packer, packer.problem
        self.chooser = NodeChooser(packer.context, packer.best, worth)
        self._extra_moves = 0
        """The moves of the best placement beyond those off its freed nodes."""

    def run(self, budget: Budget) -> None:
        packer, chooser = self.packer, self.chooser
        seconds = min(budget.left / 5, max(0.1, seconds_for(packer.context, FIRST_TRIALS_PER_POD)))
        tried: dict[bytes, float] = {}
        idle = 0
        while budget.left > seconds / 2 and idle < MOST_IDLE_CHOICES:
            annealer = self._evacuated(budget, budget.left / 20)
            kept = ~annealer.closed
            if not self._is_promising(kept) or tried.get(kept.tobytes(), 0) >= seconds:
                chooser.narrow_margins(0.75)
                idle += 1
                seconds *= 1.3 if kept.tobytes() in tried else 1
                continue
            idle, tried[kept.tobytes()] = 0, seconds
            if packer.settle(annealer, min(seconds, 0.7 * budget.left), budget, self._reopen):
                chooser.narrow_margins(0.7)
            else:
                strain = np.zeros(self.problem.capacity.shape)
                strain[:, packer.flat.resources] = np.log(annealer.board.weight)
                chooser.widen_margin(kept, strain)
            seconds *= 1.15
            freed = ~self.problem.kept(packer.best)
            self._extra_moves = int(self.problem.moved(packer.best).sum() - chooser.residents[freed].sum())

    def _evacuated(self, budget: Budget, choice_seconds: float) -> Annealer:
        """The best placement with a new set of nodes closed and empty. Nodes whose pods cannot leave are learnt."""
        packer, most_moves = self.packer, self.problem.max_moves
        most_evicted = None if most_moves is None else most_moves - self._extra_moves // 2
        for _ in range(MOST_RECHOICES):
            kept = self.chooser.choose(budget.next(min(0.2, choice_seconds)), most_evicted)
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
        """A tighter set needs at least as many extra moves as the best one, which a longer anneal may halve."""
        problem = self.problem
        moves = int(self.chooser.residents[~kept].sum()) + self._extra_moves // 2
        hope = int(problem.price[kept].sum()) + problem.move_price * moves
        is_new = (kept != problem.kept(self.packer.best)).any()
        return bool(is_new) and hope < tier_value(problem, Tier(Measure.COST), self.packer.best)

    def _reopen(self, annealer: Annealer, amount: int) -> Annealer | None:
        """Opens the cheapest closed nodes that the pods of overloaded nodes could use."""
        problem, placement = self.problem, annealer.placement
        crowded = np.append(annealer.overloaded(), False)[placement] & problem.free[problem.class_of]
        users = np.bincount(problem.mask_of[problem.class_of[crowded]], minlength=len(problem.masks))
        usefulness = users[users > 0] @ problem.masks[users > 0] * (annealer.closed & ~problem.drained)
        useful = np.flatnonzero(usefulness)
        if not len(useful):
            return None
        is_weak = usefulness[useful] < usefulness.max() / 2
        chosen = useful[np.lexsort((self.chooser.cost[useful], is_weak))]
        closed = annealer.closed.copy()
        closed[chosen[: amount * (1 + int(annealer.overloaded().sum()) // 30)]] = False
        reopened = self.packer.annealer(placement, closed)
        reopened.recall()
        return reopened
