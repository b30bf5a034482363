"""CP-SAT on the whole problem, tier by tier. This is where proofs come from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from kubeplace.solver.cpsat.model import Sum
from kubeplace.solver.cpsat.objective import Objectives
from kubeplace.solver.cpsat.solving import Outcome, hint, minimise
from kubeplace.solver.cpsat.variables import Variables
from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.problem import Measure, Problem, Tier
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context

MOST_RETRIES = 30


class Reach(Enum):
    """What came of putting a placement's moves in order."""

    REACHED = auto()
    NOT_FOUND = auto()
    IMPOSSIBLE = auto()


@dataclass
class Proof:
    """Lower bounds on the first tiers. Each holds for every plan that meets the bounds before it."""

    bounds: list[int] = field(default_factory=list)
    is_partial: bool = False
    """The last bound may be below its tier's optimum."""
    least_price: int = 0
    """The bound on the price of the kept nodes alone, under the same condition as the COST tier's."""


def cell_count(problem: Problem) -> int:
    """About how many variables the whole model has."""
    return int(problem.masks.sum(axis=1)[problem.mask_of[problem.free]].sum())


class WholeModel:
    def __init__(self, context: Context, offer: Callable[[Placement], Reach], score_effort: float) -> None:
        """`score_effort` caps the search on the score, which can take far longer to prove than to get right."""
        self.context, self.offer, self.score_effort = context, offer, score_effort
        self.proof = Proof()
        self.is_exhausted = False
        """The model's optimum was reached. Even where that proves nothing, no other method can do better."""

    def solve(self, placement: Placement, budget: Budget) -> None:
        """Starts with the relaxed model. If no order is found for its optimum, goes on with the narrower one."""
        relaxed, is_proof = True, self.context.problem.exact
        shunned: list[Placement] = []
        for _ in range(MOST_RETRIES):
            if budget.is_over():
                return
            proof = Proof()
            failure = self._solve_tiers(self._objectives(placement, relaxed, shunned), proof, budget)
            if is_proof and proof.bounds:
                self.proof = proof
            if failure is None:
                self.is_exhausted = len(proof.bounds) == len(self.context.problem.tiers) and not proof.is_partial
                return
            shunned.append(failure[0])
            if failure[1] is Reach.NOT_FOUND:
                relaxed, is_proof = False, False

    def _objectives(self, placement: Placement, relaxed: bool, shunned: list[Placement]) -> Objectives:
        problem = self.context.problem
        variables = Variables(problem, placement, problem.free_pods, np.arange(problem.node_count), relaxed=relaxed)
        objectives = Objectives(variables, self.context.score)
        for other in shunned:
            variables.differ_from(other)
        return objectives

    def _solve_tiers(self, objectives: Objectives, proof: Proof, budget: Budget) -> tuple[Placement, Reach] | None:
        """Returns the first placement found that could not be reached."""
        variables, all_proved = objectives.variables, True
        found: Placement | None = None
        tiers = self.context.problem.tiers
        for tier in tiers:
            is_score = tier.measure is Measure.SCORE
            if is_score and found is not None and (reach := self.offer(found)) is not Reach.REACHED:
                return found, reach
            if tier == Tier(Measure.COST) and all_proved and self.context.problem.move_price:
                proof.least_price = self._minimise(objectives, objectives.price, budget.share(0.2)).bound
            objective = objectives.of(tier)
            if objective.variables or found is None:
                share = budget.share(1.0 if tier == tiers[-1] else 0.7)
                outcome = self._minimise(
                    objectives, objective, share.next(self.score_effort) if is_score else share, is_score
                )
                if outcome.solution is None:
                    break
                found = variables.read(outcome.value)
                variables.model.at_most(objective, outcome.value(objective))
                hint(variables.model, outcome.solution)
                if all_proved and not outcome.is_proved and not is_score:
                    # The model leaves out what no decision changes, which can only lower this bound.
                    proof.bounds.append(outcome.bound)
                    proof.is_partial = True
                all_proved &= outcome.is_proved
                if all_proved and tier.measure is Measure.COST:
                    # Where floors overlap, the model may keep cheaper empty nodes than `Problem.kept` finds.
                    proof.bounds.append(outcome.value(objective))
                    continue
            if all_proved:
                proof.bounds.append(self.context.value(tier, found))
        if found is not None and (reach := self.offer(found)) is not Reach.REACHED:
            return found, reach
        return None

    def _minimise(self, objectives: Objectives, objective: Sum, budget: Budget, is_score: bool = False) -> Outcome:
        # The score's relaxation is tight as it stands, and presolving its many fillings takes longer than solving.
        effort = self.context.effort(budget, workers=1 if is_score else 8, presolve=not is_score)
        outcome = minimise(objectives.variables.model, objective, effort)
        budget.charge(outcome.work)
        return outcome
