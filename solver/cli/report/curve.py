"""The savings curve, laid out for an SVG drawing."""

import math
from dataclasses import dataclass

from kubeplace.model.plan import CurvePoint

LEFT, RIGHT, TOP, BOTTOM = 64, 700, 24, 220


@dataclass(frozen=True)
class Axis:
    """A linear scale between round numbers that takes in zero."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def covering(cls, values: list[float], start: float, end: float) -> "Axis":
        low, high = min(0, *values), max(1, *values)
        least = max(1, (high - low) / 5)
        power = 10 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        return cls([step * tick for tick in range(math.floor(low / step), math.ceil(high / step) + 1)], start, end)

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


@dataclass(frozen=True)
class Curve:
    unit: str
    points: list[tuple[CurvePoint, float]]
    x: Axis
    y: Axis


def lay_out(curve: list[CurvePoint]) -> Curve:
    points = [
        (point, point.savings.cores if point.savings.monthly is None else point.savings.monthly)
        for point in sorted(curve, key=lambda point: point.moves)
    ]
    return Curve(
        "cores saved" if curve[0].savings.monthly is None else "saved a month",
        points,
        Axis.covering([point.moves for point in curve], LEFT, RIGHT),
        Axis.covering([value for _, value in points], BOTTOM, TOP),
    )
