"""A cautious test that kube-scheduler, left to choose, strands no evicted pod.

The scheduler may take the pods in any order and put each on any feasible node. A pod is safe if, whatever it does
with the others, one node is left for it. Any doubt counts as a no.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Indices, Mask
from kubeplace.model.objects import Pod, Taint
from kubeplace.model.plan import Plan
from kubeplace.model.requests import Vector
from kubeplace.model.selectors import tolerates
from kubeplace.solver.greedy.plugins.inter_pod_affinity import incoming_term
from kubeplace.solver.greedy.plugins.node_ports import host_ports
from kubeplace.solver.greedy.plugins.pod_topology_spread import spreads
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.problem.movable import held_pods

HOLD = Taint(key="kubeplace/hold", effect="NoSchedule")
"""What `apply` closes nodes with."""


def ignores_taints(pod: Pod) -> bool:
    return tolerates(pod.spec.tolerations, HOLD)


def spread_reads_taints(scheduler: Scheduler, pod: int) -> bool:
    """Whether a taint changes which nodes count for the pod's hard spread."""
    profile = scheduler.profile(pod)
    constraints = scheduler.pod(pod).spec.topology_spread_constraints or (profile and profile.default_constraints) or ()
    return any(c.when_unsatisfiable == "DoNotSchedule" and c.node_taints_policy == "Honor" for c in constraints)


def watched_by(scheduler: Scheduler, pod: int) -> Indices:
    """The pods whose place counts for this pod's hard spread, affinity and anti-affinity."""
    cluster, current, profile = scheduler.cluster, scheduler.pod(pod), scheduler.profile(pod)
    terms = current.spec.affinity.pod_affinity.required + current.spec.affinity.pod_anti_affinity.required
    version = scheduler.config.version_for(cluster)
    found = [incoming_term(cluster, version, current, term).pods(cluster) for term in terms]
    found += [each.counted_pods(cluster) for each in (spreads(cluster, profile, current, hard=True) if profile else [])]
    return np.concatenate([np.empty(0, np.int32), *found])


def waiting_pods(cluster: Cluster, options: Options) -> list[int]:
    """The Pending pods that the scheduler tries whenever room appears."""
    held = held_pods(cluster, options)
    return [pod for pod in np.flatnonzero(cluster.node_of < 0).tolist() if pod not in held]


def node_mask(cluster: Cluster, names: Iterable[str]) -> Mask:
    mask = np.zeros(len(cluster.nodes), bool)
    mask[[cluster.node_index[name] for name in names if name in cluster.node_index]] = True
    return mask


@dataclass
class _Crowd:
    """Pods that may land anywhere."""

    total: Vector
    largest: Vector
    count: int = 0
    exclusive: int = 0
    """Those with a host port or a disk. One of them may be enough to close a node to another."""

    @classmethod
    def of(cls, scheduler: Scheduler, pods: Iterable[int]) -> Self:
        crowd = cls(*np.zeros((2, len(scheduler.cluster.resources)), np.int64))
        for pod in pods:
            crowd.add(scheduler, pod)
        return crowd

    def add(self, scheduler: Scheduler, pod: int) -> None:
        requests = _requests(scheduler, pod)
        self.total, self.largest = self.total + requests, np.maximum(self.largest, requests)
        self.count += 1
        self.exclusive += _is_exclusive(scheduler.pod(pod))

    def leaves_room(self, scheduler: Scheduler, pod: int, free: Vector) -> bool:
        """For a member of the crowd. `free` is resources by nodes: the room, before the crowd, where the pod fits."""
        current, requests = scheduler.pod(pod), _requests(scheduler, pod)
        closers = self.exclusive - 1 if _is_exclusive(current) else 0
        if free.shape[1] <= closers or (closers and current.has_ephemeral_volume):
            return False
        slack, others = np.maximum(free - requests[:, None], 0), (self.total - requests)[:, None]
        tight = (others > slack) & (requests > 0)[:, None]

        def least_to_fill_all(to_fill: ArrayLike) -> float:
            return float(np.sort(np.where(tight, to_fill, np.inf).min(axis=0))[: free.shape[1] - closers].sum())

        # To strand the pod, the others must exceed the slack in some resource on every node. They may be too few for
        # that, or too small: their shares of the total add up to 1 in each resource.
        pods_needed = least_to_fill_all(slack // np.maximum(self.largest, 1)[:, None] + 1)
        return pods_needed >= self.count or least_to_fill_all(slack / np.maximum(others, 1)) > tight.any(axis=1).sum()


def _requests(scheduler: Scheduler, pod: int) -> Vector:
    return scheduler.cluster.requests(scheduler.pod(pod)).counted


def _is_exclusive(pod: Pod) -> bool:
    return bool(host_ports(pod)) or any(not (v.empty_dir or v.host_path or v.image) for v in pod.spec.volumes)


def _free(scheduler: Scheduler) -> Vector:
    return scheduler.state.allocatable - scheduler.state.requested


def _with_taints(scheduler: Scheduler, pods: Iterable[int], closed: Mask) -> Scheduler:
    """A mask stands in for the taints, unless a spread constraint would see them."""
    if not any(spread_reads_taints(scheduler, pod) for pod in pods):
        return scheduler
    return Scheduler(scheduler.cluster.with_taints(np.flatnonzero(closed).tolist(), [HOLD]), scheduler.config)


def _contenders(scheduler: Scheduler, waiting: Sequence[int], moving: Sequence[int], closed: Mask) -> list[int]:
    """The waiting pods that fit now, or that the landing of another pod could let in."""
    alike = {scheduler.likeness(pod): pod for pod in waiting}
    chosen = {
        key
        for key, pod in alike.items()
        if (scheduler.feasible(pod) & (~closed | ignores_taints(scheduler.pod(pod)))).any()
        or np.isin(watched_by(scheduler, pod), moving).any()
    }
    if chosen:
        chosen |= {key for key, pod in alike.items() if len(watched_by(scheduler, pod))}
    return [pod for pod in waiting if scheduler.likeness(pod) in chosen]


def _independent(scheduler: Scheduler, pods: Iterable[int], beside: Iterable[int] = ()) -> list[int]:
    """Takes, in order, each pod that neither watches nor is watched by one taken before, or one of `beside`."""
    present, watched = np.zeros((2, len(scheduler.node_of)), bool)
    for pod in beside:
        present[pod] = watched[watched_by(scheduler, pod)] = True
    taken = []
    for pod in pods:
        if not watched[pod] and not present[others := watched_by(scheduler, pod)].any():
            present[pod] = watched[others] = True
            taken.append(pod)
    return taken


def _safe_among(scheduler: Scheduler, pods: list[int], waiting: Sequence[int], freed: Mask) -> list[int]:
    """Those of the pods that are safe when all are evicted together, with their nodes closed."""
    closed = freed.copy()
    closed[scheduler.node_of[pods]] = True
    scheduler = _with_taints(scheduler, [*pods, *waiting], closed)
    mark = scheduler.checkpoint()
    for pod in pods:
        scheduler.evict(pod)
    contenders = _contenders(scheduler, waiting, pods, closed)
    crowd, free = _Crowd.of(scheduler, [*pods, *contenders]), _free(scheduler)
    safe = [
        pod
        for pod in _independent(scheduler, pods, contenders)
        if not ignores_taints(scheduler.pod(pod))
        and crowd.leaves_room(scheduler, pod, free[:, scheduler.feasible(pod) & ~closed])
    ]
    scheduler.rollback(mark)
    return safe


def safe_batch(cluster: Cluster, options: Options, pods: Sequence[int], freed: Mask) -> list[int]:
    """Some of the pods that can be evicted together while the scheduler chooses; none if not even one can."""
    scheduler, waiting = Scheduler(cluster, options.scheduler), waiting_pods(cluster, options)
    batch = _independent(scheduler, pods)
    while len(batch) > 1:
        safe = _safe_among(scheduler, batch, waiting, freed)
        if safe == batch:
            return batch
        batch = safe or batch[: len(batch) // 2]
    return next(([pod] for pod in [*batch, *pods] if _safe_among(scheduler, [pod], waiting, freed)), [])


def needs_steering(cluster: Cluster, plan: Plan, options: Options) -> bool:
    """A forecast of whether `apply` would stop without `--steer`.

    It takes the steps one by one. For resources, every pod placed so far may be anywhere. For the other rules they
    are where the plan wants them, which is why `apply` tests each wave again on the cluster as it then is.
    """
    if not plan.moves:
        return False
    freed = node_mask(cluster, plan.freed_nodes)
    planned = {cluster.pod_index[step.pod] for step in plan.steps}
    scheduler = _with_taints(Scheduler(cluster, options.scheduler), planned, freed)
    waiting = waiting_pods(cluster, options)
    unplanned = [pod for pod in waiting if pod not in planned]
    crowd, free = _Crowd.of(scheduler, []), _free(scheduler)
    for wave in plan.waves:
        # The scheduler places Pending pods once the wave's source nodes are open again.
        for step in sorted(wave, key=lambda step: step.source is None):
            pod, closed = cluster.pod_index[step.pod], freed.copy()
            if (source := int(scheduler.node_of[pod])) >= 0:
                if source == cluster.node_of[pod]:  # After an earlier move it is part of the crowd, not of a node.
                    free[:, source] += _requests(scheduler, pod)
                closed[source] = True
                scheduler.evict(pod)
                if ignores_taints(scheduler.pod(pod)):
                    return True
            elif _contenders(scheduler, unplanned, [], closed):
                return True
            crowd.add(scheduler, pod)
            nodes = scheduler.feasible(pod) & ~closed
            if not crowd.leaves_room(scheduler, pod, free[:, nodes]):
                return True
            target = cluster.node_index.get(step.target or "")
            scheduler.place(pod, target if target is not None and nodes[target] else int(nodes.argmax()))
        # Room that a Pending pod can take out of turn is lost to the later steps.
        waiting = [pod for pod in waiting if scheduler.node_of[pod] < 0]
        if wave is not plan.waves[-1] and _contenders(scheduler, waiting, [], freed):
            return True
    return False
