"""What keeps nodes from being freed or drained."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Blocker, Savings
from kubeplace.model.prices import node_prices
from kubeplace.model.requests import CPU
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.limits import arrival_requests, capacity, node_requests
from kubeplace.solver.problem.arrays import Integers, Mask, Placement
from kubeplace.solver.problem.movable import Movability

HOURS_A_MONTH = 730
MOST_BLOCKERS = 100


class Worth:
    """What sets of nodes come to."""

    def __init__(self, cluster: Cluster, options: Options) -> None:
        self.prices = node_prices(cluster, options.prices)
        self.is_money = options.prices is not None
        self._cores = cluster.allocatable[:, CPU] / 1000

    def of(self, nodes: list[int], less: list[int] | None = None) -> Savings:
        less = less or []
        cores, hourly = (float(values[nodes].sum() - values[less].sum()) for values in (self._cores, self.prices))
        return Savings(
            nodes=len(nodes) - len(less),
            cores=round(cores, 3),
            hourly=round(hourly, 6) if self.is_money else None,
            monthly=round(hourly * HOURS_A_MONTH, 2) if self.is_money else None,
        )


def rank_blockers(scheduler: Scheduler, options: Options, movability: Movability, kept: Mask) -> list[Blocker]:
    """By the price of the nodes that each holds at the plan's end.

    A node counts for every blocker on it, unless it is never freed anyway.
    """
    cluster, worth = scheduler.cluster, Worth(scheduler.cluster, options)
    held: dict[tuple[str, str | None], set[int]] = defaultdict(set)
    for cause, allow, node in _holds(scheduler, options, movability, kept):
        if movability.keep_reason[node] in (None, cause):
            held[cause, allow].add(node)
    ranked = sorted(held, key=lambda key: (-worth.prices[sorted(held[key])].sum(), key[0]))
    blockers = []
    for cause, allow in ranked[:MOST_BLOCKERS]:
        nodes = sorted(held[cause, allow])
        names, total = [cluster.nodes[node].name for node in nodes], worth.of(nodes)
        blockers.append(Blocker(cause=cause, nodes=names, cores=total.cores, monthly=total.monthly, allow=allow))
    return blockers


def _holds(
    scheduler: Scheduler, options: Options, movability: Movability, kept: Mask
) -> Iterator[tuple[str, str | None, int]]:
    cluster, node_of = scheduler.cluster, scheduler.node_of
    tenants = np.flatnonzero((node_of >= 0) & ~movability.daemon)
    for node, keep_reason in enumerate(movability.keep_reason):
        if keep_reason:
            yield keep_reason, None, node
    for (selector, least), (nodes, floor) in zip(options.keep, movability.floors, strict=True):
        if (nodes & kept).sum() <= floor:
            yield from ((f"--keep {selector}={least}", None, node) for node in np.flatnonzero(nodes & kept).tolist())
    first_nodes: dict[int, list[int]] = {}
    for pod in tenants[node_of[tenants] == cluster.node_of[tenants]].tolist():
        spec, node, family = cluster.pods[pod].spec, node_of.item(pod), cluster.family_of.item(pod)
        if reason := movability.reason[pod]:
            yield reason.cause or f"{movability.workloads.name_of(pod)} (its pod {reason.text})", reason.allow, node
        elif spec.volumes or spec.node_selector or spec.affinity.node_affinity.required:
            if family not in first_nodes:
                first_nodes[family] = np.flatnonzero(scheduler.fixed_mask(pod))[:2].tolist()
            if first_nodes[family] in ([], [node]):
                yield f"{movability.workloads.name_of(pod)} (its pod can run on no other node)", None, node


def drain_blockers(
    cluster: Cluster, options: Options, movability: Movability, reached: Placement | None = None
) -> list[str]:
    """Everything that forbids the drain whatever else moves. Given the best placement found, also the pods that it
    leaves on drained nodes."""
    pods = np.flatnonzero((cluster.node_of >= 0) & movability.drained[cluster.node_of] & ~movability.daemon).tolist()
    if not pods:
        return list(_limit_blockers(options, movability, 0))
    scheduler = Scheduler(cluster, options.scheduler, node_of=reached)
    fixed = np.where(movability.movable, np.int32(-1), cluster.node_of)
    room = capacity(cluster, options.max_load) - node_requests(cluster, fixed)
    blockers, mark = [], scheduler.checkpoint()
    for pod in pods:
        name = f"{cluster.pods[pod].key} on {cluster.nodes[cluster.node_of[pod]].name}"
        if reason := movability.reason[pod]:
            detail = f" (--allow {reason.allow})" if reason.allow else f" ({reason.cause})" if reason.cause else ""
            blockers.append(f"{name} {reason.text}{detail}")
        elif movability.drained[scheduler.node_of[pod]]:
            scheduler.evict(pod)
            if fault := _no_way_out(scheduler, movability, pod, room, searched=reached is not None):
                blockers.append(f"{name} {fault}")
            scheduler.rollback(mark)
    return [*blockers, *_limit_blockers(options, movability, len(pods))]


def _no_way_out(scheduler: Scheduler, movability: Movability, pod: int, room: Integers, searched: bool) -> str | None:
    allowed = scheduler.fixed_mask(pod) & ~movability.drained
    if not allowed.any():
        return "can run on no node that stays"
    # A profile may ignore other resources, but not cpu, memory and pod slots.
    need, profile = arrival_requests(scheduler.cluster, pod)[:3], scheduler.profile(pod)
    if (
        profile
        and "NodeResourcesFit" in profile.filters
        and not ((need <= room[allowed, :3]) | (need == 0)).all(1).any()
    ):
        return "fits on no node that stays, even with every movable pod gone"
    if not searched:
        return None
    refusals = [scheduler.check(pod, node) for node in np.flatnonzero(allowed).tolist()]
    reasons = sorted({reason for refusal in refusals if refusal for reason in refusal.reasons})
    if not all(refusals):
        reasons.append("a move would overstep a limit, or leave a rule of another pod broken")
    return f"found no place: {'; '.join(reasons)}"


def _limit_blockers(options: Options, movability: Movability, moves: int) -> Iterator[str]:
    if options.max_moves is not None and moves > options.max_moves:
        yield f"the drain needs at least {moves} moves, and --max-moves is {options.max_moves}"
    for (selector, least), (nodes, floor) in zip(options.keep, movability.floors, strict=True):
        if (left := int((nodes & ~movability.drained).sum())) < floor:
            yield f"the drain leaves {left} of the nodes {selector}, and --keep asks for {least}"
