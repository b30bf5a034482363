"""What the user asks of a plan."""

from dataclasses import dataclass, field

from kubeplace.model.plan import Goal
from kubeplace.solver.greedy.config import SchedulerConfig

DEFAULT_MOVE_COST = {Goal.BALANCE: 10.0, Goal.CONSOLIDATE: 1.0}


@dataclass(frozen=True)
class Options:
    """The goal, the limits that a plan must keep, and the effort to spend on it."""

    goal: Goal = Goal.SOLVE
    scheduler: SchedulerConfig = field(default_factory=SchedulerConfig)

    max_moves: int | None = None
    move_cost: float | None = None
    """Score points under `balance`; a percentage of the mean node price under `consolidate`."""
    max_wave_evictions: int | None = None
    max_load: float = 100.0
    """The percentage of its cpu and memory up to which a node may be filled by pods that arrive."""

    namespaces: tuple[str, ...] = ()
    excluded_namespaces: tuple[str, ...] = ()
    selector: str | None = None
    """With the two fields above, narrows which running pods may move."""
    allow: frozenset[str] = frozenset()

    drain: tuple[str, ...] = ()
    """Names or label selectors of nodes that must end empty."""
    keep: tuple[tuple[str, int], ...] = ()
    """Node selectors, each with the number of its nodes that must not be freed."""
    prices: dict[str, float] | None = None
    """The hourly price of each instance type."""
    spare_nodes: frozenset[str] = frozenset()
    """Nodes that do not exist yet, and cost their price only if the plan uses them."""

    time_limit: float | None = None
    work_limit: float | None = None
    """Replaces the time limit with counted work, which makes the plan repeatable."""
    seed: int = 0

    @property
    def move_charge(self) -> float:
        return DEFAULT_MOVE_COST.get(self.goal, 0.0) if self.move_cost is None else self.move_cost
