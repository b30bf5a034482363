"""Corrects a placement of Pending pods where the score misjudges the scheduler.

The score has constant normalisers, and one number for pods whose wishes conflict. The reference has neither limit.
"""

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.plans.regret import offers
from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.problem import Problem
from kubeplace.solver.problem.score import Score, ScoreTracker
from kubeplace.solver.problem.state import State
from kubeplace.solver.search.budget import Budget

MOST_ROUNDS = 4
"""Pods that chase one another would go on for ever."""
ALWAYS_GRANTED = 0.05
"""Even if the search has overrun its part. It is all that a small input needs."""


def _work_per_pod(problem: Problem) -> float:
    return 1e-4 + 1e-7 * problem.node_count


def before_settling(problem: Problem, budget: Budget) -> Budget:
    """The search's part of the budget. Where settling would take more than a tenth, it gets only what is left over."""
    work = MOST_ROUNDS * len(problem.free_pods) * _work_per_pod(problem)
    return budget.reserving(work) if work <= budget.left / 10 else budget


def settle(
    cluster: Cluster,
    config: SchedulerConfig,
    score: Score,
    placement: Placement,
    greedy: Placement,
    budget: Budget,
) -> Placement:
    """Gives each newly placed pod the node that the reference likes best for it, with all others there.

    No tier above the score gets worse, and the score keeps at least half of its lead over `greedy`.
    """
    problem = score.problem
    now = budget.clock.now()
    budget = Budget(budget.clock, now, max(budget.end, now + ALWAYS_GRANTED))
    # Setting up is not worth it for a few of the pods.
    if budget.left < len(problem.free_pods) * _work_per_pod(problem) / 10:
        return placement
    state, tracker = State(problem, placement), ScoreTracker(score, placement)
    scheduler = Scheduler(cluster, config, node_of=placement)
    allowance = max(0, score.total(placement) - score.total(greedy)) // 2
    usable = problem.kept(placement) | (problem.price == 0)
    for _ in range(MOST_ROUNDS):
        before = state.placement.copy()
        for pod in np.flatnonzero((placement >= 0) & (problem.home < 0)).tolist():
            if budget.tick(_work_per_pod(problem)):
                return state.placement
            here = int(state.placement[pod])
            scheduler.remove(pod)
            nodes, totals = offers(scheduler, pod, here)[:2]
            best = int(nodes[np.where(usable[nodes], totals, -1).argmax()])
            if totals[nodes == best] > totals[nodes == here]:
                gain = int(tracker.gains(pod, np.array([best]))[0])
                if allowance + gain >= 0 and state.try_moves([(pod, best)]):
                    allowance += gain
                    tracker.move(pod, best)
            scheduler.place(pod, int(state.placement[pod]))
        if (before == state.placement).all():
            break
    return state.placement
