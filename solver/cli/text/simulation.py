"""What the scheduler would do."""

from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.report.summary import counted
from kubeplace.solver.cli.text import lists
from kubeplace.solver.plans.outage import Scenario, Scenarios

MOST_DETAILED = 3


def show_simulation(result: Scenario | Scenarios, *, all_rows: bool) -> None:
    if isinstance(result, Scenarios):
        _show_each(result, all_rows)
        return
    terminal.headline(_headline(result))
    _show_losses(result, all_rows)
    stranded = set(result.stranded)
    others = [each for each in result.pending if each.pod not in stranded]
    lists.pending("Pending with or without the outage" if result.lost else "Left Pending", others, all_rows)
    if result.victims:
        terminal.heading("Preempted")
        rows = ((victim.pod, victim.node, victim.preempted_by) for victim in result.victims)
        terminal.table(("POD", "NODE", "BY"), rows, limit=lists.limit(all_rows))
    if result.placements:
        terminal.heading("Placements")
        lists.steps([result.placements], all_rows)


def _headline(scenario: Scenario) -> str:
    if not scenario.finished:
        return f"Time ran out with {counted(len(scenario.pending), 'pod')} still without a node"
    preempts = f", and preempts {counted(len(scenario.victims), 'pod')}" if scenario.victims else ""
    if scenario.lost:
        return (
            f"Losing {scenario.lost} ({counted(len(scenario.lost_nodes), 'node')}) displaces "
            f"{counted(scenario.displaced, 'pod')}{preempts}: {len(scenario.stranded):,} cannot return"
        )
    if not scenario.placements and not scenario.pending:
        return "No pod is Pending"
    placed = sum(step.source is None for step in scenario.placements)
    return f"The scheduler places {counted(placed, 'pod')}{preempts}; {len(scenario.pending):,} left Pending"


def _show_losses(scenario: Scenario, all_rows: bool) -> None:
    for fate, names in (("stay there", scenario.workloads_down), ("come back", scenario.workloads_interrupted)):
        lists.names(f"Workloads that fall to zero and {fate}: {len(names):,}", names, all_rows)
    stranded = set(scenario.stranded)
    lists.pending("Cannot return", [each for each in scenario.pending if each.pod in stranded], all_rows)


def _show_each(result: Scenarios, all_rows: bool) -> None:
    scenarios = sorted(result.scenarios, key=lambda each: (-len(each.workloads_down), -len(each.stranded)))
    failed = [each for each in scenarios if each.stranded]
    untried = f"; {len(result.untried):,} more were not tried" if result.untried else ""
    terminal.headline(
        f"Every pod returns in {len(scenarios) - len(failed):,} of {counted(len(scenarios), 'outage')}{untried}"
    )
    terminal.say()
    rows = (
        (
            (each.lost or "").removeprefix(f"{result.label}="),
            len(each.lost_nodes),
            each.displaced,
            len(each.stranded),
            len(each.victims),
            len(each.workloads_down),
        )
        for each in scenarios
    )
    headers = ("LOST", "NODES", "PODS", "STRANDED", "PREEMPTED", "WORKLOADS DOWN")
    terminal.table(headers, rows, limit=lists.limit(all_rows))
    for scenario in failed[: lists.limit(all_rows, MOST_DETAILED)]:
        terminal.heading(_headline(scenario))
        _show_losses(scenario, all_rows)
