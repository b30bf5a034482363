"""Which leavers stand between a pod and a seat."""

from collections.abc import Iterable

from kubeplace.solver.greedy.framework import Rejection
from kubeplace.solver.greedy.plugins.inter_pod_affinity import AFFINITY, partners
from kubeplace.solver.greedy.plugins.node_ports import host_ports
from kubeplace.solver.plans.waves.board import NO_ROOM, Board


def obstacles(board: Board, pod: int, node: int, refusal: Rejection) -> list[int]:
    """Leavers whose going could lift the refusal, the most promising first."""
    neighbours, scheduler = board.leavers_on[node], board.scheduler
    match refusal.plugin:
        case NO_ROOM.plugin:
            return _by_room_gained(board, pod, node)
        case "NodePorts":
            return [other for other in neighbours if host_ports(scheduler.pod(other))]
        case "VolumeRestrictions" | "NodeVolumeLimits":
            return [other for other in neighbours if scheduler.pod(other).spec.volumes]
        case "PodTopologySpread":
            spreads = board.ties.on_arrival(pod).spreads
            return [o for s in spreads for o in _nearby(board, s.counted_pods(board.cluster).tolist(), s.key, node)]
        case "InterPodAffinity" if AFFINITY in refusal.reasons:
            # A group that wants its own company can start afresh once all of it has left.
            group = partners(board.cluster, board.ties.on_arrival(pod).affinity).tolist()
            placed = [other for other in group if scheduler.node_of.item(other) >= 0]
            return placed if pod in group and all(other in board.leavers for other in placed) else []
        case "InterPodAffinity":
            return _rivals(board, pod, node)
    return []


def _by_room_gained(board: Board, pod: int, node: int) -> list[int]:
    amounts = zip(board.need[board.class_of[pod]], board.room[node], strict=True)
    lacking = [(column, need - free) for column, (need, free) in enumerate(amounts) if need and need > free]
    ranked = []
    for other in board.leavers_on[node]:
        shares = [board.held[other][column] / lack for column, lack in lacking]
        if any(shares):
            # Of those that cover the lack, the smallest is the easiest to seat.
            ranked.append((-sum(min(share, 1.0) for share in shares), sum(shares), other))
    return [other for _, _, other in sorted(ranked)]


def _nearby(board: Board, pods: Iterable[int], key: str, node: int) -> list[int]:
    """Those of the pods that are leavers, and still in the node's domain."""
    domains, node_of = board.cluster.node_lookup.domains(key), board.scheduler.node_of
    return [
        pod for pod in pods if pod in board.leavers and node_of[pod] >= 0 and domains[node_of[pod]] == domains[node]
    ]


def _rivals(board: Board, pod: int, node: int) -> list[int]:
    ties, arriving = board.ties.on_arrival(pod), board.scheduler.pod(pod)
    terms = ties.anti_affinity + ties.one_sided
    rivals = [other for term in terms for other in _nearby(board, term.pods(board.cluster).tolist(), term.key, node)]
    rivals += [
        other
        for other in board.leavers_on[node]
        if any(term.matches(arriving) for term in board.ties.today(other).anti_affinity)
    ]
    return list(dict.fromkeys(rivals))
