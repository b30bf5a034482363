"""One run of CP-SAT."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from math import ceil

from ortools.sat.python import cp_model

from kubeplace.solver.cpsat.model import Model, Sum


@dataclass(frozen=True)
class Effort:
    seconds: float
    repeatable: bool
    """Count `seconds` in the solver's deterministic time."""
    seed: int = 0
    workers: int = 1
    presolve: bool = True
    should_stop: Callable[[], bool] | None = None


@dataclass(frozen=True)
class Outcome:
    solution: list[int] | None
    """The value of each variable."""
    is_proved: bool
    """The solution is optimal, or there is none."""
    bound: int
    work: float

    def value(self, total: Sum) -> int:
        assert self.solution is not None
        solution = self.solution
        return total.constant + sum(w * solution[v.index] for v, w in zip(total.variables, total.weights, strict=True))


def minimise(model: Model, objective: Sum, effort: Effort) -> Outcome:
    model.cp.minimize(cp_model.LinearExpr.weighted_sum(objective.variables, objective.weights))
    solver = cp_model.CpSolver()
    _configure(solver, effort)
    status = _run(solver, model, effort.should_stop)
    if status == cp_model.MODEL_INVALID:
        raise RuntimeError(f"invalid CP-SAT model: {model.cp.validate()}")
    found = status in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    response = solver.response_proto
    bound = (
        objective.constant + response.inner_objective_lower_bound if found and objective.variables else objective.low
    )
    return Outcome(
        solution=list(response.solution) if found else None,
        is_proved=status in (cp_model.OPTIMAL, cp_model.INFEASIBLE),
        bound=max(objective.low, ceil(bound)),
        work=response.deterministic_time + 2e-5 * len(model.cp.proto.variables) + 1e-3,
    )


def hint(model: Model, solution: list[int]) -> None:
    """Makes a solution the start of the next run. Variables added since keep their own hints."""
    values = model.cp.proto.solution_hint.values
    for position, index in enumerate(model.cp.proto.solution_hint.vars):
        if index < len(solution):
            values[position] = solution[index]


def _configure(solver: cp_model.CpSolver, effort: Effort) -> None:
    parameters = solver.parameters
    parameters.random_seed = effort.seed % 2**31
    parameters.num_workers = 1 if effort.repeatable else effort.workers
    # The planner turns Ctrl-C into `should_stop`, which ends the whole search rather than this run.
    parameters.catch_sigint_signal = False
    if effort.repeatable:
        parameters.max_deterministic_time = effort.seconds
    else:
        parameters.max_time_in_seconds = effort.seconds
    if not effort.presolve:
        parameters.cp_model_presolve = False
        parameters.cp_model_probing_level = 0
        parameters.symmetry_level = 0


def _run(solver: cp_model.CpSolver, model: Model, should_stop: Callable[[], bool] | None) -> cp_model.CpSolverStatus:
    if should_stop is None:
        return solver.solve(model.cp)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(solver.solve, model.cp)
        while not wait([running], timeout=0.05).done:
            if should_stop():
                solver.stop_search()
        return running.result()
