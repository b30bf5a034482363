"""The linear program that chooses among fillings."""

import numpy as np
from ortools.linear_solver import pywraplp

from kubeplace.solver.problem.arrays import Floats, Integers, Placement
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.fillings.items import Items
from kubeplace.solver.search.fillings.pricing import best_fillings
from kubeplace.solver.search.linear import is_solved, linear_program

PENDING_COST = 12.0
"""In moves, for a pod of the lowest priority."""
PRIORITY_FACTOR = 4.0
LEAST_JOBS = 60
SMOOTHING = 0.93
PRICING_STEPS = 3000
"""In one round, over all jobs."""


class Master:
    """A column is one filling's difference from what its kind of node holds today. It costs a move for each leaver."""

    def __init__(self, context: Context, items: Items, placement: Placement) -> None:
        """It starts with the fillings of `placement`."""
        self.context, self.items = context, items
        self.solver = solver = linear_program()
        self.columns: list[tuple[int, Integers, pywraplp.Variable]] = []
        self._known: set[tuple[int, bytes]] = set()
        self._kind_rows: dict[int, pywraplp.Constraint] = {}
        self._item_rows = []
        problem = context.problem
        self._dearest = PENDING_COST * PRIORITY_FACTOR ** min(6, problem.level.max() + 1)
        for pods in items.members:
            levels = problem.level[problem.class_of[pods]]
            row = solver.Constraint(int((levels >= 0).sum()), solver.infinity())
            self._item_rows.append(row)
            # Level -1 is the running pods, which go without a seat only where the dive has left no other way.
            for level, count in zip(*np.unique(levels, return_counts=True), strict=True):
                without = solver.NumVar(0, int(count), "")
                row.SetCoefficient(without, 1)
                solver.Objective().SetCoefficient(
                    without, max(PENDING_COST, self._dearest / PRIORITY_FACTOR ** (level + 1))
                )
        self._mean_value = np.zeros(items.count)
        self.cost = np.inf
        self.value = np.zeros(items.count)
        """By item: what the last solution would give for one more seat."""
        for kind, filling in zip(items.kind_of.tolist(), items.contents(placement), strict=True):
            self.add(kind, filling)
        self.settle(np.zeros(0, np.int64))

    def add(self, kind: int, filling: Integers) -> bool:
        change = filling - self.items.residents[kind]
        if not change.any() or (key := (kind, change.tobytes())) in self._known:
            return False
        self._known.add(key)
        solver = self.solver
        if kind not in self._kind_rows:
            self._kind_rows[kind] = solver.Constraint(-solver.infinity(), int(self.items.nodes[kind]))
        variable = solver.NumVar(0, solver.infinity(), "")
        self._kind_rows[kind].SetCoefficient(variable, 1)
        solver.Objective().SetCoefficient(variable, -int(change[change < 0].sum()))
        for item in np.flatnonzero(change).tolist():
            self._item_rows[item].SetCoefficient(variable, int(change[item]))
        self.columns.append((kind, filling, variable))
        return True

    def generate(self, budget: Budget, patience: int) -> Floats:
        """Adds columns until `patience` rounds in a row gain next to nothing. Returns each column's amount."""
        idle, self.cost = 0, np.inf
        while True:
            if not is_solved(self.solver, budget):
                self.cost = np.finfo(float).max
                return np.array([variable.lb() for _, _, variable in self.columns])
            amounts = np.array([variable.solution_value() for _, _, variable in self.columns])
            idle = idle + 1 if self.solver.Objective().Value() > self.cost - 0.02 else 0
            self.cost = self.solver.Objective().Value()
            self.value = np.array([row.dual_value() for row in self._item_rows]).clip(0)
            if idle >= patience or budget.is_over() or not self._price(budget):
                return amounts

    def _price(self, budget: Budget) -> bool:
        items, context, value = self.items, self.context, self.value
        # The program's prices leap from corner to corner. Fillings found at their recent mean last longer.
        self._mean_value = SMOOTHING * self._mean_value + (1 - SMOOTHING) * value
        rent = np.zeros(len(items.nodes))
        rent[list(self._kind_rows)] = [-row.dual_value() for row in self._kind_rows.values()]
        kinds = np.flatnonzero(self.spare)
        kinds = np.repeat(kinds, -(-LEAST_JOBS // max(1, len(kinds))))
        steps, seeds = max(6, PRICING_STEPS // max(1, len(kinds))), context.rng.integers(2**31, size=2)

        def price(jobs: Integers, value: Floats, seed: int) -> Integers:
            most = np.minimum(items.most[jobs], items.residents[jobs] + self.unseated)
            return best_fillings(items.need, value, items.room[jobs], items.residents[jobs], most, steps, seed)

        fillings = np.concatenate(list(context.pool.map(price, [kinds, kinds], [value, self._mean_value], seeds)))
        kinds = np.tile(kinds, 2)
        budget.charge(1e-8 * steps * len(kinds) * items.count)
        change = fillings - items.residents[kinds]
        gain = change @ value + change.clip(None, 0).sum(axis=1) - rent[kinds]
        best = np.argsort(-gain, kind="stable")[: 2 * max(items.count, LEAST_JOBS)]
        return sum(self.add(int(kinds[job]), fillings[job].copy()) for job in best if gain[job] > 1e-4) > 0

    def settle(self, settled: Integers) -> None:
        """Holds each column at no less than its amount."""
        self.spare = self.items.nodes.copy()
        self.unseated = np.array([len(pods) for pods in self.items.members])
        for index in np.flatnonzero(settled).tolist():
            kind, filling, _ = self.columns[index]
            self.spare[kind] -= settled[index]
            self.unseated -= settled[index] * (filling - self.items.residents[kind]).clip(0)
        self.unseated.clip(0, out=self.unseated)
        for (_, _, variable), amount in zip(self.columns, self.padded(settled).tolist(), strict=True):
            variable.SetLb(amount)

    def padded(self, amounts: Integers) -> Integers:
        """With zeros for the columns added since."""
        return np.pad(amounts, (0, len(self.columns) - len(amounts)))
