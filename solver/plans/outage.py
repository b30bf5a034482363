"""What kube-scheduler would do unaided: with the cluster as it is, or once some of its nodes have died."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.creation import daemon_target
from kubeplace.model.errors import InputError
from kubeplace.model.objects import Taint
from kubeplace.model.plan import PendingPod, PlanPart, Step
from kubeplace.model.selectors import tolerates
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.simulate import simulate
from kubeplace.solver.options import Options
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.problem.annotations import is_daemon
from kubeplace.solver.problem.arrays import Mask
from kubeplace.solver.problem.workloads import Workloads, find_workloads

UNREACHABLE = "node.kubernetes.io/unreachable"
REPELS, EVICTS = Taint(key=UNREACHABLE, effect="NoSchedule"), Taint(key=UNREACHABLE, effect="NoExecute")


class Victim(PlanPart):
    pod: str
    node: str
    preempted_by: str


class Scenario(PlanPart):
    lost: str | None = None
    """The nodes that died, as they were asked for."""
    lost_nodes: list[str]
    displaced: int
    """The pods that ran on them, DaemonSet and mirror pods aside."""
    placements: list[Step]
    victims: list[Victim]
    pending: list[PendingPod]
    """Every pod that ends without a node."""
    stranded: list[str]
    """Those of them that would have had a node but for the outage."""
    workloads_down: list[str]
    """Workloads that end with no replica."""
    workloads_interrupted: list[str]
    """Workloads that lose every replica, and come back."""
    finished: bool
    """False if time ran out."""

    @property
    def passed(self) -> bool:
        return self.finished and not (self.stranded if self.lost_nodes else self.pending)


class Scenarios(PlanPart):
    """One outage for each value of a node label."""

    label: str
    scenarios: list[Scenario]
    untried: list[str]
    """The values for which time ran out."""
    pending: list[PendingPod]
    """Every pod that ends without a node in some scenario."""

    @property
    def finished(self) -> bool:
        return not self.untried and all(scenario.finished for scenario in self.scenarios)

    @property
    def passed(self) -> bool:
        return not self.untried and all(scenario.passed for scenario in self.scenarios)


@dataclass(frozen=True)
class Simulator:
    cluster: Cluster
    options: Options
    deadline: Deadline
    preemption: bool = True
    sampling: bool = False

    def lose(self, selectors: Sequence[str] = ()) -> Scenario:
        """Each of `selectors` is a node's name or a label selector. With none, nothing dies."""
        dead = np.zeros(len(self.cluster.nodes), bool)
        for text in selectors:
            dead |= self.cluster.node_lookup.named(text)
        return self._run(" and ".join(selectors), dead) if selectors else self._undisturbed

    def lose_each(self, label: str, progress: Callable[[str], None] | None = None) -> Scenarios:
        lookup = self.cluster.node_lookup
        values = sorted(lookup.domain_names(label))
        if not values:
            raise InputError(f"no node has the label {label!r}. For zones, give topology.kubernetes.io/zone")
        scenarios: list[Scenario] = []
        for number, value in enumerate(values):
            if self.deadline.passed():
                break
            if progress and number % max(1, len(values) // 10) == 0 and len(self.cluster.pods) > 1000:
                progress(f"losing {value} ({number + 1:,} of {len(values):,})")
            scenarios.append(self._run(f"{label}={value}", lookup.labels({label: value})))
        pending = {each.pod: each for scenario in reversed(scenarios) for each in scenario.pending}
        return Scenarios(
            label=label,
            scenarios=scenarios,
            untried=values[len(scenarios) :],
            pending=[pending[pod] for pod in sorted(pending)],
        )

    @cached_property
    def _undisturbed(self) -> Scenario:
        return self._run(None, self.cluster.node_lookup.nowhere)

    @cached_property
    def _workloads(self) -> Workloads:
        return find_workloads(self.cluster)

    @cached_property
    def _daemon(self) -> Mask:
        return np.array([is_daemon(pod) for pod in self.cluster.pods], bool)

    def _run(self, lost: str | None, dead: Mask) -> Scenario:
        pods, nodes, home = self.cluster.pods, self.cluster.nodes, self.cluster.node_of
        hopeless = {each.pod for each in self._undisturbed.pending} if lost else set()
        lost_nodes = [nodes[node].name for node in np.flatnonzero(dead)]
        config = self.options.scheduler.with_oversights()
        scheduler = Scheduler(self._with_dead_nodes(dead), config, seed=self.options.seed)

        hit = np.append(dead, False)[home]
        for pod in np.flatnonzero(hit).tolist():
            scheduler.evict(pod)
        displaced = np.flatnonzero(hit & self._workloads.running & ~self._daemon).tolist()
        left = {pod: reason for pod in displaced if (reason := self._never_replaced(pod))}
        waiting = [pod for pod in np.flatnonzero(home < 0).tolist() if not self._waits_for(pod, dead)]
        queue = waiting + [pod for pod in displaced if pod not in left]
        result = simulate(
            scheduler, queue, preemption=self.preemption, sampling=self.sampling, should_stop=self.deadline.passed
        )

        end = scheduler.node_of
        left |= result.messages
        for pod in np.flatnonzero(np.append(dead, False)[end]).tolist():
            left[pod] = f"the scheduler puts it on the lost node {nodes[end[pod]].name}, whose taint it tolerates"
        alive = (end >= 0) & ~np.append(dead, False)[end]
        down = self._without_replica(alive & (self._workloads.running | (home < 0)))
        interrupted = self._without_replica(self._workloads.running & ~hit) & ~down
        pending = [PendingPod(pod=pods[pod].key, reason=left[pod]) for pod in sorted(left)]
        return Scenario(
            lost=lost,
            lost_nodes=lost_nodes,
            displaced=len(displaced),
            placements=[
                Step(pod=pods[pod].key, source=pods[pod].spec.node_name or None, target=nodes[node].name)
                for pod, node in dict(result.placements).items()
                if alive[pod]
            ],
            victims=[
                Victim(pod=pods[victim].key, node=nodes[each.node].name, preempted_by=pods[each.pod].key)
                for each in result.preemptions
                for victim in each.victims
            ],
            pending=pending,
            stranded=[each.pod for each in pending if lost and each.pod not in hopeless],
            workloads_down=sorted(self._workloads.names[workload] for workload in np.flatnonzero(down)),
            workloads_interrupted=sorted(self._workloads.names[workload] for workload in np.flatnonzero(interrupted)),
            finished=result.finished,
        )

    def _with_dead_nodes(self, dead: Mask) -> Cluster:
        """The node controller taints a dead node and leaves it there, so it stays a spread domain."""
        return self.cluster.with_taints(np.flatnonzero(dead).tolist(), (REPELS, EVICTS)) if dead.any() else self.cluster

    def _never_replaced(self, index: int) -> str | None:
        pod, controller = self.cluster.pods[index], self.cluster.controller_of(index)
        if pod.owner is None:
            return "it has no controller to recreate it"
        if controller and controller.spec.template.spec.node_name:
            return "its template sets nodeName"
        matching = [toleration for toleration in pod.spec.tolerations if tolerates([toleration], EVICTS)]
        if matching and matching[0].toleration_seconds is None:
            return f"it tolerates {UNREACHABLE} with no time limit, so it is never evicted from the lost node"
        return None

    def _waits_for(self, pod: int, dead: Mask) -> bool:
        """Whether this Pending pod is a DaemonSet's, meant for a dead node."""
        node = self.cluster.node_index.get(daemon_target(self.cluster.pods[pod])) if self._daemon[pod] else None
        return node is not None and bool(dead[node])

    def _without_replica(self, alive: Mask) -> Mask:
        """The workloads that run today and have none of the `alive` pods."""
        workloads = self._workloads
        affected = np.zeros(len(workloads.names), bool)
        affected[workloads.of[workloads.running & ~self._daemon]] = True
        affected[workloads.of[alive]] = False
        return affected
