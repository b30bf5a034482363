"""Ways out of a deadlock: another seat for good, which costs no move, or a third node for a while, which costs one."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from kubeplace.solver.plans.waves.board import Board
from kubeplace.solver.plans.waves.obstacles import obstacles
from kubeplace.solver.plans.waves.sequencing import Groups
from kubeplace.solver.problem.arrays import Mask

MOST_TRIED = 60
"""Of the leavers in one deadlock."""


@dataclass
class Detours:
    lasting: Mask
    """The nodes on which a pod may end."""
    passing: Mask
    """The nodes on which one may be parked."""
    spare_moves: float
    taken: set[int] = field(default_factory=set)
    """No pod gets two."""

    def open(self, board: Board) -> bool:
        """Gives one leaver of each deadlock a seat that it can take now."""
        blocking, before = _blocking(board), len(self.taken)
        for knot in _knots(board):
            pods = sorted(set(knot) - self.taken, key=lambda pod: (pod not in blocking, blocking.get(pod), pod))
            alike: dict[Hashable, int] = {}
            for pod in pods:
                alike.setdefault((board.class_of[pod], board.leavers[pod] if pod in blocking else None), pod)
            pods = list(alike.values())[:MOST_TRIED]
            if not any(self._divert(board, pod, park=False) for pod in pods) and self.spare_moves > 0:
                self.spare_moves -= any(self._divert(board, pod, park=True) for pod in pods if pod in blocking)
        return len(self.taken) > before

    def _divert(self, board: Board, pod: int, *, park: bool) -> bool:
        pod_class, source, mark = board.class_of[pod], board.leavers[pod], board.mark()
        board.lift(pod)
        need, zones = board.need[pod_class], board.seats[pod_class]
        options = []
        for node in np.flatnonzero(board.scheduler.feasible(pod) & (self.passing if park else self.lasting)).tolist():
            zone, promised = board.zone(pod_class, node), board.promised[node]
            if node == source or not board.fits(need, node) or not (park or zones.get(zone)):
                continue
            has_spare = board.fits(tuple(map(sum, zip(need, promised, strict=True))), node)
            if has_spare or park:
                crosses = zone != board.zone(pod_class, source)
                options.append((not has_spare, crosses, not self.lasting[node], any(promised), node))
                if not any(options[-1][:-1]):
                    break
        board.undo(mark)
        if not options:
            return False
        node = min(options)[-1]
        if park:
            board.park(pod, node)
        else:
            board.move_seat(pod_class, min(zones[board.zone(pod_class, node)], key=board.is_settled), node)
        self.taken.add(pod)
        return True


def _blocking(board: Board) -> dict[int, int]:
    """The leavers that stand in the way of a seat, each with its best rank among those that do."""
    example = {board.class_of[pod]: pod for pod in board.leavers}
    ranks: dict[int, int] = {}
    for pod_class, node in list(board.open_seats()):
        if (pod := example.get(pod_class)) is None:
            continue
        mark = board.mark()
        board.lift(pod)
        if refusal := board.refusal(pod, node):
            for rank, other in enumerate(obstacles(board, pod, node, refusal)):
                ranks[other] = min(rank, ranks.get(other, rank))
        board.undo(mark)
    return ranks


def _knots(board: Board) -> list[list[int]]:
    """The leavers, grouped so that no group waits for another's room."""
    groups = Groups()
    for pod_class, node in board.open_seats():
        groups.join(("class", pod_class), node)
    for pod, node in board.leavers.items():
        if node >= 0 and any(board.promised[node]):
            groups.join(("class", board.class_of[pod]), node)
    knots: dict[Hashable, list[int]] = {}
    for pod in board.leavers:
        knots.setdefault(groups.find(("class", board.class_of[pod])), []).append(pod)
    return list(knots.values())
