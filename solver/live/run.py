"""Carries a plan out, a batch of steps at a time, and leaves the cluster without marks however it ends."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from kubeplace.model.errors import examples
from kubeplace.model.plan import Plan
from kubeplace.solver.live import marks
from kubeplace.solver.live.batch import Batch
from kubeplace.solver.live.checking import Outlook, Reading, can_go_on, look_ahead, occupied, read_cluster
from kubeplace.solver.live.cleanup import undo
from kubeplace.solver.live.client import Client
from kubeplace.solver.live.errors import LeaseLost, Stopped
from kubeplace.solver.live.eviction import evict
from kubeplace.solver.live.journal import Flight, Method, Wave
from kubeplace.solver.live.lease import Lease
from kubeplace.solver.live.policy import Policy
from kubeplace.solver.live.preflight import Preflight
from kubeplace.solver.live.rehearsal import Closures, steered_closures
from kubeplace.solver.live.tracker import Tracker
from kubeplace.solver.options import Options
from kubeplace.solver.plans.steering import node_mask, safe_batch

WIND_DOWN_SECONDS = 15.0
"""After a signal, for placing the pods that are evicted already. SIGKILL commonly follows SIGTERM after 30 s."""


@dataclass
class Result:
    unlanded: int
    """Steps that ended with no pod to place, or were skipped during the run."""
    evicted: int = 0
    placed: int = 0
    """Pending pods."""
    off_plan: list[str] = field(default_factory=list)
    """A sentence for each pod that landed on another node than planned."""
    freed: list[str] = field(default_factory=list)
    not_freed: list[str] = field(default_factory=list)


class Run:
    def __init__(
        self,
        client: Client,
        plan: Plan,
        options: Options,
        start: Preflight,
        timeout: float,
        tell: Callable[[str], None],
    ) -> None:
        self._client, self._plan, self._options, self._timeout, self._say = client, plan, options, timeout, tell
        self._journal = start.journal
        self._steers = start.journal.method is not Method.SCHEDULER
        self._policy = None
        if start.journal.method is Method.POLICY and start.policy_version:
            self._policy = Policy(client, start.policy_version)
        self._taints = marks.Taints(client, start.journal.plan_id)
        self._lease = Lease(client, start.lease)
        self._large_waves_confirmed = bool(start.outlook.large_waves)
        self._wave = 0
        self._undoing = False
        self.result = Result(unlanded=len(start.outlook.steps))

    def interrupt(self) -> None:
        if not self._undoing:
            self._client.interruption = self._client.interruption or Stopped("interrupted")

    def carry_out(self) -> None:
        try:
            self._run()
        except LeaseLost:
            raise
        except Exception as cause:
            self._undo(cause)
            raise
        finally:
            self._lease.close()

    def _tell(self, text: str) -> None:
        self._say(f"wave {self._wave + 1} of {len(self._plan.waves)}: {text}")

    def _undo(self, cause: Exception) -> None:
        self._undoing, self._client.interruption = True, None
        try:
            undo(self._client, self._lease, self._taints, self._policy)
        except Stopped as fault:
            raise Stopped(f"{cause}\nUndoing failed too: {fault}\nRun `kubeplace apply --cleanup`.") from cause
        self._say("removed this run's taints, gates, policy and Lease")

    def _read(self) -> Reading:
        return read_cluster(self._client, self._journal.plan_id)

    def _run(self) -> None:
        if self._journal.flight:
            self._resume(self._journal.flight)
        deadline, told = time.monotonic() + self._timeout, ""
        while True:
            reading = self._read()
            outlook = look_ahead(reading.cluster, self._plan, self._options, self._journal)
            if not outlook.waves:
                break
            self._wave = self._plan_wave_of(min(outlook.waves[0]))
            self._refuse_if_invalid(outlook)
            obstacle = outlook.failure or self._start(reading, outlook)
            if not obstacle:
                deadline = time.monotonic() + self._timeout
            elif time.monotonic() > deadline:
                raise Stopped(f"after {self._timeout:g} s, {obstacle}")
            else:
                if obstacle != told:
                    self._tell(f"waiting, because {obstacle}")
                self._client.pause(1.0)
            told = obstacle
        self.result.not_freed = occupied(reading.cluster, self._plan.freed_nodes)
        self.result.freed = sorted(set(self._plan.freed_nodes).difference(self.result.not_freed))
        self._lease.confirm()
        self._taints.set(freed=self.result.freed)
        self._lease.delete()

    def _refuse_if_invalid(self, outlook: Outlook) -> None:
        cause = "" if outlook.may_pass else outlook.failure
        if not self._large_waves_confirmed:
            cause = cause or next((str(each) for each in outlook.large_waves if each.wave == self._wave + 1), "")
        if cause:
            advice = (
                "Plan again." if self._steers else "Plan again: the plan needs --steer, or the cluster has changed."
            )
            raise Stopped(f"the rest of the plan does not fit the cluster as it is now: {cause}\n{advice}")

    def _start(self, reading: Reading, outlook: Outlook) -> str:
        """Runs the next batch. Returns the refusal, if a budget let no pod go."""
        steps = outlook.waves[0] if self._steers else self._safe_steps(reading, outlook.waves[0])
        # Half a wave may have nowhere to go, so none of it starts while any eviction would be refused.
        leaving = [reading.cluster.pods[reading.cluster.pod_index[step.pod]] for step in steps.values() if step.source]
        if refusals := list(filter(None, self._client.each(partial(evict, self._client, dry_run=True), leaving))):
            return refusals[0]
        closures = self._closures(reading, [steps, *outlook.waves[1:]])
        flight = Flight.of(reading.cluster, steps)
        self._journal.begin(flight, outlook.waves[0])
        self._lease.record(self._journal.encode())
        return self._fly(reading, flight, closures)

    def _safe_steps(self, reading: Reading, wave: Wave) -> Wave:
        cluster = reading.cluster
        moves = {cluster.pod_index[step.pod]: index for index, step in wave.items() if step.source}
        if not moves:
            return wave
        chosen = safe_batch(cluster, self._options, list(moves), node_mask(cluster, self._plan.freed_nodes))
        if not chosen:
            raise Stopped(
                f"the plan needs --steer: left to itself, the scheduler might find no other node for "
                f"{cluster.pods[next(iter(moves))].key}"
            )
        return {moves[pod]: wave[moves[pod]] for pod in chosen}

    def _closures(self, reading: Reading, waves: list[Wave]) -> Closures:
        freed = self._plan.freed_nodes
        if self._steers:
            return steered_closures(reading.cluster, self._options, waves, freed, self._journal.method, reading.gated)
        return Closures(freed, {step.source for step in waves[0].values() if step.source})

    def _tracker(self, reading: Reading, flight: Flight) -> Tracker:
        planned = self._plan.steps
        steps = {index: self._journal.current(planned[index]) for index in flight.owners}
        return Tracker(self._client, reading.marked, reading.pods_version, flight, steps)

    def _batch(self, tracker: Tracker) -> Batch:
        return Batch(self._client, self._lease, tracker, self._timeout, self._tell)

    def _resume(self, flight: Flight) -> None:
        """Sees a killed run's batch through. It evicts more only if the batch is still valid as a whole."""
        self._wave = self._plan_wave_of(min(flight.owners))
        self._tell("resuming")
        with self._tracker(self._read(), flight) as tracker:
            self._batch(tracker).wait_for_replacements()
        reading = self._read()
        with self._tracker(reading, flight) as tracker:
            left = {move.index: step for move in tracker.moves if (step := move.rest)}
        remaining = self._journal.remaining(self._plan, reading.cluster)[self._wave + 1 :]
        if self._steers and can_go_on(reading.cluster, self._plan, self._options, left):
            self._fly(reading, flight, self._closures(reading, [left, *remaining]))
        else:
            self._fly(reading, flight, None)

    def _plan_wave_of(self, index: int) -> int:
        return [number for number, wave in enumerate(self._plan.waves) for _ in wave][index]

    def _fly(self, reading: Reading, flight: Flight, closures: Closures | None) -> str:
        """Without closures it evicts nothing, and opens every node to the pods that are evicted already."""
        with self._tracker(reading, flight) as tracker:
            batch = self._batch(tracker)
            if closures:
                self._close(tracker, closures)
            else:
                self._open(Closures(self._plan.freed_nodes))
            try:
                if closures:
                    batch.evict()
                self._land(batch, closures)
            except Stopped as cause:
                if self._steers and batch.under_way and not isinstance(cause, LeaseLost):
                    self._wind_down(batch)
                raise
            if self._policy:
                self._policy.delete()
            if closures:
                self._open(closures, keep=all(move.node or move.dropped for move in batch.under_way))
            batch.wait_until_ready()
            if self._policy:
                self._policy.wait_until_gone()
                marks.release_all(self._client)
            self._book(batch)
            return "" if batch.under_way else batch.refusal

    def _close(self, tracker: Tracker, closures: Closures) -> None:
        self._lease.confirm()
        owners = {move.old.owner.uid for move in tracker.moves if move.old and move.old.owner}
        changed = self._taints.set(freed=closures.freed, held=closures.held)
        settled = time.monotonic() + marks.SETTLE_SECONDS * bool(changed)
        if changed and (closures.freed or closures.held):
            self._tell(f"closed {examples(sorted({*closures.freed, *closures.held}))}")
        if self._policy and owners:
            self._policy.start(owners)
            self._tell("gating its workloads' new pods")
        tracker.wait(lambda: False, settled - time.monotonic())
        tracker.catch_up()

    def _open(self, closures: Closures, keep: bool = False) -> None:
        self._lease.confirm()
        self._taints.set(freed=closures.freed, held=closures.held_after if keep else ())

    def _land(self, batch: Batch, closures: Closures | None) -> None:
        if self._policy and closures:
            batch.reserve(closures.reserve)
        batch.wait_for_replacements()
        if self._steers:
            batch.place(self._taints)
        else:
            batch.wait_for_landings()

    def _wind_down(self, batch: Batch) -> None:
        """Left to the scheduler, pods that are evicted already could lose their room to others."""
        self._client.interruption = None
        self._say(f"stopping: evicted pods get up to {WIND_DOWN_SECONDS:g} s to be placed; Ctrl-C skips that")
        timer = threading.Timer(WIND_DOWN_SECONDS, self.interrupt)
        timer.start()
        try:
            with suppress(Stopped):
                batch.hurry(self._taints, WIND_DOWN_SECONDS * 2 / 3)
        finally:
            timer.cancel()

    def _book(self, batch: Batch) -> None:
        moves, result = batch.under_way, self.result
        for move in moves:
            result.evicted += bool(move.owner)
            result.placed += not move.owner and not move.dropped
            result.unlanded -= bool(move.node)
            if move.node and move.node != move.step.target:
                result.off_plan.append(f"{move.step.pod} landed on {move.node}, not on {move.step.target}")
                if self._steers:
                    self._tell(result.off_plan[-1])
        self._journal.finish(self._plan, [m.index for m in moves], {m.index: m.new.key for m in moves if m.new})
        self._lease.record(self._journal.encode())
