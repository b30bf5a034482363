"""One run from today's placement towards a target, wave after wave."""

from collections.abc import Callable
from typing import NamedTuple

from kubeplace.solver.plans.waves.board import Board, Mark, Move
from kubeplace.solver.plans.waves.detours import Detours
from kubeplace.solver.plans.waves.picking import Picker
from kubeplace.solver.plans.waves.sequencing import run_wave
from kubeplace.solver.problem.arrays import Placement

HARD_EFFORT = 3000
"""The leavers that may be lifted on trial to end one standstill."""


class Attempt(NamedTuple):
    waves: list[list[Move]]
    reached: Placement
    stuck: list[int]
    detours: int = 0
    exhaustive: bool = False

    @property
    def flaws(self) -> tuple[int, ...]:
        return len(self.stuck), sum(map(len, self.waves)), self.detours, len(self.waves)


def place_only(board: Board, target: Placement) -> Attempt:
    """With no pod to evict there is one wave, in the queue's order where that passes."""
    pods = sorted(board.leavers, key=lambda pod: -board.cluster.pods[pod].spec.priority)
    left = run_wave(board, [Move(pod, -1, target.item(pod)) for pod in pods])
    wave = board.finish_wave()
    stuck = [move.pod for move in left.moves]
    return Attempt([wave] if wave else [], board.scheduler.node_of.copy(), stuck, exhaustive=left.proved)


def in_waves(board: Board, detours: Detours, should_stop: Callable[[], bool], *, cautious: bool) -> Attempt:
    waves = []
    banned: set[int] = set()
    while board.leavers:
        start, picker = board.mark(), Picker(board, banned)
        picker.pick(cautious=cautious)
        if not board.moves:
            picker.pick_hard(0 if should_stop() else HARD_EFFORT)
        if not board.moves:
            if not detours.open(board):
                break
            banned.clear()
            continue
        picked = board.moves.copy()
        if not any(_confirm(board, start, moves) for moves in (picked, *picker.bundles)):
            banned.update(move.pod for move in picked)
            continue
        banned.clear()
        waves.append(board.finish_wave())
    return Attempt(waves, board.scheduler.node_of.copy(), sorted(board.leavers), len(detours.taken))


def _confirm(board: Board, start: Mark, moves: list[Move]) -> bool:
    """Picking saw one eviction at a time, but a wave evicts all at once. Keeps the moves that pass that way too."""
    board.undo(start)
    while moves:
        failed = set(run_wave(board, moves).moves)
        if not failed:
            return True
        board.undo(start)
        moves = [move for move in moves if move not in failed]
    return False
