"""CP-SAT on a few nodes at a time. It knows every rule, so it also serves the pods that the annealer leaves alone."""

from dataclasses import dataclass

import numpy as np

from kubeplace.solver.cpsat.model import Sum
from kubeplace.solver.cpsat.objective import Objectives, merged
from kubeplace.solver.cpsat.solving import Effort, hint, minimise
from kubeplace.solver.cpsat.variables import Variables
from kubeplace.solver.problem.arrays import Integers, Placement
from kubeplace.solver.problem.problem import Tier
from kubeplace.solver.problem.state import State
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.focus import FOCUSES, Focus

SECONDS_EACH = 0.15
MOST_WAITING = 12
MOST_CELLS = 4000


@dataclass
class Operator:
    focus: Focus
    size: float = 5.0
    """In nodes. It grows while runs end in a proof."""
    promise: float = 1.0


@dataclass(frozen=True)
class Result:
    placement: Placement | None
    """None if nothing better was found."""
    is_proved: bool
    work: float


class Neighbourhoods:
    def __init__(self, context: Context, tiers: tuple[Tier, ...]) -> None:
        self.context, self.tiers = context, tiers
        self.operators = [Operator(focus) for focus in FOCUSES]

    def improve(self, placement: Placement, budget: Budget, patience: int) -> Placement:
        """Stops after `patience` neighbourhoods in a row have brought nothing."""
        context, state, idle = self.context, State(self.context.problem, placement), 0
        while idle < patience and not budget.is_over():
            base, choices = state.placement.copy(), self._choose(state)
            efforts = [context.effort(budget.next(SECONDS_EACH), presolve=False) for _ in choices]
            nodes = [nodes for _, nodes in choices]
            waiting = [self._waiting(base, chosen) for chosen in nodes]
            results = list(context.pool.map(self._solve, [base] * len(nodes), nodes, waiting, efforts))
            budget.charge(max((result.work for result in results), default=0) + 1e-7 * len(base) + 1e-3)
            idle += max(1, len(results))
            for (operator, _), result in zip(choices, results, strict=True):
                operator.size = min(40, max(2, operator.size * (1.05 if result.is_proved else 0.9)))
                gained = result.placement is not None and _merge(state, base, result.placement)
                operator.promise = 0.9 * operator.promise + 0.1 * gained + 0.002
                idle *= not gained
            if not idle:
                state = State(context.problem, context.problem.canonical(state.placement))
                context.announce("neighbourhoods", state.placement)
        return state.placement

    def _choose(self, state: State) -> list[tuple[Operator, Integers]]:
        """One neighbourhood for each thread, with no node in two."""
        rng, taken = self.context.rng, np.zeros(state.problem.node_count, bool)
        choices: list[tuple[Operator, Integers]] = []
        for _ in range(4 * self.context.threads):
            promise = np.array([operator.promise for operator in self.operators])
            operator = self.operators[rng.choice(len(promise), p=promise / promise.sum())]
            nodes = operator.focus(state, round(operator.size), rng)
            if not len(nodes):
                operator.promise = max(1e-4, operator.promise / 4)
            elif not taken[nodes].any() and len(choices) < self.context.threads:
                taken[nodes] = True
                choices.append((operator, nodes))
        return choices

    def _waiting(self, placement: Placement, nodes: Integers) -> Integers:
        """Some of the Pending pods that may use these nodes."""
        problem = self.context.problem
        pods = problem.free_pods[placement[problem.free_pods] < 0]
        pods = pods[problem.masks[:, nodes].max(axis=1)[problem.mask_of[problem.class_of[pods]]]]
        return self.context.rng.permutation(pods)[:MOST_WAITING]

    def _solve(self, placement: Placement, nodes: Integers, waiting: Integers, effort: Effort) -> Result:
        problem = self.context.problem
        pods = problem.free_pods[np.isin(placement[problem.free_pods], nodes)]
        # On crowded nodes only some pods take part, the moved ones first.
        pods = np.random.default_rng(effort.seed).permutation(pods)
        pods = pods[np.argsort(placement[pods] == problem.home[pods], kind="stable")[: MOST_CELLS // len(nodes)]]
        variables = Variables(problem, placement, np.union1d(pods, waiting), nodes)
        objectives = Objectives(variables, self.context.score)
        return _lexicographic(variables, merged([objectives.of(tier) for tier in self.tiers]), effort)


def _lexicographic(variables: Variables, objectives: list[Sum], effort: Effort) -> Result:
    best, is_proved, work = None, True, 0.0
    for objective in objectives:
        if best is None:
            variables.model.at_most(objective, objective.hint)
        outcome = minimise(variables.model, objective, effort)
        is_proved, work = is_proved and outcome.is_proved, work + outcome.work
        if outcome.solution is None:
            break
        if best is not None or outcome.value(objective) < objective.hint:
            best = variables.read(outcome.value)
            hint(variables.model, outcome.solution)
            variables.model.at_most(objective, outcome.value(objective))
    return Result(best, is_proved, work)


def _merge(state: State, base: Placement, found: Placement) -> bool:
    """Applies one thread's gain, if it still holds beside those of the others."""
    changed = np.flatnonzero(found != base)
    is_first = np.array_equal(state.placement, base)
    if (state.placement[changed] != base[changed]).any():
        return False
    return state.try_moves(list(zip(changed.tolist(), found[changed].tolist(), strict=True)), keep_repairs=not is_first)
