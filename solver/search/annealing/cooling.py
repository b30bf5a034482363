"""Runs an annealer through the schedule within a budget."""

from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.search.annealing.annealer import TRIALS_PER_NODE, Annealer
from kubeplace.solver.search.annealing.schedule import COLD, heat_at
from kubeplace.solver.search.budget import Budget
from kubeplace.solver.search.context import Context

TRIALS_PER_SECOND = 12e6
"""On one thread. It sizes rounds and defines the unit of work."""
ROUND_SECONDS = 0.02
NODES_PER_THREAD = 40
"""With fewer, a thread's pods find too few places to go."""


def threads_for(context: Context, open_nodes: int) -> int:
    return max(1, min(context.threads, open_nodes // NODES_PER_THREAD))


def seconds_for(context: Context, trials_per_pod: float) -> float:
    threads = threads_for(context, context.problem.node_count)
    return trials_per_pod * len(context.problem.free_pods) / TRIALS_PER_SECOND / threads


class Cooling:
    def __init__(self, context: Context, annealer: Annealer, budget: Budget) -> None:
        self.context, self.annealer, self.budget = context, annealer, budget
        open_nodes = max(1, int((~annealer.closed).sum()))
        self.threads = threads_for(context, open_nodes)
        self.sweep_seconds = TRIALS_PER_NODE * open_nodes / self.threads / TRIALS_PER_SECOND
        self.sweeps = max(1.0, budget.left / self.sweep_seconds)
        self.round_sweeps = max(2, int(min(ROUND_SECONDS / self.sweep_seconds, self.sweeps / 40)))

    def run(self, *, first_fit: bool = False) -> Placement | None:
        """The fitting placement of fewest moves that it passes, or with `first_fit` the first."""
        best, fewest = None, float("inf")
        while not self.budget.is_over():
            progress = self.budget.progress
            is_due = (first_fit or progress > 0.6) and self.annealer.moves < fewest
            if self._round(progress, until_fit=is_due) and self.annealer.moves < fewest:
                best, fewest = self.annealer.placement, self.annealer.moves
                if first_fit or not fewest:
                    break
        return best

    def quench(self) -> Placement | None:
        """Looks only for a placement that fits."""
        while not self._round(None, until_fit=True):
            if self.budget.is_over():
                return None
        return self.annealer.placement

    def _round(self, progress: float | None, *, until_fit: bool) -> bool:
        heat = COLD if progress is None else heat_at(progress, self.sweeps)
        self.budget.charge(self.round_sweeps * self.sweep_seconds)
        return not self.annealer.run(heat, self.round_sweeps, self.context.pool, self.threads, until_fit=until_fit)
