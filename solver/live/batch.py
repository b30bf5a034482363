"""Takes some steps through their phases: evict, wait for the replacements, place, wait until Ready."""

import time
from collections.abc import Callable, Collection

from kubeplace.model.errors import examples
from kubeplace.model.objects import Pod
from kubeplace.solver.live import marks
from kubeplace.solver.live.client import NODES, Client
from kubeplace.solver.live.errors import Stopped
from kubeplace.solver.live.eviction import evict
from kubeplace.solver.live.lease import Lease
from kubeplace.solver.live.tracker import Move, Tracker

PATIENCE_SECONDS = 30.0
"""For a controller to create a pod, or the scheduler to place it, while other pods are kept waiting."""
REFUSAL_SECONDS = 5.0
"""A budget that refuses for longer may be waiting for the very pods that are not yet placed."""
_LOOK_SECONDS = 1.0
_RESERVE_SECONDS = 1.0
_REMINDER_SECONDS = 15.0


class Batch:
    def __init__(
        self, client: Client, lease: Lease, tracker: Tracker, timeout: float, tell: Callable[[str], None]
    ) -> None:
        self._client, self._lease, self._tracker, self._tell = client, lease, tracker, tell
        self._timeout, self._patience = timeout, min(timeout, PATIENCE_SECONDS)
        self._excuses: dict[Move, str] = {}
        self.refusal = ""
        """Why some evictions were put off."""

    @property
    def under_way(self) -> list[Move]:
        """A Pending pod is left waiting while an eviction is put off, since it may need that room."""
        complete = all(move.evicted for move in self._tracker.moves if move.owner)
        return [move for move in self._tracker.moves if (move.evicted if move.owner else complete)]

    def evict(self) -> None:
        left = [move for move in self._tracker.moves if move.owner and not move.evicted]
        self._announce("evicting", left)
        deadline = time.monotonic() + REFUSAL_SECONDS
        while (left := [move for move in left if not self._evict(move)]) and time.monotonic() < deadline:
            self._tracker.wait(lambda: False, 0.5)

    def wait_for_replacements(self) -> None:
        if late := self._wait("to terminate", lambda move: move.old is None, self._timeout):
            raise Stopped(f"still terminating after {self._timeout:g} s: {examples([move.step.pod for move in late])}")
        self._wait("to be created", lambda move: move.new is not None, self._patience)

    def reserve(self, steps: Collection[int]) -> None:
        """While the evicted pods terminate, holds their replacements' room against other pods that arrive."""
        # A StatefulSet's replacement appears only later, and is placed soon after.
        self._tracker.wait(lambda: all(move.new for move in self.under_way), _RESERVE_SECONDS)
        for move in self.under_way:
            if move.index in steps:
                self._nominate(move)

    def place(self, taints: marks.Taints) -> None:
        """One at a time, in the plan's order. A pod that does not land is left to the scheduler."""
        self._announce("placing", self.under_way)
        patience = self._patience
        for move in self.under_way:
            move.released = True
            if move.new is None or move.node:
                continue
            self._lease.confirm()
            target = move.step.target or ""
            self._nominate(move)
            marks.release(self._client, move.new, taints.toleration_for(target))
            if not self._has_landed(move, _LOOK_SECONDS) and self._client.find(NODES, target):
                # After one failure the later steps may fail too, and their pods are down meanwhile.
                patience = patience if self._has_landed(move, patience) else 0.0

    def hurry(self, taints: marks.Taints, seconds: float) -> None:
        """Places whatever replacements there are after at most `seconds`."""
        self._patience = 0.0
        self._wait("to be replaced", lambda move: move.old is None and move.new is not None, seconds)
        self.place(taints)

    def wait_for_landings(self) -> None:
        self._wait("to be placed", lambda move: bool(move.node) or not move.owner, self._patience)

    def wait_until_ready(self) -> None:
        self._announce("waiting until Ready:", self.under_way)
        refused_since: dict[Move, float] = {}

        def is_ready(move: Move) -> bool:
            if _is_unschedulable(move.new):
                now = time.monotonic()
                if now - refused_since.setdefault(move, now) > self._patience:
                    raise Stopped(self._cause(move))
            return move.new is not None and move.new.ready

        if late := self._wait("to be Ready", is_ready, self._timeout):
            more = f" ({len(late) - 1:,} more are late)" if len(late) > 1 else ""
            raise Stopped(f"after {self._timeout:g} s, {self._cause(late[0])}{more}")

    def _announce(self, phase: str, moves: list[Move]) -> None:
        if moves:
            self._tell(f"{phase} {examples([move.step.pod for move in moves], 1)}")

    def _evict(self, move: Move) -> bool:
        self._lease.confirm()
        if move.old and (refusal := evict(self._client, move.old)):
            self.refusal = refusal
            return False
        move.evicted = True
        self._tracker.catch_up()
        return True

    def _nominate(self, move: Move) -> None:
        if move.new and marks.is_gated(move.new) and move.new.status.nominated_node_name != move.step.target:
            marks.nominate(self._client, move.new, move.step.target or "")

    def _has_landed(self, move: Move, seconds: float) -> bool:
        return self._tracker.wait(lambda: move.new is None or bool(move.node), seconds)

    def _wait(self, what: str, is_done: Callable[[Move], bool], seconds: float) -> list[Move]:
        """Returns the moves that are not done in time."""
        moves, started = self.under_way, time.monotonic()
        reminded = started

        def is_late(move: Move) -> bool:
            return not (is_done(move) or (move.dropped and move.old is None))

        while not self._tracker.wait(lambda: not any(map(is_late, moves)), _LOOK_SECONDS):
            for move in moves:
                if move.old is None and move.new is None and not move.dropped:
                    self._excuses[move] = self._tracker.ask_owner(move)
            late, now = list(filter(is_late, moves)), time.monotonic()
            if now - started > seconds:
                return late
            if late and now - reminded > _REMINDER_SECONDS:
                self._tell(f"still waiting for {examples([move.step.pod for move in late])} {what}")
                reminded = now
        return []

    def _cause(self, move: Move) -> str:
        pod = move.new
        if pod is None:
            return f"{move.step.pod} has no replacement: {self._excuses.get(move) or 'its owner has created none'}"
        name = f"{pod.key}, which replaces {move.step.pod}," if pod.key != move.step.pod else pod.key
        condition = pod.status.condition("Ready" if move.node else "PodScheduled")
        message = condition.message or condition.reason if condition else ""
        if not move.node:
            return f"{name} stays Pending: {message or 'no scheduler has tried it'}"
        containers = pod.status.init_container_statuses + pod.status.container_statuses
        waiting = [f"{each.name}: {each.state.waiting.reason}" for each in containers if each.state.waiting]
        return f"{name} is not Ready on {move.node}: {', '.join(waiting) or message or 'its status gives no cause'}"


def _is_unschedulable(pod: Pod | None) -> bool:
    condition = pod.status.condition("PodScheduled") if pod and not pod.spec.node_name else None
    return condition is not None and condition.reason == "Unschedulable"
