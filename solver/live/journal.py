"""How far a run has come. It is stored on the Lease, so that a killed run can be resumed from any machine."""

import base64
import hashlib
import zlib
from collections.abc import Collection, Iterable
from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import BaseModel

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod
from kubeplace.model.plan import Plan, Step
from kubeplace.solver.live.errors import Stopped

Wave = dict[int, Step]
"""Steps by their place in `Plan.steps`, with the names and nodes that their pods have now."""

_CLOCK_SKEW_SECONDS = 5
_MOST_BYTES = 250_000
"""An object's annotations may hold 256 KiB."""


class Method(StrEnum):
    SCHEDULER = "scheduler"
    POLICY = "policy"
    TAINTS = "taints"


def id_of(plan: Plan) -> str:
    steps = [[(step.pod, step.source, step.target) for step in wave] for wave in plan.waves]
    return hashlib.sha256(repr((steps, plan.freed_nodes)).encode()).hexdigest()[:12]


def short(uid: str) -> str:
    return uid[-12:]


def owner_id(pod: Pod) -> str:
    return short(pod.owner.uid) if pod.owner else ""


def _created(pod: Pod) -> float:
    return datetime.fromisoformat(pod.metadata.creation_timestamp or "").timestamp()


class Flight(BaseModel):
    """The steps under way, and what tells their replacements from older pods without listing those."""

    owners: dict[int, str]
    """For each step its pod's owner; empty for a Pending pod, which is not replaced."""
    since: float
    recent: set[str]
    """The owners' pods that were created after `since`, but before the first eviction."""

    @classmethod
    def of(cls, cluster: Cluster, steps: Wave) -> Self:
        owners = {
            index: owner_id(cluster.pods[cluster.pod_index[step.pod]]) if step.source else ""
            for index, step in steps.items()
        }
        wanted = set(owners.values()) - {""}
        created = {short(pod.metadata.uid): _created(pod) for pod in cluster.pods if owner_id(pod) in wanted}
        since = max(created.values(), default=0.0) - _CLOCK_SKEW_SECONDS
        return cls(owners=owners, since=since, recent={uid for uid, moment in created.items() if moment >= since})

    def is_new(self, pod: Pod) -> bool:
        return _created(pod) >= self.since and short(pod.metadata.uid) not in self.recent


class Journal(BaseModel):
    plan_id: str
    method: Method
    first: int = 0
    """No step before this one is left."""
    done: set[int] = set()
    renamed: dict[str, str] = {}
    """The present names of pods that have had a step and have another to come."""
    flight: Flight | None = None

    def encode(self) -> str:
        text = base64.b64encode(zlib.compress(self.model_dump_json().encode())).decode()
        if len(text) > _MOST_BYTES:
            raise Stopped("this wave is too large to keep track of: plan again with --max-wave-evictions 5000")
        return text

    @classmethod
    def decode(cls, text: str) -> Self | None:
        try:
            return cls.model_validate_json(zlib.decompress(base64.b64decode(text)))
        except (ValueError, zlib.error):
            return None

    def current(self, step: Step) -> Step:
        return step.model_copy(update={"pod": self.renamed.get(step.pod, step.pod), "uid": None})

    def remaining(self, plan: Plan, cluster: Cluster) -> list[Wave]:
        """The plan's waves without the steps that are done, or whose pod has gone or moved by itself."""
        node_after: dict[str, str | None] = {}
        waves: list[Wave] = []
        start = 0
        for planned in plan.waves:
            waves.append({})
            for index, original in enumerate(planned, start):
                step = self.current(original)
                if index < self.first or index in self.done or step.pod not in cluster.pod_index:
                    continue
                pod = cluster.pods[cluster.pod_index[step.pod]]
                node = node_after.get(step.pod, pod.spec.node_name or None)
                # A pod that this run has placed goes on from wherever it landed.
                landed_elsewhere = original.pod in self.renamed and node != step.target
                if not pod.terminating and (node == step.source or landed_elsewhere):
                    waves[-1][index] = step.model_copy(update={"source": node})
                    node_after[step.pod] = step.target
            start += len(planned)
        return waves

    def begin(self, flight: Flight, remaining: Iterable[int]) -> None:
        self.first = min(remaining)
        self.done = {index for index in self.done if index >= self.first}
        self.flight = flight

    def finish(self, plan: Plan, done: Collection[int], names: dict[int, str]) -> None:
        """`names` holds the pod that each step has ended with."""
        self.done.update(done)
        self.flight = None
        steps = plan.steps
        self.renamed |= {steps[index].pod: name for index, name in names.items()}
        to_come = {steps[index].pod for index in range(self.first, len(steps)) if index not in self.done}
        self.renamed = {planned: name for planned, name in self.renamed.items() if planned in to_come}
