"""All hard constraints of the model."""

from collections import defaultdict

import numpy as np

from kubeplace.solver.cpsat.model import Sum
from kubeplace.solver.cpsat.rules import add_rule
from kubeplace.solver.cpsat.variables import Part, Variables
from kubeplace.solver.problem.arrays import Integers


def add_constraints(variables: Variables) -> Sum:
    """Returns the number of broken rules, up to a constant for the rules that the model's pods do not touch."""
    problem = variables.problem
    add_assignment(variables)
    for resource in range(len(problem.resources)):
        add_capacity(variables, resource)
    if problem.max_moves is not None:
        variables.model.at_most(moved(variables, np.ones(len(problem.free), int)), problem.max_moves)
    touched = sorted({index for pod_class in variables.sizes for index in problem.rules_of[pod_class]})
    misplaced = Sum.weighted(
        (int(problem.misplaced[pod_class]), cell.stay)
        for pod_class, cells in variables.of_class.items()
        for cell in cells
    )
    return Sum.of([misplaced, *(add_rule(variables, problem.rules[index]) for index in touched)])


def add_assignment(variables: Variables) -> None:
    """A pod that runs ends on a node; a Pending one may."""
    for pod_class, cells in variables.of_class.items():
        placed = Sum.of(cell.count for cell in cells)
        require = variables.model.equal if variables.problem.running[pod_class] else variables.model.at_most
        require(placed, variables.sizes[pod_class])


def add_capacity(variables: Variables, resource: int) -> None:
    model, problem, outside = variables.model, variables.problem, variables.outside
    need, held, checked = (column[:, resource] for column in (problem.need, problem.held, problem.checked))
    shared_load, shared_demands = _shared_units(variables, resource)
    demanded = set(outside[(outside != problem.home) & checked[problem.class_of]].tolist())
    may_exceed = problem.load_today[:, resource] > problem.capacity[:, resource]
    may_exceed |= (problem.free & (need > 0) & ~checked).any()
    for node, cells in variables.on_node.items():
        terms = [(int(need[cell.pod_class]), cell.arrive) for cell in cells]
        terms += [(int(held[cell.pod_class]), cell.stay) for cell in cells if cell.stay.high]
        load = Sum.weighted(terms, int(variables.outside_load[node, resource])) + Sum.of(shared_load[node])
        capacity = int(problem.capacity[node, resource])
        if node in demanded or not may_exceed[node]:
            model.at_most(load, capacity)
        else:
            # A node may be over its limit as long as nothing arrives that checks the resource.
            demands = Sum.of([*(cell.arrive for cell in cells if checked[cell.pod_class]), *shared_demands[node]])
            model.at_most(load, capacity, when=[model.exceeds(demands)])


def _shared_units(variables: Variables, resource: int) -> tuple[dict[int, list[Sum]], dict[int, list[Sum]]]:
    """By node, a condition for each shared unit that is there, and one for each that arrivals bring."""
    model, problem = variables.model, variables.problem
    there, brought = defaultdict(list), defaultdict(list)
    for unit in problem.shared_units:
        if unit.resource == resource:
            users = variables.tally(unit.users, problem.each_node)
            stayers = variables.tally(unit.users, problem.each_node, Part.STAYED)
            for node in variables.on_node.keys() & users.domains():
                used = model.exceeds(users[node])
                there[node].append(used)
                # A user can join a unit that is there today before the last one leaves.
                if not (variables.relaxed and node in problem.home[unit.users]):
                    brought[node].append(used - model.exceeds(stayers[node]))
    return there, brought


def moved(variables: Variables, weight: Integers) -> Sum:
    """The summed weight, given by class, of all running pods that end away from home."""
    problem = variables.problem
    outside = (variables.outside >= 0) & problem.moved(variables.outside)
    running = [pod_class for pod_class in variables.sizes if problem.running[pod_class]]
    staying = [(-int(weight[c]), cell.stay) for c in running for cell in variables.of_class[c] if cell.stay.high]
    everyone = sum(int(weight[pod_class]) * variables.sizes[pod_class] for pod_class in running)
    return Sum.weighted(staying, everyone + int(weight[problem.class_of[outside]].sum()))
