"""Picks the nodes to keep: the cheapest set that covers the pods' needs with a margin, and forces the fewest moves."""

import numpy as np

from kubeplace.solver.cpsat.model import Model, Sum
from kubeplace.solver.cpsat.solving import minimise
from kubeplace.solver.problem.arrays import Floats, Mask, Placement, group
from kubeplace.solver.problem.problem import Problem
from kubeplace.solver.search.aggregate import number_rows
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.covers import Cover, necessary_covers
from kubeplace.solver.search.knowledge import Knowledge
from kubeplace.solver.search.linear import is_solved, linear_program
from kubeplace.solver.search.relaxation import Relaxation, Valuation
from kubeplace.solver.search.tolls import Appraisal

MOST_ROUNDS = 5
MOST_LEEWAY = 20
PRECISION = 100_000
FIRST_MARGIN = 0.02
PROPORTIONS_WORTH = 0.005
"""The share of the cost up to which the tolls' mix of nodes is preferred. They know no rule, floor or move limit."""


class NodeChooser:
    def __init__(self, context: Context, knowledge: Knowledge, placement: Placement, budget: Budget) -> None:
        self.context, problem, aggregate = context, context.problem, context.aggregate
        self.placed = placed = aggregate.placed(placement)
        self.relaxation = Relaxation(aggregate, placed, 0 * placed)
        self.margin = FIRST_MARGIN
        self.leeway = 4
        """How far the integer program may stray from the linear one, in nodes of each kind."""
        self.must_keep = aggregate.must_keep.copy()
        self.residents = aggregate.residents
        # Where moves are free they still break ties.
        self.cost = problem.price - max(problem.move_price, problem.price.max() / 1e5) * self.residents
        # A margin spares moves, so where a node is dear for its few pods, as with GPUs, little of one pays.
        pods, price = (np.bincount(aggregate.kind_of, column) for column in (self.residents + 1, problem.price + 1))
        self._margin_share = (2 * pods / price * price.sum() / pods.sum()).clip(0.05, 1)[aggregate.kind_of]
        self.covers = necessary_covers(aggregate, placed)
        self.covers += self._priced(self.relaxation.valuation(budget))
        self._proportions: list[Cover] = []
        if problem.move_price:
            appraisal = knowledge.price_bounds(placed).appraisal
            self.cost = problem.price - problem.move_price * appraisal.staying
            self.covers += self._priced(appraisal)
            self._proportions = _proportions(problem, appraisal)

    def _priced(self, worth: Valuation | Appraisal) -> list[Cover]:
        pods = worth.pod[self.placed > 0]
        demand = float(pods @ self.placed[self.placed > 0])
        return [Cover(worth.node, demand, slice(None), pods[pods > 0].min())] if demand and worth.node.any() else []

    def choose(self, budget: Budget, most_evicted: int | None) -> Mask:
        """`most_evicted` limits the pods on the nodes left out.

        Sums of single resources miss that a node's mix may not suit the pods. The linear program sees it, and each time
        that it does, its prices become one more cover.
        """
        for round_number in range(MOST_ROUNDS):
            kept = self._cheapest(budget.share(1 / min(3, MOST_ROUNDS - round_number)), most_evicted)
            lacking = self._priced(self.relaxation.tightest(kept, budget))
            known = min((cover.surplus(kept) for cover in self.covers if cover.resource is not None), default=0)
            if not lacking or lacking[0].surplus(kept) > 0.8 * min(self._margin_of(lacking[0]), known):
                break
            self.covers += lacking
        return kept

    def _margin_of(self, cover: Cover) -> float:
        return cover.wanted(self.margin * self._margin_share) / cover.demand - 1

    def _cheapest(self, budget: Budget, most_evicted: int | None) -> Mask:
        usable, covers = ~self.context.problem.drained | self.must_keep, list(self.covers)
        if most_evicted is not None and (staying := int(self.residents.sum()) - most_evicted) > 0:
            covers.append(Cover(self.residents * 1.0, staying))
        supply = self._supply(covers, usable)
        fractions = self._fractions(supply, usable, budget)
        if self._proportions:
            guided_supply = self._supply(covers + self._proportions, usable)
            guided = self._fractions(guided_supply, usable, budget)
            if self.cost @ (guided - fractions) <= PROPORTIONS_WORTH * (self.context.problem.price @ fractions):
                supply, fractions = guided_supply, guided
        return self._round(supply, usable, fractions, budget)

    def _supply(self, covers: list[Cover], usable: Mask) -> Floats:
        """Each node's share of what each cover wants. One that cannot be met asks for all nodes that supply it."""
        supply = np.array([cover.supply * usable / cover.wanted(self.margin * self._margin_share) for cover in covers])
        supply = supply.reshape(len(covers), len(usable))
        supply /= supply.sum(axis=1, keepdims=True).clip(1e-30, 1)
        shares: Floats = supply[supply.any(axis=1)]
        return shares

    def _fractions(self, supply: Floats, usable: Mask, budget: Budget) -> Floats:
        solver = linear_program()
        kept = [solver.NumVar(int(low), int(high), "") for low, high in zip(self.must_keep, usable, strict=True)]
        for variable, cost in zip(kept, self.cost / self.context.problem.price.max(), strict=True):
            solver.Objective().SetCoefficient(variable, cost)
        for shares in supply:
            row = solver.Constraint(1 - 1e-9, solver.infinity())
            for node in np.flatnonzero(shares > 1e-12).tolist():
                row.SetCoefficient(kept[node], shares[node])
        if not is_solved(solver, budget):
            return usable * 1.0
        return np.array([variable.solution_value() for variable in kept])

    def _round(self, supply: Floats, usable: Mask, fractions: Floats, budget: Budget) -> Mask:
        """Lets CP-SAT settle the nodes at the edge of each kind: the worst ones kept, and the best ones left out."""
        kept, model = fractions > 1e-6, Model()
        kind_of = np.where(usable & ~self.must_keep, self.context.aggregate.kind_of, -1)
        open_: dict[int, Sum] = {}
        for nodes in group(kind_of, self.context.aggregate.kind_count):
            nodes = nodes[np.lexsort((self.cost[nodes], -fractions[nodes]))]
            edge = int(kept[nodes].sum())
            previous = None
            for node in nodes[max(0, edge - self.leeway) : edge + self.leeway].tolist():
                open_[node] = model.boolean(kept[node])
                if previous is not None and np.array_equal(supply[:, node], supply[:, previous]):
                    model.at_most(open_[node] - open_[previous], 0)
                previous = node
        settled = kept.copy()
        settled[list(open_)] = False
        for shares in supply * PRECISION * len(kept):
            terms = [(int(np.ceil(shares[node])), chosen) for node, chosen in open_.items()]
            model.at_least(Sum.weighted(terms), int(PRECISION * len(kept) - shares[settled].sum()))
        cost = Sum.weighted((round(self.cost[node]), chosen) for node, chosen in open_.items())
        outcome = minimise(model, cost, self.context.effort(budget.next(0.025 * self.leeway)))
        budget.charge(outcome.work)
        if outcome.solution is not None:
            kept[list(open_)] = [outcome.value(chosen) for chosen in open_.values()]
        return kept

    def try_harder(self, factor: float) -> None:
        """For when no choice looks better than the best: narrows every margin, and widens the search."""
        self.margin *= factor
        self.leeway = min(MOST_LEEWAY, self.leeway + 2)
        for cover in self.covers:
            cover.least_margin *= factor

    def widen_margins(self, kept: Mask, overloads: Mask) -> None:
        """After `kept` proved too tight: blames the covers in whose nodes overloads are most common."""
        covers = [cover for cover in self.covers if cover.resource is not None and (kept & (cover.supply > 0)).any()]
        shares = [_share(overloads[kept & (cover.supply > 0), cover.resource]) for cover in covers]
        blamed = [cover for cover, share in zip(covers, shares, strict=True) if share > 0.5 * max(shares)]
        tightest = min((cover.surplus(kept) for cover in blamed), default=0)
        for cover in blamed:
            if (surplus := cover.surplus(kept)) < 1.5 * tightest + 0.005:
                cover.least_margin = max(cover.least_margin, 1.2 * surplus + 0.001)


def _share(overloads: Mask) -> float:
    """Of the nodes, those with any overload."""
    return float(overloads.reshape(len(overloads), -1).any(axis=1).mean())


def _proportions(problem: Problem, appraisal: Appraisal) -> list[Cover]:
    """Nearly as many nodes of each size as the program keeps, since its tolls hold only for about that mix."""
    size_of = number_rows(np.column_stack([problem.price, problem.capacity[:, :2]]))
    counts = np.floor(0.98 * np.bincount(size_of, appraisal.kept) - 1)
    return [Cover((size_of == size) * 1.0, counts[size]) for size in np.flatnonzero(counts > 0).tolist()]
