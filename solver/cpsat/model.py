"""A CP-SAT model of linear sums that know their range and their value in the hint.

Knowing both lets every rule skip constraints that cannot bind, and hint its helper variables, with no code of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import gcd

from ortools.sat.python import cp_model


@dataclass(slots=True)
class Sum:
    """A weighted sum of variables and a constant. One that ranges within 0..1 also serves as a condition."""

    variables: list[cp_model.IntVar]
    weights: list[int]
    constant: int
    low: int
    high: int
    hint: int

    @staticmethod
    def fixed(value: int) -> "Sum":
        return Sum([], [], value, value, value, value)

    @staticmethod
    def weighted(terms: Iterable[tuple[int, "Sum"]], constant: int = 0) -> "Sum":
        variables: list[cp_model.IntVar] = []
        weights: list[int] = []
        low = high = hint = constant
        for weight, term in terms:
            if weight:
                variables += term.variables
                weights += term.weights if weight == 1 else [weight * inner for inner in term.weights]
                constant += weight * term.constant
                low += weight * (term.low if weight > 0 else term.high)
                high += weight * (term.high if weight > 0 else term.low)
                hint += weight * term.hint
        return Sum(variables, weights, constant, low, high, hint)

    @staticmethod
    def of(terms: Iterable["Sum"], constant: int = 0) -> "Sum":
        return Sum.weighted(((1, term) for term in terms), constant)

    def __add__(self, other: "Sum") -> "Sum":
        return Sum.of((self, other))

    def __sub__(self, other: "Sum") -> "Sum":
        return Sum.weighted(((1, self), (-1, other)))

    def __invert__(self) -> "Sum":
        return Sum.weighted([(-1, self)], 1)

    @property
    def expression(self) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.weighted_sum(self.variables, self.weights) + self.constant


ZERO, ONE = Sum.fixed(0), Sum.fixed(1)


class Model:
    def __init__(self) -> None:
        self.cp = cp_model.CpModel()
        self.switches: list[Sum] = []
        """Conditions on every constraint added meanwhile, so that a caller can turn rules off by assumption."""

    def integer(self, low: int, high: int, hint: int) -> Sum:
        if low == high:
            return Sum.fixed(low)
        hint = min(max(hint, low), high)
        variable = self.cp.new_int_var(low, high, "")
        self.cp.add_hint(variable, hint)
        return Sum([variable], [1], 0, low, high, hint)

    def boolean(self, hint: bool) -> Sum:
        return self.integer(0, 1, int(hint))

    def at_most(self, total: Sum, limit: int, when: Sequence[Sum] = ()) -> None:
        self._bound(total, total.low, limit, [*when, *self.switches])

    def at_least(self, total: Sum, limit: int, when: Sequence[Sum] = ()) -> None:
        self._bound(total, limit, total.high, [*when, *self.switches])

    def equal(self, total: Sum, value: int) -> None:
        self._bound(total, value, value, self.switches)

    def exceeds(self, total: Sum, threshold: int = 0) -> Sum:
        """The condition `total > threshold`."""
        if total.low > threshold or total.high <= threshold:
            return Sum.fixed(int(total.low > threshold))
        if len(total.variables) == 1 and total.high - total.low == 1:
            return Sum.of([total], -total.low)
        condition = self.boolean(total.hint > threshold)
        self._bound(total, threshold + 1, total.high, [condition])
        self._bound(total, total.low, threshold, [~condition])
        return condition

    def all_of(self, conditions: Sequence[Sum]) -> Sum:
        return self.exceeds(Sum.of(conditions), len(conditions) - 1)

    def at_least_when(self, amount: Sum, condition: Sum) -> Sum:
        """A sum to minimise: no less than `amount` if the condition holds, and never negative."""
        high = max(0, amount.high * condition.high)
        result = self.integer(0, high, amount.hint * condition.hint)
        self._bound(result - amount, 0, high - amount.low, [condition])
        return result

    def _bound(self, total: Sum, low: int, high: int, conditions: Sequence[Sum]) -> None:
        if (low <= total.low and total.high <= high) or any(condition.high == 0 for condition in conditions):
            return
        # Memory comes in bytes; small coefficients keep the solver's arithmetic cheap.
        divisor = gcd(*total.weights) or 1
        low, high = -((total.constant - low) // divisor), (high - total.constant) // divisor
        if low > high or not total.variables:
            constraint = self.cp.add_bool_or([])
        else:
            weights = total.weights if divisor == 1 else [weight // divisor for weight in total.weights]
            terms = cp_model.LinearExpr.weighted_sum(total.variables, weights)
            constraint = self.cp.add_linear_constraint(terms, low, high)
        if literals := [literal(condition) for condition in conditions if condition.low == 0]:
            constraint.only_enforce_if(literals)


def literal(condition: Sum) -> "cp_model.LiteralT":
    """The literal behind a condition on one Boolean variable."""
    (variable,) = condition.variables
    return variable if condition.weights[0] > 0 else ~variable
