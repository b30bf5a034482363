"""The compiled moves. Rules are hard; load beyond capacity is a penalty whose weights adapt.

It is one file because numba's cache notices a change only in the file of the function that is called.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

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
inlined = njit(_nrt=False, forceinline=True, error_model="numpy", fastmath=True)
called = njit(_nrt=False, error_model="numpy", fastmath=True)
entry = njit(_nrt=False, error_model="numpy", fastmath=True, nogil=True, cache=True)

# The columns of `Board.counters`.
OWNERS, ALL, ARRIVED, JUDGED, PRESENT = range(5)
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
def _below(block: Block, limit: int) -> int:
    return int(np.int64((_random(block) * np.uint64(limit)) >> np.uint64(32)))


@inlined
def _uniform(block: Block) -> float:
    return (float(np.int64(_random(block))) + 0.5) / 4294967296.0


@inlined
def _row(tables: Tables, pod: int, node: int) -> int:
    return int(2 * tables.class_of[pod] + (tables.home[pod] == node))


@inlined
def _cost(tables: Tables, board: Board, pod: int, node: int) -> float:
    pod_class = tables.class_of[pod]
    expulsion = 0.0 if tables.daemon[pod_class] else board.expulsion[node]
    return float(expulsion + (tables.move_cost[pod_class] if tables.home[pod] != node else 0.0))


@inlined
def _penalty(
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
def _may_enter(tables: Tables, board: Board, pod: int, node: int) -> bool:
    if node == tables.home[pod]:
        return bool(board.may_return[pod])
    return bool(tables.masks[tables.mask_of[tables.class_of[pod]], node] and not board.sealed[node])


@inlined
def _count(tables: Tables, board: Board, pod: int, node: int, sign: int) -> None:
    pod_class, arrived = tables.class_of[pod], node != tables.home[pod]
    for index in range(tables.first_role[pod_class], tables.first_role[pod_class + 1]):
        rule, role = tables.roles[index, 0], tables.roles[index, 1]
        domain = tables.domain_of[tables.rules[rule, TOPOLOGY], node]
        if domain < 0:
            continue
        row = tables.rules[rule, OFFSET] + domain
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
def _move(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, node: int) -> None:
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
        board.penalty[source] = _penalty(tables, board, heat, source, NO_POD, NO_POD, NO_POD, NO_POD)
        _count(tables, board, pod, source, -1)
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
        board.penalty[node] = _penalty(tables, board, heat, node, NO_POD, NO_POD, NO_POD, NO_POD)
        _count(tables, board, pod, node, 1)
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
    return bool(board.counters[row, OWNERS] == 0 or board.counters[row, ALL] > tables.rules[rule, LIMIT])


@called
def _rules_hold(tables: Tables, board: Board, pod: int, source: int) -> bool:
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
def _record(tables: Tables, board: Board, block: Block, heat: Heat, length: int, pod: int, node: int) -> int:
    block.journal[length, 0], block.journal[length, 1] = pod, board.at[pod]
    _move(tables, board, block, heat, pod, node)
    return length + 1


@called
def _settle(tables: Tables, board: Board, block: Block, heat: Heat, length: int, wanted: bool) -> bool:
    """Keeps the journal's moves if they are wanted and allowed, and else takes them back."""
    keep = wanted and block.spare_moves[0] >= 0
    for index in range(length):
        keep = keep and _rules_hold(tables, board, block.journal[index, 0], block.journal[index, 1])
    if not keep:
        for index in range(length - 1, -1, -1):
            _move(tables, board, block, heat, block.journal[index, 0], block.journal[index, 1])
    return keep


@inlined
def _pick_pod(board: Board, block: Block, heat: Heat, node: int) -> int:
    guests = board.guest_count[node]
    count = guests if guests and _uniform(block) < heat.guest_share else board.pod_count[node]
    return int(board.pods[node, _below(block, count)]) if count else NO_POD


@inlined
def _has_slots(board: Board, node: int) -> bool:
    return bool(board.pod_count[node] + 2 <= board.pods.shape[1])


@inlined
def _exchange(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, target: int, allowance: float) -> None:
    """Sends the pod to the target, and none, one or two of the target's pods back."""
    source = board.at[pod]
    change = _cost(tables, board, pod, target) - _cost(tables, board, pod, source)
    change -= board.penalty[source] + board.penalty[target]
    kind = _below(block, 8)
    first = _pick_pod(board, block, heat, target) if kind >= 2 else NO_POD
    second = _pick_pod(board, block, heat, target) if kind >= 6 else NO_POD
    if second == first:
        second = NO_POD
    for other in (first, second):
        if other != NO_POD:
            change += _cost(tables, board, other, source) - _cost(tables, board, other, target)
    if change > allowance:
        return
    change += _penalty(tables, board, heat, target, pod, NO_POD, first, second)
    if change > allowance:
        return
    if change + _penalty(tables, board, heat, source, first, second, pod, NO_POD) > allowance:
        return
    for other in (first, second):
        if other != NO_POD and not (block.active[tables.class_of[other]] and _may_enter(tables, board, other, source)):
            return
    if not (_has_slots(board, source) and _has_slots(board, target)):
        return
    length = _record(tables, board, block, heat, 0, pod, target)
    for other in (first, second):
        if other != NO_POD:
            length = _record(tables, board, block, heat, length, other, source)
    _settle(tables, board, block, heat, length, True)


@inlined
def _entry_cost(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, node: int) -> float:
    if node == board.at[pod] or not (_may_enter(tables, board, pod, node) and _has_slots(board, node)):
        return 1e30
    penalty = _penalty(tables, board, heat, node, pod, NO_POD, NO_POD, NO_POD) - board.penalty[node]
    return float(penalty + _cost(tables, board, pod, node))


@called
def _push(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, target: int, allowance: float) -> None:
    """Sends the pod to the target, then the target's pods each to the best of some nodes until it fits.

    Meanwhile the source takes its own pods back. That carries a large pod across a barrier that no exchange crosses.
    """
    source = board.at[pod]
    change = _entry_cost(tables, board, block, heat, pod, target)
    if change >= 1e30:
        return
    change -= _cost(tables, board, pod, source) + board.penalty[source]
    length = _record(tables, board, block, heat, 0, pod, target)
    change += board.penalty[source]
    for _ in range(len(block.journal) - 1):
        other = board.pods[target, _below(block, board.pod_count[target])]
        if board.penalty[target] == 0:
            break
        if other == pod or not block.active[tables.class_of[other]]:
            continue
        relief = board.penalty[target] - _penalty(tables, board, heat, target, NO_POD, NO_POD, other, NO_POD)
        relief += _cost(tables, board, other, target)
        best, lowest = source, _entry_cost(tables, board, block, heat, other, source)
        for attempt in range(16):
            node = tables.home[other] if attempt == 0 else block.nodes[_below(block, block.open_count)]
            cost = _entry_cost(tables, board, block, heat, other, node) if block.contains[node] else 1e30
            if cost < lowest:
                best, lowest = node, cost
        if lowest < relief:
            change += lowest - relief
            length = _record(tables, board, block, heat, length, other, best)
    _settle(tables, board, block, heat, length, change <= allowance)


@inlined
def _trade(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, allowance: float) -> None:
    """Gives a placed Pending pod's node to a waiting pod of the same priority."""
    index, node = _below(block, len(block.waiting)), board.at[pod]
    other = block.waiting[index]
    if tables.level[tables.class_of[other]] != tables.level[tables.class_of[pod]]:
        return
    if not _may_enter(tables, board, other, node) or board.expulsion[node] > 0:
        return
    if _penalty(tables, board, heat, node, other, NO_POD, pod, NO_POD) - board.penalty[node] <= allowance:
        length = _record(tables, board, block, heat, 0, pod, len(board.slack))
        if _settle(tables, board, block, heat, _record(tables, board, block, heat, length, other, node), True):
            block.waiting[index] = pod


@inlined
def _is_stranded(tables: Tables, board: Board, node: int) -> bool:
    if board.expulsion[node] > 0:
        for slot in range(board.pod_count[node]):
            if not tables.daemon[tables.class_of[board.pods[node, slot]]]:
                return True
    return False


@called
def _adapt(tables: Tables, board: Board, block: Block, heat: Heat) -> int:
    """Raises the weights of what is wrong and lowers the others. Lists the nodes at fault, and counts them."""
    hot_count = 0
    for index in range(len(block.nodes)):
        node = block.nodes[index]
        for resource in range(len(tables.scale)):
            factor = heat.rise if board.slack[node, resource] < 0 else heat.fall
            board.weight[node, resource] = min(1e6, max(heat.floor, board.weight[node, resource] * factor))
        board.penalty[node] = _penalty(tables, board, heat, node, NO_POD, NO_POD, NO_POD, NO_POD)
        stranded = _is_stranded(tables, board, node)
        if stranded:
            board.expulsion[node] = min(1e7, board.expulsion[node] * heat.rise)
        if stranded or board.penalty[node] > 0:
            block.hot[hot_count] = node
            hot_count += 1
    return hot_count


@entry
def anneal(tables: Tables, board: Board, block: Block, heat: Heat, sweeps: int, trials: int, until_fit: bool) -> int:
    """Runs sweeps of so many trials each. Returns the number of nodes at fault."""
    hot_count = _adapt(tables, board, block, heat)
    for _ in range(sweeps if block.open_count else 0):
        if until_fit and not hot_count:
            break
        hot_share = heat.hot_share * hot_count / (hot_count + 2)
        allowance = 0.0
        for trial in range(trials):
            if trial % 4 == 0:
                allowance = -heat.temperature * np.log(_uniform(block))
            if _uniform(block) < hot_share:
                source = block.hot[_below(block, hot_count)]
            else:
                source = block.nodes[_below(block, block.open_count)]
            pod = _pick_pod(board, block, heat, source)
            if pod == NO_POD or not block.active[tables.class_of[pod]]:
                continue
            choice, target = _uniform(block), tables.home[pod]
            if choice < heat.home_share and target == len(board.slack) and len(block.waiting):
                _trade(tables, board, block, heat, pod, allowance)
                continue
            if choice >= heat.home_share or target == source or not block.contains[target]:
                target = block.nodes[_below(block, block.open_count)]
            if target == source or not _may_enter(tables, board, pod, target):
                continue
            if _uniform(block) < heat.push_share:
                _push(tables, board, block, heat, pod, target, allowance)
            else:
                _exchange(tables, board, block, heat, pod, target, allowance)
        hot_count = _adapt(tables, board, block, heat)
    return hot_count


@entry
def insert(tables: Tables, board: Board, block: Block, heat: Heat, pods: Integers) -> int:
    """Moves the pods, in order, each to where it overloads least. Returns how many went."""
    inserted = 0
    for index in range(len(pods)):
        pod, best, lowest, seen = pods[index], -1, 1e30, 0
        reach = len(block.nodes) if tables.daemon[tables.class_of[pod]] else block.open_count
        start = _below(block, reach)
        for offset in range(reach):
            node = block.nodes[(start + offset) % reach]
            cost = _entry_cost(tables, board, block, heat, pod, node)
            seen += cost < 1e30
            if cost < lowest:
                source = board.at[pod]
                _record(tables, board, block, heat, 0, pod, node)
                if _rules_hold(tables, board, pod, source) and block.spare_moves[0] >= 0:
                    best, lowest = node, cost
                _settle(tables, board, block, heat, 1, False)
            if best >= 0 and seen > 500:
                break
        if best >= 0:
            _move(tables, board, block, heat, pod, best)
            inserted += 1
    return inserted


@entry
def recall(tables: Tables, board: Board, block: Block, heat: Heat, pods: Integers) -> None:
    """Sends each pod home if the rules allow it."""
    for index in range(len(pods)):
        pod = pods[index]
        if board.may_return[pod] and _has_slots(board, tables.home[pod]):
            _settle(tables, board, block, heat, _record(tables, board, block, heat, 0, pod, tables.home[pod]), True)


@entry
def seat(tables: Tables, board: Board, block: Block, heat: Heat, placement: Integers) -> None:
    """Fills an empty board. Pods of inactive classes count in rules; their load is the caller's to take off."""
    for pod in range(len(placement)):
        if block.active[tables.class_of[pod]]:
            _move(tables, board, block, heat, pod, placement[pod])
        else:
            board.at[pod] = placement[pod]
            _count(tables, board, pod, placement[pod], 1)
