"""Chooses among the methods, shares out the budget, and keeps the best placement that can be reached."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from kubeplace.solver.problem.arrays import NO_PODS, Placement
from kubeplace.solver.problem.matching import Matching
from kubeplace.solver.problem.primitives import Presence
from kubeplace.solver.problem.problem import Measure, Problem, Tier
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import leading_tiers, standing
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.descent import descend
from kubeplace.solver.search.knowledge import Knowledge
from kubeplace.solver.search.neighbourhoods import Neighbourhoods
from kubeplace.solver.search.repairs import repair
from kubeplace.solver.search.whole import Reach, WholeModel, cell_count

FEW_CELLS, MOST_WHOLE_CELLS = 200, 1200
MOST_ROUNDS = 4
PATIENCE = 60
"""The neighbourhoods that may fail in a row before their turn ends."""
UNASKED_SCORE_SECONDS = 0.7
"""What CP-SAT may spend on the score when the user has set no limit."""


class Ordered(Protocol):
    """A valid sequence of steps."""

    @property
    def reached(self) -> Placement: ...
    @property
    def stuck(self) -> Sequence[int]: ...
    @property
    def exhaustive(self) -> bool: ...


def _may_stick(problem: Problem) -> bool:
    """Whether to keep time for a second round. Under the other rules an order is nearly always found."""
    return bool(problem.drained.any()) or any(isinstance(rule, Matching | Presence) for rule in problem.rules)


Steps = TypeVar("Steps", bound=Ordered)


class Engine(Generic[Steps]):
    def __init__(
        self, context: Context, order: Callable[[Placement], Steps], start: Steps, budget: Budget, *, is_limit_set: bool
    ) -> None:
        """`budget` leaves time for one more call of `order`."""
        self.context, self.problem, self.order, self.budget = context, context.problem, order, budget
        self.is_limit_set = is_limit_set
        self.best = start
        self.knowledge = Knowledge(context, budget)
        self._stuck = NO_PODS
        self._offered: dict[bytes, Reach] = {start.reached.tobytes(): Reach.REACHED}

    def run(self) -> None:
        problem, budget = self.problem, self.budget
        if not problem.free.any() or not problem.node_count:
            return
        cells = cell_count(problem)
        if cells > MOST_WHOLE_CELLS:
            if self.knowledge.proved_tiers(self.best.reached) < len(problem.tiers):
                self._search(budget.share(0.85) if _may_stick(problem) else budget)
            return
        self.offer(self._descend(self._workable(), budget.share(0.2)))
        if self._solve_whole(budget.share(0.6 if cells <= FEW_CELLS else 0.25)):
            return
        # CP-SAT gets a second turn, from a better start, if the tiers above the score are still open.
        is_settled = self._is_settled(self.best.reached)
        self._search(budget.share(0.85 if is_settled else 0.5))
        if not is_settled and not self._is_settled(self.best.reached):
            self._solve_whole(budget)

    def _solve_whole(self, budget: Budget) -> bool:
        """Returns whether there is nothing left to search for."""
        context, knowledge = self.knowledge.context, self.knowledge
        whole = WholeModel(context, self.offer, budget.left if self.is_limit_set else UNASKED_SCORE_SECONDS)
        whole.solve(self._workable(), budget)
        knowledge.proof = max(knowledge.proof, whole.proof, key=lambda proof: proof.bounds)
        return whole.is_exhausted or knowledge.proved_tiers(self.best.reached) == len(context.problem.tiers)

    def _search(self, budget: Budget) -> None:
        """While time remains, moves that found no order are forbidden, and the search goes on from what was reached."""
        for _ in range(MOST_ROUNDS):
            target = self._improve_score(self._improve_leading_tiers(self._workable(), budget), budget)
            ordering = self.budget.share(1.0)
            is_reached = self.offer(target) is Reach.REACHED
            if is_reached or self.budget.left < 1.5 * ordering.spent or self.budget.is_over():
                return
            if standing(self.problem, self.best.reached) <= standing(self.problem, target):
                return
            self.problem = self.problem.forbidding(self._stuck, target[self._stuck])
            self.context = replace(self.context, problem=self.problem)
            budget = self.budget.share(0.6)

    def offer(self, placement: Placement) -> Reach:
        """Puts the placement's moves in order, and keeps what they reach if that is the best so far."""
        key = placement.tobytes()
        if key not in self._offered:
            steps = self.order(placement)
            self._stuck = np.array(steps.stuck, int)
            self.budget.charge(2e-4 * np.count_nonzero(placement != self.problem.home))
            if self.context.is_better(steps.reached, self.best.reached):
                self.best = steps
            is_reached = not self.context.is_better(placement, steps.reached)
            failure = Reach.IMPOSSIBLE if steps.exhaustive else Reach.NOT_FOUND
            self._offered[key] = Reach.REACHED if is_reached else failure
        return self._offered[key]

    def _workable(self) -> Placement:
        """The best placement or, since a valid plan may end where the problem's rules do not allow, most of it."""
        problem = self.problem
        placement = problem.canonical(self.best.reached)
        if not State(problem, placement).faults():
            return placement
        state = State(problem, problem.home)
        for pod in np.flatnonzero(placement != problem.home).tolist():
            state.try_moves([(pod, int(placement[pod]))], keep_repairs=False)
        return problem.canonical(state.placement)

    def _is_settled(self, placement: Placement) -> bool:
        """Whether the tiers above the score are proved, tie-breaks aside."""
        unproved = leading_tiers(self.problem)[self.knowledge.proved_tiers(placement) :]
        return all(tier.measure is Measure.RELUCTANCE for tier in unproved)

    def _improve_leading_tiers(self, placement: Placement, budget: Budget) -> Placement:
        problem = self.problem
        # The score needs the more time, the more pods it has a say over.
        budget = budget.share(
            0.95 if Tier(Measure.MOVES) in leading_tiers(problem) else 0.5 if problem.move_points else 0.85
        )
        if problem.measures(Measure.BROKEN):
            mended = repair(problem, placement, problem.capacity, budget.share(0.5), lambda: True)
            placement = min(placement, mended, key=lambda candidate: standing(problem, candidate))
        neighbourhoods = Neighbourhoods(self.context, leading_tiers(problem))
        if not self._is_settled(placement):
            placement = self._anneal(placement, budget, neighbourhoods)
        if not self._is_settled(placement):
            placement = neighbourhoods.improve(placement, budget, PATIENCE)
        return placement

    def _anneal(self, placement: Placement, budget: Budget, neighbourhoods: Neighbourhoods) -> Placement:
        # Importing numba takes a while, which small inputs are spared.
        from kubeplace.solver.search import compiling
        from kubeplace.solver.search.campaign import campaign

        if not compiling.is_compiled() and not budget.clock.counts_work:
            compiling.compile_in_background()
            self.context.announce("compiling the local search for later runs", placement)
            while not compiling.is_compiled():
                if budget.is_over() or self._is_settled(placement):
                    return placement
                placement = neighbourhoods.improve(placement, budget.next(1), PATIENCE)
        compiling.compile_now()
        return campaign(self.context, self.knowledge, placement, budget, neighbourhoods)

    def _improve_score(self, placement: Placement, whole_budget: Budget) -> Placement:
        context, budget = self.context, whole_budget
        found = self._descend(placement, budget)
        context.announce("descent", found)
        if not self.is_limit_set:
            budget = budget.next(UNASKED_SCORE_SECONDS if cell_count(self.problem) > MOST_WHOLE_CELLS else 0)
        if budget.left > 0.3:
            polished = Neighbourhoods(context, self.problem.tiers).improve(found, budget.share(0.8), PATIENCE)
            if context.is_better(polished, found):
                found = self._descend(polished, whole_budget)
        return found

    def _descend(self, placement: Placement, budget: Budget) -> Placement:
        context, step = self.context, 4e-5 + 5e-8 * self.problem.node_count
        found = descend(self.problem, context.score, placement, lambda: budget.tick(step), context.rng)
        return self.problem.canonical(found)
