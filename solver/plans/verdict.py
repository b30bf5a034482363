"""What a replay finds."""

from dataclasses import dataclass
from enum import StrEnum

from kubeplace.solver.problem.arrays import Placement


class Rule(StrEnum):
    STEP = "step"
    """The step names a pod or a node that is not there, or leaves an evicted pod without a node."""
    UNMOVABLE = "unmovable"
    """The pod would not come back as it is, or is protected."""
    BUDGET = "budget"
    FILTER = "filter"
    END_STATE = "end-state"
    FREED_NODE = "freed-node"

    # These leave a plan valid.
    POLICY = "policy"
    LIMIT = "limit"
    PENDING_LIST = "pending-list"


@dataclass(frozen=True)
class Failure:
    rule: Rule
    message: str
    wave: int | None = None
    """Waves, and the steps of each, count from 1. None stands for the plan's end."""
    step: int | None = None
    pod: str | None = None

    def __str__(self) -> str:
        place = "at the end" if self.wave is None else f"wave {self.wave}"
        step = "" if self.step is None else f", step {self.step} ({self.pod})"
        return f"{place}{step}: {self.rule}: {self.message}"


@dataclass(frozen=True, eq=False)
class Verdict:
    failure: Failure | None
    """The first thing that makes the plan invalid."""
    breaches: list[Failure]
    """Where it oversteps a default or one of its own limits. Kubernetes would still accept it."""
    node_of: Placement
    """The placement at the end, or at the failure."""

    @property
    def valid(self) -> bool:
        return self.failure is None
