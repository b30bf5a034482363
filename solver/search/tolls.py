"""A toll on each resource of each node, which shows the moves that a kept node's own pods must make.

A node whose pods fill its memory wastes its cpu unless some of them give way to pods of another mix. Kinds of nodes
hide that. The linear program that sees it has a variable for each pod, too many for a simplex, so its dual is climbed
instead. Any tolls give a true bound; the climb only makes it tight.
"""

from dataclasses import dataclass, replace

import numpy as np

from kubeplace.solver.problem.arrays import Floats, Integers
from kubeplace.solver.search.aggregate import Aggregate, first_of_each, number_rows
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.relaxation import ROUNDING, Market

STEPS = 500
FIRST_BLUR, LAST_BLUR = 0.06, 0.0003
"""Choices that differ by this share of the price count as about equal, which makes the dual smooth."""
MOST_MIXES = 100
PAIRS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Appraisal:
    """The cluster at some tolls. A pod stays on a kept node unless moving costs less than it saves in tolls."""

    pod: Floats
    """By free class: the least toll that a pod pays anywhere."""
    node: Floats
    """The worth of the pods that stay, plus the tolls on the room that they leave."""
    staying: Integers
    """By node: how many pods stay."""
    kept: Floats
    """By node: the share of it that the program keeps."""
    least_cost: float
    """No placement of the required pods costs less, in nodes and moves."""


def appraise(aggregate: Aggregate, required: Integers, start: Market, budget: Budget) -> Appraisal:
    problem = aggregate.problem
    tolls, kept = _Climb(aggregate, required, start).run(budget)
    market = replace(start, price=tolls)
    worth = _least_tolls(aggregate, market) * (1 - ROUNDING)
    rows, homes = aggregate.resident_rows, problem.home[problem.movable]
    saving = (tolls[homes] * market.need[rows]).sum(axis=1) - worth[rows]
    stays = saving <= problem.move_price
    staying = np.bincount(homes[stays], minlength=problem.node_count)
    waste = np.bincount(homes[stays], saving[stays], problem.node_count)
    supply = (tolls * market.room).sum(axis=1) - waste
    gain = supply + problem.move_price * staying - problem.price
    all_move = worth[required > 0] @ required[required > 0] + problem.move_price * len(rows)
    idle = market.least_worth(market.least_idle(required, aggregate.must_keep))
    least_cost = all_move + idle - gain[aggregate.must_keep | (gain > 0)].sum()
    return Appraisal(worth, supply, staying, kept, float(least_cost - ROUNDING * (all_move + problem.price.sum())))


def _least_tolls(aggregate: Aggregate, market: Market) -> Floats:
    need_of = number_rows(market.need)
    needs = market.need[first_of_each(need_of)].astype(float)
    least = np.full(len(need_of), np.inf)
    for kind, reach in enumerate(aggregate.reach.T):
        offers = market.price[aggregate.kind_of == kind]
        parts = np.array_split(needs, 1 + len(needs) * len(offers) // PAIRS_AT_ONCE)
        lowest = np.concatenate([np.einsum("nr,rp->np", offers, part.T.copy()).min(axis=0) for part in parts])
        np.minimum(least, lowest[need_of], out=least, where=reach)
    return least


def _mixes(shares: Floats) -> Integers:
    """Numbers the rows so that those with nearly the same shares get one number."""
    for grain in (64, 32, 16, 8, 4, 2, 1):
        if (mix_of := number_rows(np.round(shares * grain))).max() < MOST_MIXES:
            break
    return mix_of


def _odds(advantage: Floats) -> Floats:
    """From 0 to 1, and a half where there is no advantage."""
    odds: Floats = 0.5 + 0.5 * np.tanh(advantage)
    return odds


class _Climb:
    """Raises the tolls of overloaded nodes and lowers the others', while pods and nodes choose what is cheapest.

    Each resource is measured by the price of the nodes that hold it. A pod is a bulk times a mix of resources, and an
    item is the pods of one mix that reach the same kinds. Nodes are sorted by kind.
    """

    def __init__(self, aggregate: Aggregate, required: Integers, start: Market) -> None:
        self.problem = problem = aggregate.problem
        self.order = np.argsort(aggregate.kind_of, kind="stable")
        self.kind_starts, self.kind_sizes = first_of_each(aggregate.kind_of[self.order]), np.bincount(aggregate.kind_of)
        self.price = problem.price[self.order]
        self.scale = self.price.clip(problem.price.mean() / 10)
        self.must_keep = aggregate.must_keep[self.order]

        # Cpu, memory and what only some nodes have may run out on single nodes, though whole kinds have enough.
        self.columns = np.array(start.price.any(axis=0) | (start.room.any(axis=0) & ~start.room.all(axis=0)))
        self.columns[:2] = True
        room = start.room[self.order][:, self.columns].astype(float)
        self.unit = (self.scale @ (room > 0)).clip(1) / room.sum(axis=0).clip(1)
        self.room, need = room * self.unit, start.need[:, self.columns] * self.unit
        self.start = start.price[self.order][:, self.columns] / self.unit

        bulk = need.sum(axis=1).clip(1e-9)
        mix_of = _mixes(need / bulk[:, None])
        totals = np.stack([np.bincount(mix_of, column * aggregate.size) for column in need.T], axis=1)
        self.mixes = totals / np.bincount(mix_of, bulk * aggregate.size)[:, None]
        item_of = number_rows(np.column_stack([number_rows(aggregate.reach), mix_of]))
        example = first_of_each(item_of)
        self.mix_of_item, self.barrier = mix_of[example], np.where(aggregate.reach[example], 0, 1e9)
        self.item_cells = (self.mix_of_item[:, None] * aggregate.kind_count + np.arange(aggregate.kind_count)).ravel()
        self.item_bulk = np.bincount(item_of, bulk * required)

        rows = aggregate.resident_rows
        self.home = np.argsort(self.order)[problem.home[problem.movable]]
        self.item, self.bulk, self.cell = item_of[rows], bulk[rows], mix_of[rows] * problem.node_count + self.home

    def run(self, budget: Budget) -> tuple[Floats, Floats]:
        """Adam's steps, which shrink with the blur. Where time is short, both shrink sooner."""
        tolls, drift, spread = self.start, 0 * self.start, 0 * self.start
        work = 6e-5 + 1e-8 * len(self.home) + 4e-9 * (len(self.mixes) * len(self.room) + self.barrier.size)
        step, budget, kept = 0, budget.share(1.0), np.zeros(len(tolls))
        while (progress := max(step / STEPS, budget.progress)) < 1:
            step += 1
            blur = FIRST_BLUR * (LAST_BLUR / FIRST_BLUR) ** progress
            overload, keeping = self._respond(tolls, blur)
            kept += 0.1 * (keeping - kept)
            drift, spread = 0.8 * drift + 0.2 * overload, 0.95 * spread + 0.05 * overload**2
            tolls = (tolls + 0.5 * blur * drift / (np.sqrt(spread / (1 - 0.95**step)) + 0.02)).clip(0)
            budget.charge(work)
        found = np.zeros((len(tolls), len(self.columns)))
        found[np.ix_(self.order, self.columns)] = tolls * self.unit
        return found, kept[np.argsort(self.order)]

    def _respond(self, tolls: Floats, blur: float) -> tuple[Floats, Floats]:
        """The overloads that these tolls lead to, which are the dual's slope, and the share kept of each node."""
        # A matrix product would start threads, which cost more than they save on so few columns.
        toll = np.einsum("mr,rn->mn", self.mixes, tolls.T.copy())
        lowest = np.minimum.reduceat(toll, self.kind_starts, axis=1)
        offers = lowest[self.mix_of_item] + self.barrier
        worth = offers.min(axis=1)

        loss = self.problem.move_price + self.bulk * (worth[self.item] - toll.ravel()[self.cell])
        gain = np.bincount(self.home, loss.clip(0), len(tolls)) + (tolls * self.room).sum(axis=1) - self.price
        kept = np.where(self.must_keep, 1, _odds(gain / (blur * self.scale)))
        staying = self.bulk * _odds(loss / (2 * blur * self.bulk)) * kept[self.home]
        leaving = self.item_bulk - np.bincount(self.item, staying, len(worth))

        # The pods that leave pick a kind, and then a node of that kind.
        appeal = np.exp(((np.repeat(lowest, self.kind_sizes, axis=1) - toll) / blur).clip(-50))
        kind_appeal = np.add.reduceat(appeal, self.kind_starts, axis=1)
        choice = np.exp(((worth[:, None] - offers) / blur).clip(-50))
        choice *= (leaving / (choice * kind_appeal[self.mix_of_item]).sum(axis=1))[:, None]
        flow = np.bincount(self.item_cells, choice.ravel()).reshape(lowest.shape)
        load = appeal * np.repeat(flow, self.kind_sizes, axis=1)
        load += np.bincount(self.cell, staying, load.size).reshape(load.shape)
        return (np.einsum("mr,mn->rn", self.mixes, load).T - self.room * kept[:, None]) / self.scale[:, None], kept
