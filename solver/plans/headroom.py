"""How many more replicas of a workload fit."""

from dataclasses import replace

from kubeplace.model.cluster import Cluster
from kubeplace.model.creation import prototype
from kubeplace.model.errors import InputError
from kubeplace.model.manifests import with_replicas
from kubeplace.model.objects import Controller
from kubeplace.model.plan import Goal, PlanPart
from kubeplace.solver.options import Options
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.plans.explain import find, qualified
from kubeplace.solver.plans.limits import node_requests
from kubeplace.solver.plans.mover import Mover

MOST_REPLICAS = 10_000


class Headroom(PlanPart):
    workload: str
    replicas: int
    """What it asks for today."""
    more: int
    """The further replicas that the scheduler would place with no move and no preemption."""
    limit: str | None
    """Why the next one does not fit. Null if the count stopped before that, so that more may."""
    more_with_moves: int | None = None
    moves: int | None = None


def count_headroom(
    cluster: Cluster, options: Options, name: str, deadline: Deadline, *, rearrange: bool = False
) -> Headroom:
    """`name` is `namespace/name`, with `kind/` before it where two workloads share that."""
    workload = _find_workload(cluster, name)
    replicas = workload.spec.parallelism if workload.kind == "Job" else workload.spec.replicas
    offered = min(_most_that_could_fit(cluster, workload, pooled=rearrange) + 1, MOST_REPLICAS)
    scaled = with_replicas(cluster, workload, replicas + offered)
    new = [index for index, pod in enumerate(scaled.pods) if pod.key not in cluster.pod_index]

    mover = Mover(scaled, replace(options, goal=Goal.SOLVE, drain=()), deadline.passed)
    mover.movability.queued[new] = False
    mover.place_pending()
    # Replicas that it lacks today are not "more".
    lacking = len(new) - offered
    placed, limit = 0, None
    for pod in new:
        if mover.out_of_time():
            break
        if not mover.schedule(pod):
            limit = mover.scheduler.evaluate(pod).message or f"no node stays within --max-load {options.max_load:g}"
            break
        placed += 1
    answer = Headroom(
        workload=f"{workload.kind} {workload.key}", replicas=replicas, more=max(0, placed - lacking), limit=limit
    )
    if rearrange and limit:
        from kubeplace.solver.plans.planner import make_plan

        plan = make_plan(_queued_last(scaled, new), deadline.limit(replace(options, goal=Goal.FIT)))
        more = len(new) - lacking - sum(each.pod not in cluster.pod_index for each in plan.pending)
        answer.more_with_moves, answer.moves = (more, plan.moves) if more > answer.more else (answer.more, 0)
    return answer


def _find_workload(cluster: Cluster, name: str) -> Controller:
    kind, _, key = name.partition("/") if name.count("/") == 2 else ("", "", qualified(name))
    keys = {each.key: 0 for each in cluster.controllers.values() if kind.lower() in ("", each.kind.lower())}
    find(key, keys, kind or "workload")
    found = [
        each for each in cluster.controllers.values() if each.key == key and kind.lower() in ("", each.kind.lower())
    ]
    if len(found) > 1:
        raise InputError(f"{key} names several workloads: give {' or '.join(f'{c.kind}/{key}' for c in found)}")
    return cluster.owner_of(found[0]) or found[0]


def _most_that_could_fit(cluster: Cluster, workload: Controller, pooled: bool) -> int:
    """By resources alone: on each node as it is, or with all free room pooled."""
    need = cluster.requests(prototype(workload, cluster.admission)).counted
    free = cluster.allocatable - node_requests(cluster, cluster.node_of)
    room = free.clip(0)[:, need > 0]
    counts = (room.sum(axis=0, keepdims=True) if pooled else room) // need[need > 0]
    return int(counts.min(axis=1).sum())


def _queued_last(cluster: Cluster, pods: list[int]) -> Cluster:
    """The new replicas must not take room from pods that are Pending today."""
    lowest = min(pod.spec.priority for pod in cluster.pods) - 1
    new = (cluster.pods[pod] for pod in pods)
    return cluster.derive(add=[pod.replace(spec=pod.spec.replace(priority=lowest)) for pod in new])
