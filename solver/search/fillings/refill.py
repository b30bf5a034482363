"""Decides whether fillings suit a problem, and if so runs them for the packer."""

import numpy as np

from kubeplace.solver.problem.problem import Measure
from kubeplace.solver.problem.state import State
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.fillings.diving import dives
from kubeplace.solver.search.fillings.items import Items, item_numbers
from kubeplace.solver.search.fillings.master import Master
from kubeplace.solver.search.fillings.proof import fewest_moves
from kubeplace.solver.search.knowledge import Knowledge
from kubeplace.solver.search.packing import Packer

MOST_PODS_PER_NODE = 8
MOST_ITEMS = 1000
LEAST_SHARE = 0.8
"""Of the free pods, in items."""


def suitable_items(packer: Packer) -> Items | None:
    problem = packer.problem
    if len(problem.free_pods) > MOST_PODS_PER_NODE * problem.node_count or problem.max_moves is not None:
        return None
    if problem.measures(Measure.UNDRAINED):
        return None
    item_of, cap = item_numbers(problem)
    share = np.mean(item_of[problem.class_of[problem.free_pods]] >= 0)
    return Items(problem, packer.best, item_of, cap) if share >= LEAST_SHARE and item_of.max() < MOST_ITEMS else None


def refill(packer: Packer, items: Items, knowledge: Knowledge, budget: Budget) -> None:
    context, problem = packer.context, packer.problem
    master = Master(context, items, packer.best)
    amounts = master.generate(budget.share(0.55), patience=15)
    value, is_converged = master.value, budget.progress < 0.54
    for placement in dives(master, amounts, budget):
        if State(problem, placement).overloaded().any():
            packer.settle(packer.annealer(placement), 0.1 * budget.left, budget, lambda *_: None)
        else:
            packer.consider(placement, "fillings")
    if items.is_whole and is_converged and problem.moved(packer.best).any():
        left_pending = int((packer.best[problem.free_pods] < 0).sum())
        knowledge.fewest_moves[left_pending] = fewest_moves(context, items, value, left_pending, budget)
