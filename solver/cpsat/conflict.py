"""Finds a few constraints that together keep a Pending pod out of every arrangement."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from ortools.sat.python import cp_model

from kubeplace.solver.cpsat.constraints import add_assignment, add_capacity, moved
from kubeplace.solver.cpsat.model import Model, Sum
from kubeplace.solver.cpsat.rules import add_rule
from kubeplace.solver.cpsat.variables import Variables
from kubeplace.solver.problem.problem import Problem


@dataclass(frozen=True)
class Conflict:
    """No placement keeps all of these and places the pod. With none, the eligible nodes alone forbid it."""

    resources: list[str]
    rules: list[str]
    max_moves: bool


def find_conflict(problem: Problem, pod: int, seconds_left: Callable[[], float]) -> Conflict | None:
    """None if some placement has room for the pod, or if time runs out first."""
    # Variables prunes by capacity, which would hide a resource from the assumptions.
    unlimited = replace(problem, checked=np.zeros_like(problem.checked))
    variables = Variables(unlimited, problem.home, problem.free_pods, np.arange(problem.node_count), relaxed=True)
    variables.problem, model = problem, variables.model
    add_assignment(variables)
    model.at_least(Sum.of(cell.count for cell in variables.of_class[int(problem.class_of[pod])]), 1)

    touched = sorted({index for pod_class in variables.sizes for index in problem.rules_of[pod_class]})
    resources = [_switched(model, partial(add_capacity, variables, index)) for index in range(len(problem.resources))]
    rules = {index: _switched(model, partial(add_rule, variables, problem.rules[index])) for index in touched}
    limits = []
    if problem.max_moves is not None:
        moves = moved(variables, np.ones(len(problem.free), int))
        limits.append(_switched(model, partial(model.at_most, moves, problem.max_moves)))

    core = _shrunken_core(model, [*rules.values(), *limits, *resources], seconds_left)
    if core is None:
        return None
    return Conflict(
        resources=[name for name, switch in zip(problem.resources, resources, strict=True) if switch in core],
        rules=[problem.rules[index].label for index, switch in rules.items() if switch in core],
        max_moves=any(switch in core for switch in limits),
    )


def _switched(model: Model, add_constraints: Callable[[], object]) -> int:
    """Adds constraints that hold only while a new Boolean does, and returns that variable's index."""
    switch = model.boolean(True)
    model.switches = [switch]
    add_constraints()
    model.switches = []
    return switch.variables[0].index


def _shrunken_core(model: Model, switches: list[int], seconds_left: Callable[[], float]) -> list[int] | None:
    """The solver's first core is seldom minimal, so each member in turn is left out while time lasts."""
    core = _core(model, switches, seconds_left() * 0.7)
    for switch in core or ():
        if core and switch in core and seconds_left() > 0:
            smaller = _core(model, [other for other in core if other != switch], seconds_left() / 2)
            core = core if smaller is None else smaller
    return core


def _core(model: Model, switches: list[int], seconds: float) -> list[int] | None:
    model.cp.clear_assumptions()
    model.cp.add_assumptions([model.cp.get_bool_var_from_proto_index(switch) for switch in switches])
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = seconds
    solver.parameters.num_workers = 1
    # Arguments about total capacity need the LP, which takes switched constraints only at this level.
    solver.parameters.linearization_level = 2
    if solver.solve(model.cp) != cp_model.INFEASIBLE:
        return None
    return list(solver.sufficient_assumptions_for_infeasibility())
