"""A linear program over merged classes and node kinds, which puts a price on each resource of each kind.

The program only suggests prices. What they prove is worked out from the true classes and nodes, so neither the merging
nor the solver's tolerances can make a bound false.
"""

from dataclasses import dataclass

import numpy as np
from ortools.linear_solver import pywraplp

from kubeplace.solver.problem.arrays import Floats, Integers, Mask
from kubeplace.solver.search.aggregate import NO_CAP, Aggregate, first_of_each, number_rows
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.linear import is_solved, linear_program

MOST_VARIABLES = 9000
MOST_SEAT_COLUMNS = 4
HAIR = 1e-5
"""Extra room in the program. In a pool that is exactly full any high price is optimal, and would drown the others."""
ROUNDING = 1e-9
"""Floating-point sums are trusted up to this share."""


@dataclass(frozen=True)
class Market:
    """Things that pods need and nodes hold, a column each, at a price for each node."""

    need: Integers
    """By free class."""
    room: Integers
    price: Floats

    def least_idle(self, required: Integers, must_keep: Mask) -> Integers:
        """By column. Room comes in whole nodes: nine GPUs on nodes of four leave three idle."""
        grain = np.gcd.reduce(self.room[~must_keep], axis=0).clip(1)
        idle: Integers = (self.room[must_keep].sum(axis=0) - required @ self.need) % grain
        return idle

    def least_worth(self, room: Integers) -> float:
        """Of so much room in each column, wherever it is."""
        return float(room @ np.where(self.room > 0, self.price, self.price.max()).min(axis=0)) * (1 - ROUNDING)


@dataclass(frozen=True)
class Valuation:
    """In every placement, the pods are worth no more than the nodes that hold them."""

    pod: Floats
    """By free class; infinite if it fits nowhere."""
    node: Floats
    market: Market
    left_out: Floats
    """By free class: the share of its pods that the program left without a node."""


def _merge(aggregate: Aggregate, is_optional: Integers) -> Integers:
    """Numbers the classes by item, merging no more than it takes to keep the program small."""
    reach, need = number_rows(aggregate.reach), number_rows(aggregate.need)
    own = np.arange(1, len(reach) + 1)
    reachable = aggregate.reach @ np.bincount(aggregate.kind_of)
    total = aggregate.bulk.sum(axis=1, keepdims=True).clip(1e-30)
    keys = [
        [need, own * (aggregate.cap < aggregate.size)],
        [need, own * (aggregate.size > 0.1 * reachable * aggregate.cap)],
    ]
    for grain in (256, 64, 16, 4, 1):
        # Required pods differ only in their mix of resources; the optional are counted, so their size matters too.
        size = is_optional * np.round(np.log2(total[:, 0]) * grain / 4)
        keys.append([number_rows(np.ceil(aggregate.bulk / total * grain)), size.astype(np.int64)])
    for key in keys:
        item_of = number_rows(np.column_stack([reach, is_optional, *key]))
        if aggregate.reach[first_of_each(item_of)].sum() <= MOST_VARIABLES:
            break
    return item_of


class Relaxation:
    """Minimises the optional pods left out or, if there are none, the price of the nodes that hold the required."""

    def __init__(self, aggregate: Aggregate, required: Integers, optional: Integers) -> None:
        self.aggregate = aggregate
        self._stretch: tuple[pywraplp.Variable, list[pywraplp.Constraint]] | None = None
        self.item_of = item_of = _merge(aggregate, (optional > 0).astype(np.int64))
        example = first_of_each(item_of)
        count = np.bincount(item_of, required + optional)
        need = np.stack([np.bincount(item_of, column * (required + optional)) for column in aggregate.need.T], axis=1)
        need = need / count.clip(1)[:, None]
        self.most = self._most_on_a_node(aggregate, example)
        nodes = np.bincount(aggregate.kind_of)
        room = np.stack([np.bincount(aggregate.kind_of, column) / nodes for column in aggregate.room.T], axis=1)
        self.unit = room.clip(1)

        self.solver = solver = linear_program()
        objective, price = solver.Objective(), np.bincount(aggregate.kind_of, aggregate.problem.price) / nodes
        self.price_unit = 1.0 if optional.any() else max(1.0, price.max())
        least = nodes if optional.any() else np.bincount(aggregate.kind_of, aggregate.must_keep)
        self.on = [solver.NumVar(float(low), float(high), "") for low, high in zip(least, nodes, strict=True)]
        self.capacity_rows = [[solver.Constraint(-solver.infinity(), 0) for _ in row] for row in room]
        for kind, on in enumerate(self.on):
            objective.SetCoefficient(on, 0.0 if optional.any() else price[kind] / self.price_unit)
            for resource, row in enumerate(self.capacity_rows[kind]):
                row.SetCoefficient(on, -(1 + HAIR) * room[kind, resource] / self.unit[kind, resource])

        self.count, self.seats, self.left_out = count, {}, {}
        self.seat_rows: dict[tuple[int, int], pywraplp.Constraint] = {}
        spare = np.bincount(item_of, optional)
        for item in np.flatnonzero(count).tolist():
            row, left_out = solver.Constraint(count[item], count[item]), solver.NumVar(0, solver.infinity(), "")
            row.SetCoefficient(left_out, 1)
            self.left_out[item] = left_out
            # Leaving out a required pod is possible at a high cost, so that there are always prices.
            objective.SetCoefficient(left_out, 1 if spare[item] else 1000)
            used = np.flatnonzero(need[item]).tolist()
            for kind in np.flatnonzero(aggregate.reach[example[item]]).tolist():
                self.seats[item, kind] = seats = solver.NumVar(0, solver.infinity(), "")
                row.SetCoefficient(seats, 1)
                shares = (need[item] / self.unit[kind]).tolist()
                for resource in used:
                    self.capacity_rows[kind][resource].SetCoefficient(seats, shares[resource])

    def valuation(self, budget: Budget) -> Valuation:
        aggregate = self.aggregate
        resource_price: Floats = np.zeros(aggregate.most_room.shape)
        seat_price: Floats = np.zeros(self.most.shape)
        left_out: Floats = np.zeros(len(self.most))
        while is_solved(self.solver, budget):
            resource_price, seat_price, left_out = *self._prices(), self._shares_left_out()
            if budget.is_over() or not self._add_violated_seat_limits():
                break
        by_kind = aggregate.need @ resource_price.T + seat_price[self.item_of]
        seats = (seat_price * self.most).sum(axis=0)
        return Valuation(
            pod=np.where(aggregate.reach, by_kind, np.inf).min(axis=1) * (1 - ROUNDING),
            node=(aggregate.room * resource_price[aggregate.kind_of]).sum(axis=1) + seats[aggregate.kind_of],
            market=self._market(resource_price, seat_price),
            left_out=left_out[self.item_of],
        )

    def tightest(self, kept: Mask, budget: Budget) -> Valuation:
        """The prices at which these nodes have the least to spare. From now on the program minimises their stretch."""
        solver = self.solver
        if self._stretch is None:
            self._stretch = solver.NumVar(0, solver.infinity(), ""), [solver.Constraint(0, 0) for _ in self.on]
            solver.Objective().SetCoefficient(self._stretch[0], len(kept))
            for on, row in zip(self.on, self._stretch[1], strict=True):
                on.SetBounds(0, solver.infinity())
                row.SetCoefficient(on, 1)
                solver.Objective().SetCoefficient(on, 0)
        for row, nodes in zip(self._stretch[1], np.bincount(self.aggregate.kind_of, kept), strict=True):
            row.SetCoefficient(self._stretch[0], -nodes)
        return self.valuation(budget)

    def _most_on_a_node(self, aggregate: Aggregate, example: Integers) -> Integers:
        """By item and kind."""
        least = aggregate.need[example]
        np.minimum.at(least, self.item_of, aggregate.need)
        fitting = np.where(least[:, None] > 0, aggregate.most_room // least.clip(1)[:, None], NO_CAP).min(axis=2)
        most: Integers = np.minimum(fitting, np.bincount(self.item_of, aggregate.cap).astype(np.int64)[:, None])
        return most

    def _prices(self) -> tuple[Floats, Floats]:
        resource = np.array([[-row.dual_value() for row in rows] for rows in self.capacity_rows]) / self.unit
        seat = np.zeros(self.most.shape)
        for cell, row in self.seat_rows.items():
            seat[cell] = -row.dual_value()
        return resource.clip(0) * self.price_unit, seat.clip(0) * self.price_unit

    def _market(self, resource_price: Floats, seat_price: Floats) -> Market:
        """The resources, and seats for the few items whose limit on each node matters most."""
        aggregate, worth = self.aggregate, seat_price.max(axis=1) * self.count
        items = np.argsort(-worth, kind="stable")[: min(MOST_SEAT_COLUMNS, np.count_nonzero(worth))]
        return Market(
            need=np.column_stack([aggregate.need, self.item_of[:, None] == items]),
            room=np.column_stack([aggregate.room, self.most[items].T[aggregate.kind_of]]),
            price=np.column_stack([resource_price, seat_price[items].T])[aggregate.kind_of],
        )

    def _shares_left_out(self) -> Floats:
        shares = np.zeros(len(self.count))
        for item, left_out in self.left_out.items():
            shares[item] = left_out.solution_value() / self.count[item]
        return shares

    def _add_violated_seat_limits(self) -> bool:
        """seats <= most on a node * nodes on. Few of these ever bind, so each is added once it is broken."""
        on = [variable.solution_value() for variable in self.on]
        violated = {
            item
            for (item, kind), seats in self.seats.items()
            if seats.solution_value() > (1 + HAIR) * self.most[item, kind] * on[kind] + 1e-6
        }
        cells = [cell for cell in self.seats if cell[0] in violated and cell not in self.seat_rows]
        for item, kind in cells:
            self.seat_rows[item, kind] = row = self.solver.Constraint(-self.solver.infinity(), 0)
            row.SetCoefficient(self.seats[item, kind], 1)
            row.SetCoefficient(self.on[kind], -(1 + HAIR) * self.most[item, kind])
        return bool(cells)
