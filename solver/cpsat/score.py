"""The score as an objective. It equals `Score.total` up to a constant, with no further rounding."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from math import gcd
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from kubeplace.solver.cpsat.model import Model, Sum
from kubeplace.solver.cpsat.variables import Cell, Variables
from kubeplace.solver.problem.arrays import Integers
from kubeplace.solver.problem.score import Score
from kubeplace.solver.problem.score.loads import earned
from kubeplace.solver.problem.score.pairs import Pairs

MAX_FILLINGS = 6_000
"""In the whole model. Listing a node's fillings makes its relaxation exact, which is what proves small optima."""
MAX_STEPS = 40
"""A count with at most this many values is squared through one Boolean for each."""


class _Group(NamedTuple):
    """Pods that are alike to one node's resources and resource scores."""

    pods: Sum
    rise: Integers
    slopes: Integers
    need: Integers
    """The least that each takes of the resources that its arrival checks."""
    staying: Integers
    """What they hold of those, if all stay."""


def score_expression(variables: Variables, score: Score) -> Sum:
    """Higher is better. The charge for moves is not in it."""
    cells = [cell for cells in variables.on_node.values() for cell in cells]
    classes, nodes = np.array([(cell.pod_class, cell.node) for cell in cells], np.int64).reshape(-1, 2).T
    solo = score.solo(classes, nodes, score.terms.loads.rise(classes, nodes))
    parts = [Sum.weighted(zip(solo.tolist(), (cell.count for cell in cells), strict=True))]
    parts += _load_terms(variables, score)
    for index in sorted({index for pod_class in variables.sizes for index, _, _ in score.pairs_of[pod_class]}):
        parts += _pair_terms(variables, score.terms.pairs[index])
    return Sum.of(parts)


def _load_terms(variables: Variables, score: Score) -> Iterator[Sum]:
    levels, slopes = score.loaded(variables.outside)
    for node, cells in variables.on_node.items():
        if not cells:
            continue
        groups = _groups(variables, score, cells)
        # A node may stay over its capacity while nothing arrives.
        room = variables.problem.capacity[node] - variables.outside_load[node]
        room = np.maximum(room, np.sum([group.staying for group in groups], axis=0))
        fillings = _fillings(groups, room, MAX_FILLINGS // len(variables.on_node))
        if fillings is None:
            yield _multiplied(variables.model, groups, levels[node], slopes[node])
        else:
            yield _listed(variables.model, groups, fillings, levels[node], slopes[node])


def _groups(variables: Variables, score: Score, cells: list[Cell]) -> list[_Group]:
    problem, loads, node = variables.problem, score.terms.loads, cells[0].node
    classes = np.array([cell.pod_class for cell in cells])
    rise = loads.rise(classes, np.full(len(cells), node))
    slopes = score.weight[classes, None] * loads.slopes[loads.view_of[classes], node]
    need = np.minimum(problem.need[classes], problem.held[classes]) * problem.checked[classes]
    staying = need * np.array([cell.stay.high for cell in cells])[:, None]
    alike = defaultdict(list)
    for position, row in enumerate(np.hstack([rise, slopes, need])):
        alike[row.tobytes()].append(position)
    return [
        _Group(Sum.of(cells[i].count for i in at), rise[at[0]], slopes[at[0]], need[at[0]], staying[at].sum(axis=0))
        for at in alike.values()
    ]


def _fillings(groups: list[_Group], room: Integers, most: int) -> Integers | None:
    """Every way to fill the room, as a count for each group. None if there are too many."""
    fillings, left = np.zeros((1, 0), np.int64), room[None, :]
    for group in groups:
        counts = np.arange(min(group.pods.high, most) + 1)
        left = left[:, None, :] - counts[:, None] * group.need
        rows, chosen = np.nonzero((left >= 0).all(axis=2))
        if len(rows) > most:
            return None
        fillings, left = np.column_stack([fillings[rows], chosen]), left[rows, chosen]
    return fillings


def _listed(model: Model, groups: list[_Group], fillings: Integers, levels: Integers, slopes: Integers) -> Sum:
    rises, brought = np.array([group.rise for group in groups]), np.array([group.slopes for group in groups])
    values = earned(slopes + fillings @ brought, levels + fillings @ rises)
    is_hinted = (fillings == [group.pods.hint for group in groups]).all(axis=1)
    choices = [model.boolean(hinted) for hinted in is_hinted.tolist()]
    model.equal(Sum.of(choices), 1)
    for group, counts in zip(groups, fillings.T.tolist(), strict=True):
        model.equal(Sum.weighted(zip(counts, choices, strict=True)) - group.pods, 0)
    return Sum.weighted(zip((values - values[0]).tolist(), choices, strict=True))


def _multiplied(model: Model, groups: list[_Group], levels: Integers, slopes: Integers) -> Sum:
    """Each hinge's slope times its height. Hinges whose slopes rise in proportion share one product."""
    terms = []
    curves: dict[tuple[int, ...], list[tuple[int, Sum]]] = defaultdict(list)
    for hinge, (level, slope) in enumerate(zip(levels.tolist(), slopes.tolist(), strict=True)):
        brought = [int(group.slopes[hinge]) for group in groups]
        if not slope and not any(brought):
            continue
        height = _positive_part(model, Sum.weighted(((int(g.rise[hinge]), g.pods) for g in groups), level))
        terms.append((slope, height))
        if any(brought):
            factor = gcd(*brought) * (1 if max(brought) > 0 else -1)
            curves[tuple(weight // factor for weight in brought)].append((factor, height))
    for weights, heights in curves.items():
        factor = gcd(*(factor for factor, _ in heights))
        curve = Sum.weighted((own // factor, height) for own, height in heights)
        weight = Sum.weighted(zip(weights, (group.pods for group in groups), strict=True))
        terms.append((factor, _product(model, weight, curve)))
    return Sum.weighted(terms)


def _pair_terms(variables: Variables, pairs: Pairs) -> Iterator[Sum]:
    model, topology = variables.model, pairs.topology
    counted = variables.tally(pairs.counted, topology)
    outside_rates = np.zeros(topology.size + 1, np.int64)
    np.add.at(outside_rates, topology.of_node[variables.outside[pairs.readers]], pairs.rates)
    for domain, terms in counted.terms.items():
        yield Sum.weighted([(int(outside_rates[domain]), Sum.of(terms))])

    # The model's own readers, by rate and by whether they are counted too.
    readers: dict[tuple[int, int, bool], list[Sum]] = defaultdict(list)
    classes, positions = np.unique(variables.problem.class_of[pairs.readers], return_index=True)
    for pod_class, position in zip(classes.tolist(), positions.tolist(), strict=True):
        for cell in variables.of_class.get(pod_class, ()):
            if (domain := int(topology.of_node[cell.node])) >= 0:
                readers[domain, int(pairs.rates[position]), bool(pairs.counts_itself[position])].append(cell.count)
    for (domain, rate, counts_itself), terms in readers.items():
        own, own_ids = Sum.of(terms), {id(term) for term in terms if counts_itself}
        rest = (term for term in counted.terms.get(domain, ()) if id(term) not in own_ids)
        yield Sum.weighted([(rate, _product(model, own, Sum.of(rest, int(counted.outside[domain]))))])
        if counts_itself:
            yield Sum.weighted([(rate, _ordered_pairs(model, own, len(variables.pods)))])


def _ordered_pairs(model: Model, count: Sum, most: int) -> Sum:
    """count * (count - 1)"""
    high = min(count.high, most)
    if high > MAX_STEPS:
        return _product(model, count, count) - count
    if high < 2:
        return Sum.fixed(0)
    steps = [model.boolean(count.hint > step) for step in range(high)]
    model.equal(Sum.of(steps) - count, 0)
    for lower, upper in pairwise(steps):
        model.at_least(lower - upper, 0)
    return Sum.weighted((2 * step, reached) for step, reached in enumerate(steps))


def _positive_part(model: Model, value: Sum) -> Sum:
    if value.low >= 0 or value.high <= 0:
        return value if value.low >= 0 else Sum.fixed(0)
    part = model.integer(0, value.high, value.hint)
    model.cp.add_max_equality(part.expression, [value.expression, 0])
    return part


def _product(model: Model, one: Sum, other: Sum) -> Sum:
    for constant, factor in ((one, other), (other, one)):
        if constant.low == constant.high:
            return Sum.weighted([(constant.low, factor)])
    corners = [a * b for a in (one.low, one.high) for b in (other.low, other.high)]
    product = model.integer(min(corners), max(corners), one.hint * other.hint)
    model.cp.add_multiplication_equality(product.expression, [_named(model, one), _named(model, other)])
    return product


def _named(model: Model, value: Sum) -> cp_model.LinearExpr:
    """Without presolve, the factors of a product must each be one variable."""
    if len(value.variables) == 1:
        return value.expression
    variable = model.integer(value.low, value.high, value.hint)
    model.equal(variable - value, 0)
    return variable.expression
