"""Drives the compiled kernel: sets up its board, and shares each round among threads."""

from concurrent.futures import Executor

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Mask, Placement, Pods
from kubeplace.solver.search.annealing import kernel
from kubeplace.solver.search.annealing.board import PRESENT, Block, Board, Heat
from kubeplace.solver.search.annealing.schedule import COLD
from kubeplace.solver.search.annealing.tables import Flattened

LONGEST_PUSH = 12
TRIALS_PER_NODE = 24
"""In one sweep, after which the weights adapt."""
START_WEIGHT = 2.0


class Annealer:
    """A placement that keeps every rule, but may overload nodes or leave pods on closed ones."""

    def __init__(self, flat: Flattened, placement: Placement, rng: np.random.Generator) -> None:
        self.flat, self.problem, self.rng = flat, flat.problem, rng
        self.closed: Mask = np.zeros(self.problem.node_count, bool)
        self._spare_moves = len(placement) if self.problem.max_moves is None else self.problem.max_moves
        self.board = self._empty_board(placement)
        self._seat(placement)

    def _empty_board(self, placement: Placement) -> Board:
        problem, flat, nodes = self.problem, self.flat, self.problem.node_count
        movable = flat.movable[problem.class_of]
        crowd = np.bincount(placement[movable & (placement >= 0)], minlength=1).max()
        strict = flat.tables.strict_returns
        ceiling = np.zeros(len(flat.tables.rules), np.int64)
        for row, rule in flat.spreads.items():
            ceiling[row] = rule.broken(placement if strict else problem.home, problem.home)
        return Board(
            at=np.full(len(placement), nodes, np.int64),
            slack=np.ascontiguousarray(problem.capacity[:, flat.resources], float),
            weight=np.full((nodes, len(flat.resources)), START_WEIGHT),
            penalty=np.zeros(nodes),
            pods=np.zeros((nodes, max(128, 2 * crowd)), np.int64),
            slot=np.zeros(len(placement), np.int64),
            pod_count=np.zeros(nodes, np.int64),
            guest_count=np.zeros(nodes, np.int64),
            counters=np.zeros((flat.counter_count, PRESENT + 1), np.int32),
            ceiling=ceiling,
            expulsion=np.zeros(nodes),
            sealed=np.zeros(nodes, bool),
            may_return=~(strict & (problem.misplaced[problem.class_of] > 0) & (placement != problem.home)),
        )

    def _seat(self, placement: Placement) -> None:
        problem, board, tables = self.problem, self.board, self.flat.tables
        nodes = np.where(placement < 0, problem.node_count, placement).astype(np.int64)
        kernel.seat(tables, board, self._whole(), COLD, nodes)
        fixed = np.flatnonzero(~self.flat.movable[problem.class_of] & (placement >= 0))
        rows = 2 * problem.class_of[fixed] + (placement[fixed] == problem.home[fixed])
        np.subtract.at(board.slack, placement[fixed], tables.size[rows])
        # A node that is over a limit today may stay so, which the kernel can allow only by keeping strangers out.
        tolerated = (board.slack < 0) & (problem.load_today > problem.capacity)[:, self.flat.resources]
        board.sealed[:] = tolerated.any(axis=1)
        board.slack[tolerated] = 0

    @property
    def placement(self) -> Placement:
        return np.where(self.board.at == self.problem.node_count, -1, self.board.at).astype(np.int32)

    @property
    def moves(self) -> int:
        return int(np.count_nonzero((self.board.at != self.flat.tables.home) & self.problem.movable))

    def close(self, nodes: Mask) -> None:
        """Makes these, and no others, the nodes that must end empty."""
        self.closed = nodes.copy()
        self.board.expulsion[:] = np.where(nodes, 1000.0, 0.0)

    def stranded(self) -> Pods:
        """The pods that keep a closed node."""
        on_closed = np.append(self.closed, False)[self.board.at]
        return np.flatnonzero(on_closed & ~self.problem.daemon[self.problem.class_of])

    def overloads(self) -> Mask:
        """By node and by the problem's resources."""
        overloads = np.zeros(self.problem.capacity.shape, bool)
        overloads[:, self.flat.resources] = self.board.slack < 0
        return overloads

    def overloaded(self) -> Mask:
        return np.asarray((self.board.slack < 0).any(axis=1))

    def insert(self, pods: Pods) -> int:
        """Moves pods, in the order given, to the open nodes that they overload least. Returns how many went."""
        pods = pods[self.flat.movable[self.problem.class_of[pods]]].astype(np.int64)
        return int(kernel.insert(self.flat.tables, self.board, self._whole(), COLD, pods))

    def recall(self) -> None:
        """Brings home the pods of open nodes that hold none."""
        home, is_empty = self.flat.tables.home, np.append(~self.closed & (self.board.pod_count == 0), False)
        pods = np.flatnonzero(is_empty[home] & (self.board.at != home)).astype(np.int64)
        kernel.recall(self.flat.tables, self.board, self._whole(), COLD, pods)

    def run(self, heat: Heat, sweeps: int, pool: Executor, threads: int, *, until_fit: bool = False) -> int:
        """One round. Returns the number of nodes that are overloaded, or closed and not empty."""

        def work(block: Block) -> int:
            trials = TRIALS_PER_NODE * block.open_count
            return int(kernel.anneal(self.flat.tables, self.board, block, heat, sweeps, trials, until_fit))

        first, *others = self._blocks(threads)
        futures = [pool.submit(work, block) for block in others]
        return work(first) + sum(future.result() for future in futures)

    def _whole(self) -> Block:
        return self._blocks(1)[0]

    def _blocks(self, count: int) -> list[Block]:
        """Deals out the nodes, the rules that span nodes, the waiting pods and the moves left. None is shared."""
        problem, flat, rng = self.problem, self.flat, self.rng
        nodes = rng.permutation(problem.node_count).astype(np.int64)
        nodes = nodes[np.argsort(self.closed[nodes], kind="stable")]
        owner = np.append(rng.integers(count, size=flat.team.max(initial=0) + 1), -1)[flat.team]
        waiting = rng.permutation(np.flatnonzero(self.board.at == problem.node_count)).astype(np.int64)
        spare_moves = self._spare_moves - self.moves
        blocks = []
        for index in range(count):
            active = flat.movable & ((owner == index) | (owner < 0))
            mine = waiting[index::count]
            share = (spare_moves + index) // count
            blocks.append(self._block(nodes[index::count].copy(), active, mine[active[problem.class_of[mine]]], share))
        return blocks

    def _block(self, nodes: Integers, active: Mask, waiting: Pods, spare_moves: int) -> Block:
        contains = np.zeros(self.problem.node_count + 1, bool)
        contains[nodes] = ~self.closed[nodes]
        # The two counters are padded, since threads that write to one cache line stall each other.
        return Block(
            nodes=nodes,
            open_count=int(contains.sum()),
            contains=contains,
            active=active,
            waiting=waiting,
            hot=np.zeros(len(nodes), np.int64),
            journal=np.zeros((LONGEST_PUSH, 2), np.int64),
            random=self.rng.integers(2**63, size=32, dtype=np.uint64),
            spare_moves=np.full(32, spare_moves),
        )
