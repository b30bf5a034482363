"""The compiled moves. Rules are hard; load beyond capacity is a penalty whose weights adapt."""

import numpy as np

from kubeplace.solver.problem.arrays import Integers
from kubeplace.solver.search.annealing.board import (
    NO_POD,
    Block,
    Board,
    Heat,
    called,
    cost_on,
    count_in_rules,
    draw_below,
    draw_uniform,
    entry,
    inlined,
    may_enter,
    move,
    penalty_with,
    record,
    rules_hold,
    settle,
)
from kubeplace.solver.search.annealing.tables import Tables

FORBIDDEN = 1e30
MOST_DRAWS = 24


@inlined
def _pick_pod(board: Board, block: Block, heat: Heat, node: int) -> int:
    guests = board.guest_count[node]
    count = guests if guests and draw_uniform(block) < heat.guest_share else board.pod_count[node]
    return int(board.pods[node, draw_below(block, count)]) if count else NO_POD


@inlined
def _pick_target(tables: Tables, block: Block, pod: int) -> int:
    """Draws again while the pod is not eligible, or the pods of a small pool would hardly ever be tried."""
    mask = tables.mask_of[tables.class_of[pod]]
    for _ in range(MOST_DRAWS):
        node = block.nodes[draw_below(block, block.open_count)]
        if tables.masks[mask, node]:
            break
    return int(node)


@inlined
def _has_slots(board: Board, node: int) -> bool:
    return bool(board.pod_count[node] + 2 <= board.pods.shape[1])


@inlined
def _exchange(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, target: int, allowance: float) -> None:
    """Sends the pod to the target, and none, one or two of the target's pods back."""
    source = board.at[pod]
    change = cost_on(tables, board, pod, target) - cost_on(tables, board, pod, source)
    change -= board.penalty[source] + board.penalty[target]
    kind = draw_below(block, 8)
    first = _pick_pod(board, block, heat, target) if kind >= 2 else NO_POD
    second = _pick_pod(board, block, heat, target) if kind >= 6 else NO_POD
    if second == first:
        second = NO_POD
    for other in (first, second):
        if other != NO_POD:
            change += cost_on(tables, board, other, source) - cost_on(tables, board, other, target)
    if change > allowance:
        return
    change += penalty_with(tables, board, heat, target, pod, NO_POD, first, second)
    if change > allowance:
        return
    if change + penalty_with(tables, board, heat, source, first, second, pod, NO_POD) > allowance:
        return
    for other in (first, second):
        if other != NO_POD and not (block.active[tables.class_of[other]] and may_enter(tables, board, other, source)):
            return
    if not (_has_slots(board, source) and _has_slots(board, target)):
        return
    length = record(tables, board, block, heat, 0, pod, target)
    for other in (first, second):
        if other != NO_POD:
            length = record(tables, board, block, heat, length, other, source)
    settle(tables, board, block, heat, length, True)


@inlined
def _entry_cost(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, node: int) -> float:
    if node == board.at[pod] or not (may_enter(tables, board, pod, node) and _has_slots(board, node)):
        return FORBIDDEN
    penalty = penalty_with(tables, board, heat, node, pod, NO_POD, NO_POD, NO_POD) - board.penalty[node]
    return float(penalty + cost_on(tables, board, pod, node))


@called
def _push(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, target: int, allowance: float) -> None:
    """Sends the pod to the target, then the target's pods each to the best of some nodes until it fits.

    Meanwhile the source takes its own pods back. That carries a large pod across a barrier that no exchange crosses.
    """
    source = board.at[pod]
    change = _entry_cost(tables, board, block, heat, pod, target)
    if change >= FORBIDDEN:
        return
    change -= cost_on(tables, board, pod, source) + board.penalty[source]
    length = record(tables, board, block, heat, 0, pod, target)
    change += board.penalty[source]
    for _ in range(len(block.journal) - 1):
        other = board.pods[target, draw_below(block, board.pod_count[target])]
        if board.penalty[target] == 0:
            break
        if other == pod or not block.active[tables.class_of[other]]:
            continue
        relief = board.penalty[target] - penalty_with(tables, board, heat, target, NO_POD, NO_POD, other, NO_POD)
        relief += cost_on(tables, board, other, target)
        best, lowest = source, _entry_cost(tables, board, block, heat, other, source)
        for attempt in range(16):
            node = tables.home[other] if attempt == 0 else _pick_target(tables, block, other)
            cost = _entry_cost(tables, board, block, heat, other, node) if block.contains[node] else FORBIDDEN
            if cost < lowest:
                best, lowest = node, cost
        if lowest < relief:
            change += lowest - relief
            length = record(tables, board, block, heat, length, other, best)
    settle(tables, board, block, heat, length, change <= allowance)


@inlined
def _trade(tables: Tables, board: Board, block: Block, heat: Heat, pod: int, allowance: float) -> None:
    """Gives a placed Pending pod's node to a waiting pod of the same priority."""
    index, node = draw_below(block, len(block.waiting)), board.at[pod]
    other = block.waiting[index]
    if tables.level[tables.class_of[other]] != tables.level[tables.class_of[pod]]:
        return
    if not may_enter(tables, board, other, node) or board.expulsion[node] > 0:
        return
    if penalty_with(tables, board, heat, node, other, NO_POD, pod, NO_POD) - board.penalty[node] <= allowance:
        length = record(tables, board, block, heat, 0, pod, len(board.slack))
        if settle(tables, board, block, heat, record(tables, board, block, heat, length, other, node), True):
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
        board.penalty[node] = penalty_with(tables, board, heat, node, NO_POD, NO_POD, NO_POD, NO_POD)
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
                allowance = -heat.temperature * np.log(draw_uniform(block))
            if draw_uniform(block) < hot_share:
                source = block.hot[draw_below(block, hot_count)]
            else:
                source = block.nodes[draw_below(block, block.open_count)]
            pod = _pick_pod(board, block, heat, source)
            if pod == NO_POD or not block.active[tables.class_of[pod]]:
                continue
            choice, target = draw_uniform(block), tables.home[pod]
            if choice < heat.home_share and target == len(board.slack) and len(block.waiting):
                _trade(tables, board, block, heat, pod, allowance)
                continue
            if choice >= heat.home_share or target == source or not block.contains[target]:
                target = _pick_target(tables, block, pod)
            if target == source or not may_enter(tables, board, pod, target):
                continue
            if draw_uniform(block) < heat.push_share:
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
        pod, best, lowest, seen = pods[index], -1, FORBIDDEN, 0
        reach = len(block.nodes) if tables.daemon[tables.class_of[pod]] else block.open_count
        start = draw_below(block, reach)
        for offset in range(reach):
            node = block.nodes[(start + offset) % reach]
            cost = _entry_cost(tables, board, block, heat, pod, node)
            seen += cost < FORBIDDEN
            if cost < lowest:
                source = board.at[pod]
                record(tables, board, block, heat, 0, pod, node)
                if rules_hold(tables, board, pod, source) and block.spare_moves[0] >= 0:
                    best, lowest = node, cost
                settle(tables, board, block, heat, 1, False)
            if best >= 0 and seen > 500:
                break
        if best >= 0:
            move(tables, board, block, heat, pod, best)
            inserted += 1
    return inserted


@entry
def recall(tables: Tables, board: Board, block: Block, heat: Heat, pods: Integers) -> None:
    """Sends each pod home if the rules allow it."""
    for index in range(len(pods)):
        pod = pods[index]
        if board.may_return[pod] and _has_slots(board, tables.home[pod]):
            settle(tables, board, block, heat, record(tables, board, block, heat, 0, pod, tables.home[pod]), True)


@entry
def seat(tables: Tables, board: Board, block: Block, heat: Heat, placement: Integers) -> None:
    """Fills an empty board. Pods of inactive classes count in rules; their load is the caller's to take off."""
    for pod in range(len(placement)):
        if block.active[tables.class_of[pod]]:
            move(tables, board, block, heat, pod, placement[pod])
        else:
            board.at[pod] = placement[pod]
            count_in_rules(tables, board, pod, placement[pod], 1)
