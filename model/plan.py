"""The plan format. A plan holds no dates or timings, so the same search writes the same bytes."""

from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from kubeplace.model.reading.documents import read_document
from kubeplace.model.reading.validation import validate


class Goal(StrEnum):
    SOLVE = "solve"
    FIT = "fit"
    REPAIR = "repair"
    BALANCE = "balance"
    CONSOLIDATE = "consolidate"


class PlanPart(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


class Objective(PlanPart):
    """One tier of the goal: `pending`, `broken`, `cost`, `chargedCost`, `moves`, `reluctance` or `score`."""

    name: str
    before: int | float | None
    after: int | float | None
    bound: int | float | None = None
    """No plan that does as well on the earlier tiers can beat this. Null without a proof."""


class Step(PlanPart):
    """A move, or the placement of a Pending pod."""

    pod: str
    """namespace/name. A replacement keeps its pod's name in later steps."""
    source: str | None = Field(alias="from")
    """The node that the pod is evicted from; null for a Pending pod."""
    target: str | None = Field(alias="to")
    """The node that the pod, or its replacement, is placed on."""
    reason: str = ""
    uid: str | None = None
    """The pod's uid in the input."""
    workload: str | None = None
    """The pod's workload, as `Kind namespace/name`."""


class PendingPod(PlanPart):
    """A pod that the plan leaves without a node."""

    pod: str
    reason: str = ""


class Floor(PlanPart):
    """At least `nodes` of the nodes that match `selector` are not freed."""

    selector: str
    nodes: int = Field(ge=0)


class Limits(PlanPart):
    """The options that the plan was made under."""

    max_moves: int | None = Field(default=None, ge=0)
    move_cost: float | None = None
    max_wave_evictions: int | None = Field(default=None, ge=1)
    max_load: float = Field(default=100.0, gt=0)
    namespaces: list[str] = []
    excluded_namespaces: list[str] = []
    selector: str | None = None
    allow: list[str] = []
    drain: list[str] = []
    keep: list[Floor] = []


class Savings(PlanPart):
    """What the freed nodes are worth, less the nodes that the plan adds."""

    nodes: int
    cores: float
    hourly: float | None = None
    """Null without a price list."""
    monthly: float | None = None
    """730 hours."""


class Load(PlanPart):
    """The requests on a node as a share of its allocatable cpu or memory."""

    node: str
    resource: str
    percent: float


class Confinement(PlanPart):
    """A workload that ran on several nodes, or in several zones, and ends in one."""

    workload: str
    scope: Literal["node", "zone"]
    name: str


class Unmovable(PlanPart):
    """Running pods that may not move for the same reason."""

    reason: str
    count: int
    examples: list[str] = []
    allow: str | None = None
    """The `--allow` kind that lifts the reason, if one does."""


class Blocker(PlanPart):
    """Something that keeps nodes from being freed."""

    cause: str
    """For example `budget shop/api`."""
    nodes: list[str]
    cores: float
    monthly: float | None = None
    """What those nodes cost; null without a price list."""
    allow: str | None = None
    """The `--allow` kind that lifts it, if one does."""

    @property
    def sentence(self) -> str:
        worth = f"{self.cores:,g} cores" if self.monthly is None else f"{self.monthly:,.0f} a month"
        return f"{self.cause} keeps {len(self.nodes)} node{'' if len(self.nodes) == 1 else 's'}, {worth}"


class AddedNode(PlanPart):
    """A node to add before the first wave."""

    name: str
    instance_type: str | None = None
    hourly: float | None = None
    objects: list[dict[str, Any]] = []
    """The Node, its DaemonSet pods and its CSINode, as Kubernetes objects."""


class CurvePoint(PlanPart):
    """What a plan of this many moves saves."""

    moves: int
    savings: Savings


class Plan(PlanPart):
    """Waves of evictions and placements, and what a person needs to judge them."""

    model_config = ConfigDict(json_schema_extra={"$schema": "https://json-schema.org/draft/2020-12/schema"})

    api_version: Literal["kubeplace/v1"] = "kubeplace/v1"
    kind: Literal["Plan"] = "Plan"
    status: Literal["optimal", "feasible"] = "feasible"
    """`optimal` only with a proof for the whole problem."""
    goal: Goal | None = None
    fingerprint: str | None = None
    """A digest of the input."""
    cluster_id: str | None = None
    """The uid of the kube-system namespace, if the input has it."""
    limits: Limits = Limits()
    objectives: list[Objective] = []
    """The goal's tiers, most important first."""
    added_nodes: list[AddedNode] = []
    waves: list[list[Step]]
    """In each wave: evict every pod with a `from`, wait, then place every pod with a `to` in list order."""
    freed_nodes: list[str] = []
    """Nodes that end with only DaemonSet and mirror pods."""
    pending: list[PendingPod] = []
    savings: Savings | None = None
    outages: list[str] = []
    """Workloads that briefly have no Ready replica."""
    confined: list[Confinement] = []
    highest_load_before: Load | None = None
    highest_load: Load | None = None
    unmovable: list[Unmovable] = []
    blockers: list[Blocker] = []
    """Under `consolidate`, the most expensive first."""
    empty_reason: str | None = None
    """Why the plan has no steps."""
    needs_steering: bool | None = None
    """Whether `apply` needs `--steer`; null if that was not worked out."""
    savings_curve: list[CurvePoint] | None = None

    @property
    def steps(self) -> list[Step]:
        return [step for wave in self.waves for step in wave]

    @property
    def moves(self) -> int:
        return sum(step.source is not None for step in self.steps)

    def objective(self, name: str) -> Objective | None:
        return next((objective for objective in self.objectives if objective.name == name), None)

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


def read_plan(path: str | Path) -> Plan:
    return validate(Plan, read_document(path), f"{path}: not a plan", keep_nulls=True)
