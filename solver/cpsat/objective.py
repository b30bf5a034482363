"""Each tier as a sum to minimise. In a neighbourhood it equals the tier's value up to a constant."""

from functools import cached_property

import numpy as np

from kubeplace.solver.cpsat.constraints import add_constraints, moved
from kubeplace.solver.cpsat.model import ONE, ZERO, Sum
from kubeplace.solver.cpsat.score import score_expression
from kubeplace.solver.cpsat.variables import Variables
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.score import Score

LARGEST_RANGE = 2**44


class Objectives:
    """Adds the constraints at once, and each tier's helper variables when it is first asked for."""

    def __init__(self, variables: Variables, score: Score) -> None:
        self.variables, self.problem, self.score = variables, variables.problem, score
        self._broken = add_constraints(variables)

    def of(self, tier: Tier) -> Sum:
        variables, problem = self.variables, self.problem
        match tier.measure:
            case Measure.UNDRAINED:
                drained = (cells for node, cells in variables.on_node.items() if problem.drained[node])
                return Sum.of(cell.stay for cells in drained for cell in cells)
            case Measure.PENDING:
                classes = [c for c in variables.sizes if problem.level[c] == tier.level]
                placed = [(-1, cell.count) for pod_class in classes for cell in variables.of_class[pod_class]]
                return Sum.weighted(placed, sum(variables.sizes[pod_class] for pod_class in classes))
            case Measure.BROKEN:
                return self._broken
            case Measure.COST:
                return self.price + moved(variables, np.full(len(problem.free), problem.move_price))
            case Measure.MOVES:
                return moved(variables, np.ones(len(problem.free), int))
            case Measure.RELUCTANCE:
                return moved(variables, problem.reluctance)
            case Measure.SCORE:
                charges = moved(variables, self.score.move_charge(problem.move_points))
                return charges - score_expression(variables, self.score)

    @cached_property
    def price(self) -> Sum:
        variables, problem, model = self.variables, self.problem, self.variables.model
        kept = [ONE if occupied else ZERO for occupied in problem.occupied(variables.outside).tolist()]
        hinted = problem.kept(variables.placement)
        may_be_kept = np.any([nodes & ~problem.drained for nodes, _ in problem.floors], axis=0)
        for node in {*variables.on_node, *np.flatnonzero(may_be_kept).tolist()}:
            if kept[node] is ZERO:
                kept[node] = model.boolean(bool(hinted[node])) if problem.price[node] else ONE
                self._keep_if_used(node, kept[node])
        for nodes, floor in problem.floors:
            counted = np.flatnonzero(nodes & ~problem.drained).tolist()
            model.at_least(Sum.of(kept[node] for node in counted), min(floor, len(counted)))
        return Sum.weighted(zip(problem.price.tolist(), kept, strict=True))

    def _keep_if_used(self, node: int, kept: Sum) -> None:
        variables, problem = self.variables, self.problem
        cells = [cell for cell in variables.on_node.get(node, ()) if not problem.daemon[cell.pod_class]]
        if kept is ONE or not cells:
            return
        variables.model.at_most(Sum.of(cell.count for cell in cells), 0, when=[~kept])
        # Implied, but it tells the linear relaxation what a node is worth: load <= room * kept.
        for resource in np.flatnonzero(problem.load_today[node] <= problem.capacity[node]):
            room = int(problem.capacity[node, resource] - variables.outside_load[node, resource])
            load = [(int(problem.least_need[cell.pod_class, resource]), cell.count) for cell in cells]
            variables.model.at_most(Sum.weighted([*load, (-room, kept)]), 0)


def merged(tiers: list[Sum]) -> list[Sum]:
    """Fewer sums that rank solutions the same: each weighs a tier above the whole range of those after it."""
    sums: list[Sum] = []
    for tier in reversed([tier for tier in tiers if tier.variables]):
        weight = sums[-1].high - sums[-1].low + 1 if sums else 0
        if sums and weight * (tier.high - tier.low) < LARGEST_RANGE:
            sums[-1] = Sum.weighted([(weight, tier), (1, sums[-1])])
        else:
            sums.append(tier)
    return sums[::-1]
