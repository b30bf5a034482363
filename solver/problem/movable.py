"""What a plan may touch: the pods that may move or be placed, how many at once, and the nodes that may be freed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod
from kubeplace.model.plan import Goal
from kubeplace.solver.greedy.creation_order import is_ordered, predecessors, waiting_message
from kubeplace.solver.options import Options
from kubeplace.solver.problem.annotations import keep_reason
from kubeplace.solver.problem.arrays import Integers, Mask, Pods, group
from kubeplace.solver.problem.eviction_policy import EvictionPolicy, Reason
from kubeplace.solver.problem.twins import find_twins
from kubeplace.solver.problem.workloads import Workloads

PENDING = Reason("is Pending")
NO_MOVES = Reason("is running, and solve moves nothing")
GATED_MESSAGE = "Scheduling is blocked due to non-empty scheduling gates"


class WaveLimit(NamedTuple):
    """At most `most` of these pods are evicted in one wave."""

    name: str
    pods: Pods
    most: int
    is_budget: bool = False


@dataclass(frozen=True, eq=False)
class Movability:
    # By pod.
    reason: list[Reason | None]
    """None if the pod runs and may move."""
    movable: Mask
    reluctance: Integers
    """0 to 7: 4 for an only replica, 2 for state, 1 for a priority above the default."""
    queued: Mask
    """Pending pods that may be placed."""
    held: dict[int, str]
    """Why each other Pending pod may not."""
    twins: list[list[int]]
    """Queued pods that are planned in any order, and then renamed to come in this one."""
    daemon: Mask
    """DaemonSet and mirror pods, which keep no node."""

    workloads: Workloads
    wave_limits: list[WaveLimit]
    max_wave_evictions: int

    # By node.
    keep_reason: list[str | None]
    """Why the node is never freed."""
    drained: Mask
    floors: list[tuple[Mask, int]]
    """Sets of nodes, each with the number of them that must be kept; in the order of `Options.keep`."""


def movability(cluster: Cluster, options: Options) -> Movability:
    policy = EvictionPolicy(cluster, options)
    bound = cluster.node_of >= 0
    reason: list[Reason | None] = [NO_MOVES if on_node else PENDING for on_node in bound.tolist()]
    if options.goal is not Goal.SOLVE:
        for pod in np.flatnonzero(bound).tolist():
            reason[pod] = policy.reason(pod)
    movable = np.array([item is None for item in reason], bool)

    held = held_pods(cluster, options)
    queued = ~bound
    queued[list(held)] = False
    return Movability(
        reason=reason,
        movable=movable,
        reluctance=_reluctance(cluster, policy.workloads, movable),
        queued=queued,
        held=held,
        twins=find_twins(cluster, options.scheduler, policy, queued),
        daemon=policy.daemon,
        workloads=policy.workloads,
        wave_limits=wave_limits(cluster, policy, movable),
        max_wave_evictions=max_wave_evictions(options, policy.workloads),
        keep_reason=[keep_reason(node) for node in cluster.nodes],
        drained=policy.drained,
        floors=floors(cluster, options),
    )


def held_pods(cluster: Cluster, options: Options) -> dict[int, str]:
    """The Pending pods that the scheduler would not even try, each with the reason."""
    held: dict[int, str] = {}
    for index in np.flatnonzero(cluster.node_of < 0).tolist():
        pod = cluster.pods[index]
        if pod.terminating:
            held[index] = "it is terminating"
        elif pod.spec.scheduling_gates:
            held[index] = GATED_MESSAGE
        elif options.scheduler.profile_for(pod) is None:
            held[index] = f"no profile is named {pod.spec.scheduler_name}"
    for index, awaited in predecessors(cluster).items():
        for other in awaited:
            if other in held or cluster.node_of[other] >= 0:
                held.setdefault(index, waiting_message(cluster.pods[other]))
    return held


def _reluctance(cluster: Cluster, workloads: Workloads, movable: Mask) -> Integers:
    def of_family(pod: Pod) -> int:
        stateful = (pod.owner is not None and pod.owner.kind in ("StatefulSet", "Job")) or bool(pod.claim_keys)
        return 2 * stateful + (pod.spec.priority > 0)

    examples = np.unique(cluster.family_of, return_index=True)[1].tolist()
    reluctance: Integers = np.array([of_family(cluster.pods[pod]) for pod in examples], np.int64)[cluster.family_of]
    reluctance[~movable] = 0
    reluctance[movable & (workloads.replicas[workloads.of] == 1)] += 4
    return reluctance


def wave_limits(cluster: Cluster, policy: EvictionPolicy, movable: Mask) -> list[WaveLimit]:
    """The limits that the `movable` pods could exceed."""
    workloads = policy.workloads
    limits, unbudgeted = [], movable.copy()
    for budget in policy.budgets.all:
        unbudgeted[budget.pods] = False
        limits.append(WaveLimit(f"budget {budget.key}", budget.pods[movable[budget.pods]], budget.allowed, True))
    for workload, pods in enumerate(group(np.where(movable, workloads.of, -1), len(workloads.names))):
        if len(pods) < 2:
            continue
        name = workloads.names[workload]
        if is_ordered(cluster.controller_of(int(pods[0]))):
            limits.append(WaveLimit(name, pods, 1))
        else:
            limits.append(WaveLimit(name, pods[unbudgeted[pods]], max(1, int(workloads.replicas[workload]) // 4)))
    return [limit for limit in limits if len(limit.pods) > limit.most]


def max_wave_evictions(options: Options, workloads: Workloads) -> int:
    return options.max_wave_evictions or max(10, int(workloads.running.sum()) // 10)


def floors(cluster: Cluster, options: Options) -> list[tuple[Mask, int]]:
    """Only Ready nodes count towards a floor. Where too few are, every matching node is kept."""
    found = []
    for text, least in options.keep:
        nodes = cluster.node_lookup.named(text)
        ready = nodes & cluster.node_lookup.ready
        found.append((ready, least) if ready.sum() >= least else (nodes, int(nodes.sum())))
    return found
