"""A bound on moves from the master's prices, which needs the very best filling of each kind of node."""

from math import ceil

import numpy as np

from kubeplace.solver.cpsat.model import Model, Sum
from kubeplace.solver.cpsat.solving import Effort, minimise
from kubeplace.solver.problem.arrays import Floats, Integers
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context
from kubeplace.solver.search.fillings.items import Items

MOVE = 100_000
"""What a move costs in whole units of price."""


def fewest_moves(context: Context, items: Items, value: Floats, left_pending: int, budget: Budget) -> int:
    """For any plan that leaves no more pods Pending. Zero if time runs out. `items` must be the whole problem.

    Whatever the prices: moves >= the worth of the Pending pods placed - what each node could gain by changing its
    filling, where a gain is the worth that it adds less a move for each pod that leaves.
    """
    problem, price = context.problem, np.round(value * MOVE).astype(np.int64)
    pending = np.sort(price[items.item_of[(items.item_of >= 0) & (problem.home < 0)]])
    worth = int(pending[: len(pending) - left_pending].sum())
    for kind, nodes in enumerate(items.nodes.tolist()):
        if budget.is_over():
            return 0
        gain, work = _largest_gain(items, kind, price, context.effort(budget.next(0.5), presolve=False))
        budget.charge(work)
        worth -= nodes * gain
    return max(0, ceil(worth / MOVE))


def _largest_gain(items: Items, kind: int, price: Integers, effort: Effort) -> tuple[int, float]:
    model, residents, room = Model(), items.residents[kind], items.room[kind]
    fitting = np.where(items.need > 0, room // items.need.clip(1), np.inf).min(axis=1)
    most = np.minimum(items.most[kind], fitting).astype(np.int64) * (price > 0)
    arrivals = [(item, model.integer(0, int(most[item]), 0)) for item in np.flatnonzero(most).tolist()]
    leavers = [(item, model.integer(0, int(residents[item]), 0)) for item in np.flatnonzero(residents).tolist()]
    for item, leaving in leavers:
        if (arriving := dict(arrivals).get(item)) is not None:
            model.at_most(arriving - leaving, max(0, int(items.most[kind, item] - residents[item])))
    for need, spare in zip(items.need.T.astype(np.int64).tolist(), room - residents @ items.need, strict=True):
        terms = [(need[item], count) for item, count in arrivals] + [(-need[item], count) for item, count in leavers]
        model.at_most(Sum.weighted(terms), int(spare))
    loss = Sum.weighted(
        [(-int(price[item]), count) for item, count in arrivals] + [(int(price[item]) + MOVE, n) for item, n in leavers]
    )
    outcome = minimise(model, loss, effort)
    return -outcome.bound, outcome.work
