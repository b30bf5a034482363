"""Greedy methods and the solver, a column each."""

from collections.abc import Iterator

from kubeplace.model.plan import Goal
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.report import summary
from kubeplace.solver.cli.terminal import Cell
from kubeplace.solver.cli.text import lists
from kubeplace.solver.plans.compare import Comparison, is_in_bytes

MOST_PRIORITIES = 8


def show_comparison(comparison: Comparison, *, priced: bool, all_rows: bool) -> None:
    plan, outcomes = comparison.plan, comparison.outcomes
    if comparison.verdict:
        terminal.headline(f"It {comparison.verdict.sentence}")
        terminal.say()
    terminal.headline(f"kubeplace: {summary.headline(plan)} ({summary.status(plan)})")
    terminal.say()
    methods = [outcome.method.removeprefix("greedy ") for outcome in outcomes]
    terminal.table(("", *methods), _rows(comparison, priced))
    for outcome in outcomes:
        if not outcome.finished:
            terminal.say(f"The time limit cut {outcome.method} short.", indent=2)
    if comparison.differences:
        terminal.heading(f"Pods whose fate differs: {len(comparison.differences):,}")
        rows = ((each.pod, *(node or "Pending" for node in each.nodes.values())) for each in comparison.differences)
        terminal.table(("POD", *methods), rows, limit=lists.limit(all_rows))


def _rows(comparison: Comparison, priced: bool) -> Iterator[tuple[Cell, ...]]:
    outcomes = comparison.outcomes
    ours = outcomes[-1]
    yield "Left Pending", *(each.pending for each in outcomes)
    for priority in list(ours.placed_by_priority)[:MOST_PRIORITIES]:
        yield f"Placed, priority {priority}", *(each.placed_by_priority[priority] for each in outcomes)
    if comparison.goal is not Goal.SOLVE:
        yield "Moves", *(each.moves for each in outcomes)
    if any(each.victims for each in outcomes):
        yield "Preempted", *(each.victims for each in outcomes)
    yield "Nodes used", *(each.nodes_used for each in outcomes)
    if comparison.goal is Goal.CONSOLIDATE:
        yield "Nodes freed", *(each.nodes_freed for each in outcomes)
        yield "Hourly cost" if priced else "Size kept, in mean nodes", *(summary.number(each.cost) for each in outcomes)
    if any(each.broken for each in outcomes) or comparison.goal in (Goal.REPAIR, Goal.BALANCE):
        yield "Broken rules", *(each.broken for each in outcomes)
    for resource in ours.stranded:
        unit = ", GiB" if is_in_bytes(resource) else ""
        yield f"Stranded {resource}{unit}", *(summary.number(each.stranded[resource]) for each in outcomes)
    yield "Highest node load", *(f"{each.highest_load:.0f}%" for each in outcomes)
    yield "Mean regret", *(_fixed(each.mean_regret) for each in outcomes)
    for plugin in dict.fromkeys(plugin for each in outcomes for plugin in each.score_by_plugin):
        scores = [each.score_by_plugin.get(plugin) for each in outcomes]
        if any(scores):
            yield f"Score: {plugin.removeprefix('NodeResources')}", *map(_fixed, scores)
    yield "Seconds", *(_fixed(each.seconds) for each in outcomes)


def _fixed(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}"
