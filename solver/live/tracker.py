"""Follows the pods of the steps under way, and pairs each evicted pod with its replacement."""

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod
from kubeplace.model.plan import Step
from kubeplace.solver.live import marks
from kubeplace.solver.live.client import PODS, Client, Json
from kubeplace.solver.live.journal import Flight, Wave, owner_id, short
from kubeplace.solver.live.snapshot import parse_pod, resource_of
from kubeplace.solver.problem.eviction_policy import REPLACING_KINDS


@dataclass(eq=False)
class Move:
    index: int
    step: Step
    owner: str
    """Empty for the placement of a Pending pod."""
    old: Pod | None = None
    """The pod to evict, until it is gone."""
    new: Pod | None = None
    """The replacement, or the Pending pod."""
    evicted: bool = False
    released: bool = False
    dropped: bool = False
    """There is no pod to wait for: its workload has shrunk or gone."""

    @property
    def node(self) -> str:
        return self.new.spec.node_name if self.new else ""

    @property
    def rest(self) -> Step | None:
        """What is left to do, as a step on the cluster as it is now."""
        if self.old:
            return self.step.model_copy(update={"source": self.old.spec.node_name})
        return (
            self.step.model_copy(update={"pod": self.new.key, "source": None}) if self.new and not self.node else None
        )


class Tracker:
    """A context manager. Events take effect only inside `wait` and `catch_up`, on the caller's thread."""

    def __init__(self, client: Client, cluster: Cluster, version: str, flight: Flight, steps: Wave) -> None:
        self._client = client
        self._flight = flight
        self.moves = [Move(index, steps[index], owner) for index, owner in flight.owners.items()]
        self._moves_of: dict[str, list[Move]] = defaultdict(list)
        self._move_with: dict[str, Move] = {}
        for move in self.moves:
            self._locate(move, cluster)
        self._owners = frozenset(move.owner for move in self.moves if move.owner)
        self._pending = frozenset(self._move_with)
        self._controllers = {short(each.metadata.uid): each for each in cluster.controllers.values()}
        self._pods: dict[str, Pod] = {}
        self._strays: set[str] = set()
        self._events: queue.SimpleQueue[Callable[[], None] | Exception] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._replace_all(filter(self._matters, cluster.pods))
        threading.Thread(target=self._follow, args=[version], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                return False
            self.catch_up(0.1)
        return True

    def catch_up(self, seconds: float = 0.0) -> None:
        """Takes in every event so far, waiting at most `seconds` for the first."""
        self._client.check()
        while True:
            try:
                event = self._events.get(timeout=seconds)
            except queue.Empty:
                return
            if isinstance(event, Exception):
                raise event
            event()
            seconds = 0.0

    def ask_owner(self, move: Move) -> str:
        """Drops the move if no replacement is due. Otherwise returns the owner's excuse for being late, if any."""
        known = self._controllers.get(move.owner)
        if known is None or known.kind not in REPLACING_KINDS:
            return ""
        owner = self._client.find(resource_of(known.kind), known.key)
        if owner is None or owner["metadata"]["uid"] != known.metadata.uid:
            move.dropped = True
            return ""
        present = sum(owner_id(pod) == move.owner and not pod.terminating for pod in self._pods.values())
        move.dropped = present >= owner["spec"]["replicas"]
        conditions = owner.get("status", {}).get("conditions", [])
        return " ".join(each.get("message", "") for each in conditions if each["type"] == "ReplicaFailure")

    def _locate(self, move: Move, cluster: Cluster) -> None:
        """Works out from the cluster how far the step has come, which lets a killed run resume."""
        index = cluster.pod_index.get(move.step.pod)
        pod = None if index is None else cluster.pods[index]
        if move.owner:
            move.old = pod if pod and not self._flight.is_new(pod) else None
            move.evicted = move.old is None or move.old.terminating
            self._moves_of[move.owner].append(move)
        else:
            move.new, move.dropped = pod, pod is None
        if known := move.old or move.new:
            self._move_with[known.metadata.uid] = move

    def _matters(self, pod: Pod) -> bool:
        return owner_id(pod) in self._owners or pod.metadata.uid in self._pending or marks.is_gated(pod)

    def _follow(self, version: str) -> None:
        def keep(item: Json) -> Pod | None:
            return pod if self._matters(pod := parse_pod(item)) else None

        try:
            while True:
                for event in self._client.watch(PODS, version, self._closed):
                    if pod := keep(event["object"]):
                        self._events.put(partial(self._remove if event["type"] == "DELETED" else self._update, pod))
                if self._closed.wait(0.2):
                    return
                pods, version = self._client.list_all(PODS, keep)
                self._events.put(partial(self._replace_all, filter(None, pods)))
        except Exception as error:
            self._events.put(error)

    def _replace_all(self, pods: Iterable[Pod]) -> None:
        present = {pod.metadata.uid: pod for pod in pods}
        for pod in [pod for uid, pod in self._pods.items() if uid not in present]:
            self._remove(pod)
        # Steps are placed in order, so the replacements that have landed belong to the earlier ones.
        for pod in sorted(present.values(), key=lambda pod: not pod.spec.node_name):
            self._update(pod)

    def _remove(self, pod: Pod) -> None:
        self._pods.pop(pod.metadata.uid, None)
        if move := self._move_with.pop(pod.metadata.uid, None):
            if move.old and move.old.metadata.uid == pod.metadata.uid:
                move.old = None
            else:
                move.new, move.dropped = None, not move.owner

    def _update(self, pod: Pod) -> None:
        uid = pod.metadata.uid
        move = self._move_with.get(uid)
        is_old = bool(move and move.old and move.old.metadata.uid == uid)
        if pod.finished or (pod.terminating and not is_old):
            self._remove(pod)
            return
        self._pods[uid] = pod
        if is_old:
            return
        if move := move or self._move_replaced_by(pod):
            move.new, move.dropped, self._move_with[uid] = pod, False, move
        else:
            self._strays.add(uid)
        if marks.is_gated(pod) and (move is None or move.released):
            marks.release(self._client, pod)

    def _move_replaced_by(self, pod: Pod) -> Move | None:
        if pod.metadata.uid in self._strays or not self._flight.is_new(pod):
            return None
        vacant = [move for move in self._moves_of.get(owner_id(pod), []) if move.evicted and move.new is None]
        if pod.owner and pod.owner.kind == "StatefulSet":
            vacant = [move for move in vacant if move.step.pod == pod.key]
        return min(vacant, key=lambda move: move.step.target != pod.spec.node_name, default=None)
