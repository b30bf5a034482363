"""Chooses the moves of one wave.

A leaver takes a seat that is free, or lifts the leavers in its way, which must then find seats in the same wave. That
closes chains and whole cycles among full nodes. Moves that make room go first, and those that only use it up go last.
"""

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from itertools import chain, islice

from kubeplace.solver.plans.waves.board import Board, Move, Zone
from kubeplace.solver.plans.waves.obstacles import obstacles

MOST_IN_THE_AIR = 120
"""Bounds the recursion."""
ROUNDS = 4


class Reach(Enum):
    """Which seats a pod may take."""

    SETTLED = auto()
    """Only those that cost no other pod its room."""
    NET_FLOW = auto()
    """Any in its own zone, or in one that its class must flow to."""
    ANY = auto()


class Picker:
    def __init__(self, board: Board, banned: set[int]) -> None:
        self.board, self.banned = board, banned
        self.bundles: list[list[Move]] = []
        """Each holds the moves that one leaver set off."""
        self._reach, self._effort = Reach.SETTLED, 0

    def pick(self, *, cautious: bool) -> None:
        """`cautious` takes room that others may need only when nothing else makes progress."""
        self._sweep(Reach.SETTLED, effort=0, awaited=True)
        if not (cautious and self.bundles):
            self._sweep(Reach.NET_FLOW, effort=12, awaited=True)
        self._sweep(Reach.SETTLED, effort=4)

    def pick_hard(self, effort: int) -> None:
        """For when `pick` finds nothing."""
        for reach in (Reach.NET_FLOW, Reach.ANY):
            if not self.bundles:
                self._sweep(reach, effort=max(12, effort // len(self.board.leavers)))

    def _is_awaited(self, pod: int) -> bool:
        node = self.board.leavers[pod]
        return not self.board.is_settled(node) if node >= 0 else pod in self.board.scheduler.nominated

    def _by_urgency(self) -> list[int]:
        """The pods under the limit that needs the most waves come first."""
        board = self.board
        ready = [pod for pod in board.leavers if pod not in self.banned and board.may_lift(pod)]
        limits = [board.limits_of.get(pod, ())[1:] for pod in ready]
        waves = {limit: length / board.quota[limit] for limit, length in Counter(chain.from_iterable(limits)).items()}
        ranks = [-max(map(waves.__getitem__, own)) if own else 0 for own in limits]
        return [pod for _, pod in sorted(zip(ranks, ready, strict=True))]

    def _sweep(self, reach: Reach, effort: int, awaited: bool = False) -> None:
        board, self._reach = self.board, reach
        queue = self._by_urgency()
        for _ in range(ROUNDS):
            before = len(self.bundles)
            failures: Counter[tuple[int, Zone]] = Counter()
            for pod in queue:
                if pod not in board.leavers or not board.may_lift(pod) or (awaited and not self._is_awaited(pod)):
                    continue
                kind = (board.class_of[pod], board.zone(board.class_of[pod], board.leavers[pod]))
                # Like pods in one zone mostly fail alike.
                if failures[kind] <= effort // 4 and not self._move(pod, effort):
                    failures[kind] += 1
            if len(self.bundles) == before or not failures:
                return

    def _move(self, pod: int, effort: int) -> bool:
        board, self._effort = self.board, effort
        home = board.leavers[pod]
        # Its going can settle its own node, and no other.
        if self._reach is Reach.SETTLED and not any(n == home or board.is_settled(n) for n in self._seats(pod)):
            return False
        mark, start = board.mark(), len(board.moves)
        board.lift(pod)
        if self._seat(pod, 0):
            self.bundles.append(board.moves[start:])
            return True
        board.undo(mark)
        return False

    def _seats(self, pod: int) -> Iterator[int]:
        """Only net flows cross zones, since a spread constraint may not let a pod back."""
        board, pod_class = self.board, self.board.class_of[pod]
        home, zones = board.zone(pod_class, board.leavers[pod]), board.seats[pod_class]
        may_cross = board.surplus[pod_class, home] > 0
        order = [zone for zone in zones if board.surplus[pod_class, zone] < 0] if may_cross else []
        order.sort(key=lambda zone: board.surplus[pod_class, zone])
        order += [zone for zone in zones if zone not in order and (zone == home or self._reach is Reach.ANY)]
        return (node for zone in order for node in zones[zone])

    def _seat(self, pod: int, depth: int) -> bool:
        """Seats a lifted pod. On failure the board is as it was."""
        board, unsettled, blocked = self.board, [], []
        for node in self._seats(pod):
            if not board.is_settled(node):
                unsettled.append(node)
            elif board.refusal(pod, node):
                blocked.append(node)
            else:
                board.put(pod, node)
                return True
        for node in () if self._reach is Reach.SETTLED else unsettled:
            if board.refusal(pod, node):
                blocked.append(node)
            else:
                board.put(pod, node)
                return True
        return any(self._clear(pod, node, [], frozenset(), depth) for node in islice(blocked, max(0, self._effort)))

    def _clear(self, pod: int, node: int, lifted: list[int], passed: frozenset[int], depth: int) -> bool:
        """Lifts leavers until the pod may take the seat, then seats them. `passed` have been tried before."""
        board, mark = self.board, self.board.mark()
        refusal = board.refusal(pod, node)
        if refusal is None:
            board.put(pod, node)
            if all(self._seat(other, depth) for other in lifted):
                return True
            board.undo(mark)
            return False
        tried = set()
        for other in obstacles(board, pod, node, refusal) if self._effort > 0 and depth < MOST_IN_THE_AIR else ():
            kind = (board.class_of[other], board.leavers[other])
            if self._effort <= 0 or other in passed or not board.may_lift(other):
                continue
            if kind not in tried:
                tried.add(kind)
                self._effort -= 1
                board.lift(other)
                if self._clear(pod, node, [*lifted, other], passed, depth + 1):
                    return True
                board.undo(mark)
            passed |= {other}
        return False
