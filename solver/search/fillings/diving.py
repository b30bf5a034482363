"""Turns the master's fractions of fillings into whole ones."""

from collections.abc import Iterator

import numpy as np

from kubeplace.solver.problem.arrays import Floats, Integers, Placement
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.fillings.master import Master

MOST_IDLE_DIVES = 12
REOPENED_NODES = 60


def dives(master: Master, amounts: Floats, budget: Budget) -> Iterator[Placement]:
    """Ever better placements. They keep the rules, but may overload some nodes.

    Each dive after the first keeps most of the best one, and chooses the fillings of the other nodes again.
    """
    floor, lowest, idle = master.cost, np.inf, 0
    best: Integers = np.zeros(0, np.int64)
    while True:
        whole = _dive(master, amounts, budget.share(0.6))
        idle = 0 if master.cost < lowest - 0.5 else idle + 1
        if master.cost < lowest + 0.5:
            best, lowest = whole, master.cost
            yield master.items.placement([master.columns[i][:2] for i in np.repeat(np.arange(len(best)), best)])
        if lowest < floor + 0.99 or idle >= MOST_IDLE_DIVES or budget.is_over():
            return
        kept_share = max(0.5, 1 - REOPENED_NODES * (1 + idle / 4) / max(1, best.sum()))
        master.settle(master.context.rng.binomial(best, kept_share))
        amounts = master.generate(budget.share(0.2), patience=4)


def _dive(master: Master, amounts: Floats, budget: Budget) -> Integers:
    """Settles the whole part of each amount and rounds the likeliest up, and again, until no fraction is left."""
    while True:
        whole: Integers = np.floor(amounts + 1e-6).astype(np.int64)
        fraction = amounts - whole
        unsettled = np.flatnonzero(fraction > 1e-6)
        master.settle(whole)
        if not len(unsettled):
            return whole
        if budget.is_over():
            master.cost = np.finfo(float).max
            return whole
        count = 1 + int(len(unsettled) * (0.03 + 0.4 * budget.progress**2))
        for index in unsettled[np.argsort(-fraction[unsettled], kind="stable")[:count]].tolist():
            kind = master.columns[index][0]
            whole[index] += master.spare[kind] > 0
            master.spare[kind] -= 1
        master.settle(whole)
        amounts = master.generate(budget.share(0.05), patience=2)
