"""The annealer's state in compiled form: where each pod is, what that costs, and whether the rules hold."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.dispatcher import Dispatcher

from kubeplace.solver.problem.arrays import Floats, Integers, Mask
from kubeplace.solver.search.annealing.tables import (
    COUNTED,
    DOMAINS,
    KIND,
    LIMIT,
    OFFSET,
    OWNER,
    TOPOLOGY,
    Kind,
    Tables,
)

# Nothing here allocates, so reference counting, which would dominate the run time, is off.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": True}
Function = TypeVar("Function", bound=Callable[..., object])


def inlined(function: Function) -> Function:
    return cast(Function, njit(function, forceinline=True, **_OPTIONS))


def called(function: Function) -> Function:
    return cast(Function, njit(function, **_OPTIONS))


def entry(function: Function) -> "Dispatcher[Function]":
    """For what Python calls."""
    return cast("Dispatcher[Function]", njit(function, nogil=True, cache=True, **_OPTIONS))


# The columns of `Board.counters`.
OWNERS, ALL, ARRIVED, JUDGED, PRESENT = range(5)
INFLOW, OUTFLOW = OWNERS, ALL
NO_POD = -1


class Board(NamedTuple):
    """What changes. Threads share it, each working on nodes and rules of its own."""

    at: Integers
    slack: Floats
    """Capacity less load, by node and resource."""
    weight: Floats
    penalty: Floats
    pods: Integers
    """Each node's movable pods, guests (those away from home) first."""
    slot: Integers
    pod_count: Integers
    guest_count: Integers
    counters: Integers
    """A row for each domain of each rule."""
    ceiling: Integers
    """By rule: the excess skew that may remain."""
    expulsion: Floats
    """By node: the cost of each pod on it. It is positive on the nodes to free."""
    sealed: Mask
    """By node: it takes only its own pods back."""
    may_return: Mask


class Block(NamedTuple):
    """One thread's share of a round."""

    nodes: Integers
    """The open ones come first."""
    open_count: int
    contains: Mask
    active: Mask
    """By class."""
    waiting: Integers
    """Pods with no node, which may trade places with others of their level."""
    hot: Integers
    journal: Integers
    random: Integers
    spare_moves: Integers


class Heat(NamedTuple):
    temperature: float
    rise: float
    """The factor on the weight of an overload, at each sweep."""
    fall: float
    floor: float
    step: float
    """What any overload counts for, beside its size."""
    push_share: float
    hot_share: float
    guest_share: float
    home_share: float


@inlined
def _random(block: Block) -> np.uint64:
    state = block.random[0] + np.uint64(0x9E3779B97F4A7C15)
    block.random[0] = state
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint64(state >> np.uint64(32))


@inlined
def draw_below(block: Block, limit: int) -> int:
    return int(np.int64((_random(block) * np.uint64(limit)) >> np.uint64(32)))


@inlined
def draw_uniform(block: Block) -> float:
    return (float(np.int64(_random(block))) + 0.5) / 4294967296.0


@inlined
def _row(tables: Tables, pod: int, node: int) -> int:
    return int(2 * tables.class_of[pod] + (tables.home[pod] == node))


@inlined
def cost_on(tables: Tables, board: Board, pod: int, node: int) -> float:
    pod_class = tables.class_of[pod]
    expulsion = 0.0 if tables.daemon[pod_class] else board.expulsion[node]
    return float(expulsion + (tables.move_cost[pod_class] if tables.home[pod] != node else 0.0))


@inlined
def penalty_with(
    tables: Tables, board: Board, heat: Heat, node: int, gain: int, gain2: int, lose: int, lose2: int
) -> float:
    """The node's penalty with up to two pods added and two taken off."""
    total = 0.0
    for resource in range(len(tables.scale)):
        slack = board.slack[node, resource]
        if gain != NO_POD:
            slack -= tables.size[_row(tables, gain, node), resource]
        if gain2 != NO_POD:
            slack -= tables.size[_row(tables, gain2, node), resource]
        if lose != NO_POD:
            slack += tables.size[_row(tables, lose, node), resource]
        if lose2 != NO_POD:
            slack += tables.size[_row(tables, lose2, node), resource]
        total += board.weight[node, resource] * (heat.step - slack * tables.scale[resource]) if slack < 0 else 0.0
    return total


@inlined
def may_enter(tables: Tables, board: Board, pod: int, node: int) -> bool:
    if node == tables.home[pod]:
        return bool(board.may_return[pod])
    return bool(tables.masks[tables.mask_of[tables.class_of[pod]], node] and not board.sealed[node])


@inlined
def count_in_rules(tables: Tables, board: Board, pod: int, node: int, sign: int) -> None:
    pod_class, arrived = tables.class_of[pod], node != tables.home[pod]
    for index in range(tables.first_role[pod_class], tables.first_role[pod_class + 1]):
        rule, role = tables.roles[index, 0], tables.roles[index, 1]
        domain = tables.domain_of[tables.rules[rule, TOPOLOGY], node]
        row = tables.rules[rule, OFFSET] + domain
        if tables.rules[rule, KIND] == Kind.ONE_WAY and node != len(board.slack):
            origin = tables.domain_of[tables.rules[rule, TOPOLOGY], tables.home[pod]]
            if domain != origin and domain >= 0:
                board.counters[row, INFLOW] += sign
            if domain != origin and origin >= 0:
                board.counters[row - domain + origin, OUTFLOW] += sign
            continue
        if domain < 0:
            continue
        if role & OWNER:
            board.counters[row, OWNERS] += sign
        if arrived and (role & OWNER or tables.rules[rule, KIND] == Kind.EXCLUSION):
            board.counters[row, ARRIVED] += sign
        if role & COUNTED:
            board.counters[row, ALL] += sign
            if role & OWNER or tables.level[pod_class] < 0:
                board.counters[row, JUDGED] += sign
            if role & OWNER or not arrived:
                board.counters[row, PRESENT] += sign


@inlined
def _put(board: Board, node: int, slot: int, pod: int) -> None:
    board.pods[node, slot] = pod
    board.slot[pod] = slot


@called
def move(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, node: int) -> None:
    source, home, nowhere = board.at[pod], tables.home[pod], len(board.slack)
    if source != nowhere:
        hole = board.slot[pod]
        if source != home:
            board.guest_count[source] -= 1
            _put(board, source, hole, board.pods[source, board.guest_count[source]])
            hole = board.guest_count[source]
        board.pod_count[source] -= 1
        if hole != board.pod_count[source]:
            _put(board, source, hole, board.pods[source, board.pod_count[source]])
        for resource in range(len(tables.scale)):
            board.slack[source, resource] += tables.size[_row(tables, pod, source), resource]
        board.penalty[source] = penalty_with(tables, board, heat, source, NO_POD, NO_POD, NO_POD, NO_POD)
        count_in_rules(tables, board, pod, source, -1)
    if node != nowhere:
        hole = board.pod_count[node]
        board.pod_count[node] += 1
        if node != home:
            if hole != board.guest_count[node]:
                _put(board, node, hole, board.pods[node, board.guest_count[node]])
            hole = board.guest_count[node]
            board.guest_count[node] += 1
        _put(board, node, hole, pod)
        for resource in range(len(tables.scale)):
            board.slack[node, resource] -= tables.size[_row(tables, pod, node), resource]
        board.penalty[node] = penalty_with(tables, board, heat, node, NO_POD, NO_POD, NO_POD, NO_POD)
        count_in_rules(tables, board, pod, node, 1)
    board.at[pod] = node
    if home != nowhere:
        block.spare_moves[0] += int(node == home) - int(source == home)


@inlined
def _skew_holds(tables: Tables, board: Board, rule: int, row: int, low: int) -> bool:
    most = low + tables.rules[rule, LIMIT]
    if board.counters[row, JUDGED] > most + board.ceiling[rule]:
        return False
    return bool(board.counters[row, ARRIVED] == 0 or board.counters[row, PRESENT] <= most)


@inlined
def _is_joined(tables: Tables, board: Board, rule: int, domain: int) -> bool:
    row = tables.rules[rule, OFFSET] + domain
    owners, partners, itself = board.counters[row, OWNERS], board.counters[row, ALL], tables.rules[rule, LIMIT]
    # Owners that are one another's partners cannot found a domain by arriving together.
    return bool(owners == 0 or (partners > itself and (tables.is_settled[row] or partners > itself * owners)))


@called
def rules_hold(tables: Tables, board: Board, pod: int, source: int) -> bool:
    """Whether the pod's rules hold now that it has come from `source`."""
    pod_class, node = tables.class_of[pod], board.at[pod]
    for index in range(tables.first_role[pod_class], tables.first_role[pod_class + 1]):
        rule, role = tables.roles[index, 0], tables.roles[index, 1]
        kind, offset, topology = tables.rules[rule, KIND], tables.rules[rule, OFFSET], tables.rules[rule, TOPOLOGY]
        domain = tables.domain_of[topology, node]
        if kind == Kind.SPREAD:
            rows = range(offset, offset + tables.rules[rule, DOMAINS])
            low = board.counters[offset, ALL]
            for row in rows:
                low = min(low, board.counters[row, ALL])
            for row in rows:
                if not _skew_holds(tables, board, rule, row, low):
                    return False
        elif kind == Kind.ONE_WAY:
            for row in range(offset, offset + tables.rules[rule, DOMAINS]):
                if board.counters[row, INFLOW] and board.counters[row, OUTFLOW]:
                    return False
        elif kind == Kind.PRESENCE:
            left = tables.domain_of[topology, source]
            if left >= 0 and not _is_joined(tables, board, rule, left):
                return False
            if (
                role & OWNER
                and node != len(board.slack)
                and (domain < 0 or not _is_joined(tables, board, rule, domain))
            ):
                return False
        elif domain < 0:
            continue
        elif kind == Kind.CAP:
            if not _skew_holds(tables, board, rule, offset + domain, 0):
                return False
        elif board.counters[offset + domain, ARRIVED] or tables.strict_returns:
            itself = int(role == OWNER | COUNTED)
            if role & OWNER and board.counters[offset + domain, ALL] > itself:
                return False
            if role & COUNTED and board.counters[offset + domain, OWNERS] > itself:
                return False
    return True


@inlined
def record(tables: Tables, board: Board, block: Block, heat: Heat, length: int, pod: int, node: int) -> int:
    block.journal[length, 0], block.journal[length, 1] = pod, board.at[pod]
    move(tables, board, block, heat, pod, node)
    return length + 1


@called
def settle(tables: Tables, board: Board, block: Block, heat: Heat, length: int, wanted: bool) -> bool:
    """Keeps the journal's moves if they are wanted and allowed, and else takes them back."""
    keep = wanted and block.spare_moves[0] >= 0
    for index in range(length):
        keep = keep and rules_hold(tables, board, block.journal[index, 0], block.journal[index, 1])
    if not keep:
        for index in range(length - 1, -1, -1):
            move(tables, board, block, heat, block.journal[index, 0], block.journal[index, 1])
    return keep
