"""Runs a linear program within a budget."""

from ortools.linear_solver import pywraplp

from kubeplace.solver.search.budget import Budget

GRACE_SECONDS = 0.3
"""A program cut short yields nothing, so each gets this much however little is left."""
STALL_SECONDS = 60
"""Under a work limit the clock ends only a simplex that goes round in circles."""


def linear_program() -> pywraplp.Solver:
    """CLP restarts from its last basis, and every caller changes its program a little at a time."""
    return pywraplp.Solver.CreateSolver("CLP")


def is_solved(solver: pywraplp.Solver, budget: Budget) -> bool:
    seconds = STALL_SECONDS if budget.clock.counts_work else max(GRACE_SECONDS, budget.left)
    solver.SetTimeLimit(int(1000 * seconds))
    budget.charge(0.002 + 3e-6 * solver.NumVariables())
    return bool(solver.Solve() == pywraplp.Solver.OPTIMAL)
