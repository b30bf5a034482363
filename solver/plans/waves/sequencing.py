"""The order of the placements within a wave, once all its evictions are done."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from kubeplace.solver.greedy.claims import is_bound
from kubeplace.solver.plans.waves.board import Board, Move

MOST_SEARCHED = 8


class Leftover(NamedTuple):
    moves: list[Move]
    """Those that were not placed."""
    proved: bool
    """No order places them all."""


class Groups:
    """Union-find."""

    def __init__(self) -> None:
        self._parent: dict[Hashable, Hashable] = {}

    def find(self, item: Hashable) -> Hashable:
        while (parent := self._parent.get(item, item)) != item:
            self._parent[item] = self._parent.get(parent, parent)
            item = self._parent[item]
        return item

    def join(self, first: Hashable, second: Hashable) -> None:
        self._parent[self.find(first)] = self.find(second)


def run_wave(board: Board, moves: list[Move]) -> Leftover:
    """Evicts, and then places as many of the pods as it finds an order for."""
    for move in moves:
        board.lift(move.pod)
    mark, nominations = board.mark(), bool(board.scheduler.nominated)
    left = _in_turn(board, moves)
    if not left:
        return Leftover([], False)
    board.undo(mark)
    tangles = _tangles(board, moves, left)
    tangled = {move for tangle in tangles for move in tangle}
    left, proved = _in_turn(board, [move for move in moves if move not in tangled]), False
    for tangle in tangles:
        small = len(tangle) <= MOST_SEARCHED
        if not (small and _search(board, tuple(tangle), set())):
            proved |= small
            left += _best_try(board, tangle)
    # A nomination ties its pod to every other.
    return Leftover(_in_turn(board, left), proved and not nominations)


def _in_turn(board: Board, moves: list[Move]) -> list[Move]:
    """Places whatever passes, again and again. Returns the rest."""
    while True:
        left = []
        for move in moves:
            if board.refusal(move.pod, move.target):
                left.append(move)
            else:
                board.put(move.pod, move.target)
        if len(left) in (0, len(moves)):
            return left
        moves = _zones_in_rotation(board, left)


def _zones_in_rotation(board: Board, moves: list[Move]) -> list[Move]:
    """Spread constraints let no zone run ahead, so any other order needs a pass for every few pods."""
    seen: Counter[Hashable] = Counter()
    turn = {}
    for move in moves:
        queue = (board.ties.on_arrival(move.pod).spreads, board.zone(board.class_of[move.pod], move.target))
        turn[move] = seen[queue] = seen[queue] + 1
    return sorted(moves, key=turn.__getitem__)


def _tangles(board: Board, moves: list[Move], failed: list[Move]) -> list[list[Move]]:
    """For the failed moves, the groups within which the order matters. Between groups it does not."""
    groups, pods, seen = Groups(), {move.pod for move in moves}, set()
    claims = board.cluster.claims
    for move in moves:
        ties = board.ties.on_arrival(move.pod)
        if ties.spreads or ties.affinity or ties.one_sided:
            groups.join(move.pod, ties)
            for other in () if ties in seen else pods.intersection(ties.awaited(board.cluster).tolist()):
                groups.join(other, ties)
            seen.add(ties)
        for other in pods.intersection(board.scheduler.predecessors.get(move.pod, ())):
            groups.join(move.pod, other)
        if any(key in claims and not is_bound(claims[key]) for key in board.scheduler.pod(move.pod).claim_keys):
            groups.join(move.pod, "volumes")
    tangles: dict[Hashable, list[Move]] = {groups.find(move.pod): [] for move in failed}
    for move in moves:
        if (root := groups.find(move.pod)) in tangles:
            tangles[root].append(move)
    return list(tangles.values())


def _search(board: Board, moves: tuple[Move, ...], dead_ends: set[Hashable]) -> bool:
    state = (moves, board.scheduler.reserved())
    if not moves or state in dead_ends:
        return not moves
    mark = board.mark()
    for index, move in enumerate(moves):
        if board.refusal(move.pod, move.target) is None:
            board.put(move.pod, move.target)
            if _search(board, moves[:index] + moves[index + 1 :], dead_ends):
                return True
            board.undo(mark)
    dead_ends.add(state)
    return False


def _best_try(board: Board, tangle: list[Move]) -> list[Move]:
    """A pod that a constraint counts, but that does not carry it, may have to come before the others or after."""
    mark = board.mark()

    def attempt(stages: Iterable[list[Move]]) -> list[Move]:
        board.undo(mark)
        left: list[Move] = []
        for stage in stages:
            left = _in_turn(board, left + stage)
        return left

    bound = [move for move in tangle if board.ties.on_arrival(move.pod).spreads]
    free = [move for move in tangle if not board.ties.on_arrival(move.pod).spreads]
    hardest = attempt([tangle])
    others = sorted(set(tangle).difference(hardest))
    orders = [[tangle], [bound, free], [free, bound], [hardest, others], [tangle[::-1]]]
    if len(free) <= 4 * MOST_SEARCHED:
        # Those that go where a failed pod wants to be can only raise the count in its way.
        wanted = {move.target for move in hardest}
        orders.append([bound, *([move] for move in sorted(free, key=lambda move: move.target in wanted))])
    return attempt(min(orders, key=lambda stages: len(attempt(stages))))
