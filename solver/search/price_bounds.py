"""Lower bounds on the price of the kept nodes, with or without a charge for each move."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from kubeplace.solver.cpsat.model import Model, Sum
from kubeplace.solver.cpsat.solving import minimise
from kubeplace.solver.problem.arrays import Floats, Integers, group
from kubeplace.solver.search.aggregate import Aggregate, number_rows
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.covers import necessary_covers
from kubeplace.solver.search.relaxation import ROUNDING, Relaxation, Valuation
from kubeplace.solver.search.tolls import Appraisal, appraise

PRECISION = 10**7
WHOLE_NODES_SECONDS = 0.1


@dataclass
class PriceBounds:
    """For the plans that place the required pods. Each method sees something that the others miss."""

    context: Context
    aggregate: Aggregate
    required: Integers
    budget: Budget

    def least(self, move_price: int) -> int:
        """`move_price` is zero or the problem's."""
        by_tolls = ceil(self.appraisal.least_cost) if move_price and self.required.any() else 0
        return max(self.by_kinds(move_price), self.by_whole_nodes, by_tolls)

    @cached_property
    def valuation(self) -> Valuation:
        return Relaxation(self.aggregate, self.required, 0 * self.required).valuation(self.budget.share(0.2))

    @cached_property
    def appraisal(self) -> Appraisal:
        return appraise(self.aggregate, self.required, self.valuation.market, self.budget.share(0.1))

    def by_kinds(self, move_price: int) -> int:
        """It counts only the moves off freed nodes.

        A move limit works like a surcharge that is paid back for each move allowed. The best one is about the saving
        for each move on the first node that the limit leaves out.
        """
        aggregate, required, worth = self.aggregate, self.required, self.valuation
        market, most_moves = worth.market, aggregate.problem.max_moves
        idle = market.least_idle(required, aggregate.must_keep)
        demand = float(worth.pod[required > 0] @ required[required > 0]) + market.least_worth(idle)
        least = self._cheapest_cover(worth.node, demand, move_price)
        moves = aggregate.residents * ~aggregate.must_keep
        if most_moves is not None and most_moves < moves.sum():
            savings = np.sort(np.repeat(aggregate.problem.price // moves.clip(1), moves))
            surcharge = max(0, int(savings[-1 - most_moves]) - move_price)
            # So many nodes stay that most resources abound, and would hide the one that does not.
            singly = zip(market.room.T, required @ market.need + idle, strict=True)
            for supply, needed in [(worth.node, demand), *singly]:
                charged = self._cheapest_cover(supply * 1.0, needed * (1 - ROUNDING), move_price + surcharge)
                least = max(least, charged - surcharge * most_moves)
        return least

    def _cheapest_cover(self, supply: Floats, demand: float, move_price: int) -> int:
        """Keeps the nodes that must stay, then fractions of those that supply the most for their cost."""
        aggregate = self.aggregate
        cost = aggregate.problem.price - move_price * aggregate.residents
        kept = aggregate.must_keep | (cost <= 0)
        others = np.flatnonzero(~kept & (supply > 0))
        others = others[np.argsort(cost[others] / supply[others])]
        gathered, paid = (np.append(0.0, np.cumsum(column[others])) for column in (supply, cost))
        grain = max(1, int(np.gcd.reduce(cost[~kept])))
        certain = int(cost[kept].sum()) + move_price * int(aggregate.residents.sum())
        return certain + grain * ceil(float(np.interp(demand - supply[kept].sum(), gathered, paid)) / grain - 1e-9)

    @cached_property
    def by_whole_nodes(self) -> int:
        """The cheapest numbers of like nodes that meet every cover, so each pool and zone rounds up on its own."""
        price, must_keep, model = self.aggregate.problem.price, self.aggregate.must_keep, Model()
        covers = necessary_covers(self.aggregate, self.required)
        shares = np.array([np.ceil(cover.supply / cover.demand * PRECISION) for cover in covers]).clip(0, PRECISION)
        sort_of = number_rows(np.column_stack([self.aggregate.kind_of, *(shares > 0)]))
        sorts = [nodes for nodes in group(np.where(must_keep, -1, sort_of), sort_of.max() + 1) if len(nodes)]
        kept = [(nodes, model.integer(0, len(nodes), len(nodes))) for nodes in sorts]
        for row in shares:
            supply = Sum.weighted((int(row[nodes].max()), count) for nodes, count in kept)
            model.at_least(supply, PRECISION - int(row[must_keep].sum()))
        cost = Sum.weighted(((int(price[nodes].min()), count) for nodes, count in kept), int(price[must_keep].sum()))
        outcome = minimise(model, cost, self.context.effort(self.budget.next(WHOLE_NODES_SECONDS)))
        self.budget.charge(outcome.work)
        return outcome.bound
