"""solve, rebalance and compare. Each imports what it needs when it runs, which keeps --help quick."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubeplace.model.errors import InputError
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.flags import (
    AllRows,
    Format,
    FormatFlag,
    GoalName,
    Limits,
    PlanFormat,
    PlanFormatFlag,
    PlanOutput,
    RebalanceGoal,
    Source,
    Spare,
    option,
)
from kubeplace.solver.cli.invocation import Invocation, check_output, counts, question_limits, read_options

if TYPE_CHECKING:
    from kubeplace.model.plan import Plan


def solve(
    context: typer.Context,
    source: Source,
    limits: Limits,
    spare: Spare = None,
    output: PlanOutput = None,
    format: PlanFormatFlag = PlanFormat.TABLE,
    all_rows: AllRows = False,
) -> None:
    """Place the Pending pods. Running pods stay."""
    _show(_plan(context.obj, source, limits, "solve", spare, output, curve=False), format, all_rows)


def rebalance(
    context: typer.Context,
    source: Source,
    limits: Limits,
    goal: Annotated[
        RebalanceGoal, option("--goal GOAL", "fit, repair, balance (the default) or consolidate.")
    ] = RebalanceGoal.BALANCE,
    spare: Spare = None,
    curve: Annotated[bool, option("--curve", "Also trace savings against moves (consolidate).")] = False,
    output: PlanOutput = None,
    format: PlanFormatFlag = PlanFormat.TABLE,
    all_rows: AllRows = False,
) -> None:
    """Plan moves of running pods too.

    \b
    fit          make room for Pending pods with the fewest moves
    repair       also mend the hard rules that running pods break
    balance      also raise the scheduler's score, where a move is worth it
    consolidate  free the most expensive nodes
    """
    _show(_plan(context.obj, source, limits, goal, spare, output, curve=curve), format, all_rows)


def compare(
    context: typer.Context,
    source: Source,
    limits: Limits,
    goal: Annotated[
        GoalName, option("--goal GOAL", "solve (the default), fit, repair, balance or consolidate.")
    ] = GoalName.SOLVE,
    output: PlanOutput = None,
    format: FormatFlag = Format.TABLE,
    all_rows: AllRows = False,
) -> None:
    """Set greedy scheduling beside the solver.

    With --goal fit it also says whether the manifests given beside a snapshot fit.
    """
    from kubeplace.solver import api
    from kubeplace.solver.cli.text.comparison import show_comparison

    invocation: Invocation = context.obj
    _check(source, limits, goal, output)
    options = read_options(source, limits, goal)
    cluster = invocation.load(source)
    question_limits(cluster, options)
    with _searching(source) as progress:
        comparison = api.compare(cluster, options, started=invocation.started, progress=progress)
    _save(comparison.plan, output)
    if format is Format.JSON:
        terminal.emit_json(comparison.model_dump_json(indent=2))
    else:
        show_comparison(comparison, priced=options.prices is not None, all_rows=all_rows)


def _plan(
    invocation: Invocation,
    source: Source,
    limits: Limits,
    goal: str,
    spare: list[str] | None,
    output: Path | None,
    *,
    curve: bool,
) -> "Plan":
    from kubeplace.solver import api

    offered: Counter[str] = Counter()
    for model, count in counts(spare, "--spare NODE-OR-TYPE=N"):
        offered[model] += count
    _check(source, limits, goal, output, *offered)
    options = read_options(source, limits, goal)
    cluster = invocation.load(source)
    question_limits(cluster, options)
    with _searching(source) as progress:
        plan = api.solve(cluster, options, spare=offered, curve=curve, started=invocation.started, progress=progress)
    _save(plan, output)
    return plan


def _check(source: Source, limits: Limits, goal: str, output: Path | None, *other_inputs: str) -> None:
    if goal == "solve" and limits.drain:
        raise InputError("solve moves no running pod. To drain, use: kubeplace rebalance --goal fit --drain ...")
    check_output(output, source, limits.prices, *other_inputs)


@contextmanager
def _searching(source: Source) -> Iterator[Callable[[str], None] | None]:
    from kubeplace.solver.plans.planner import CannotDrain

    try:
        yield None if source.quiet else terminal.progress
    except CannotDrain as refusal:
        terminal.error("\n".join(["the nodes cannot be drained:", *refusal.blockers]))
        raise typer.Exit(1) from refusal
    finally:
        terminal.end_progress()


def _save(plan: "Plan", output: Path | None) -> None:
    from kubeplace.model.output import write_atomically

    if output is not None:
        write_atomically(output, plan.to_json())


def _show(plan: "Plan", format: PlanFormat, all_rows: bool) -> None:
    from kubeplace.solver.cli.report.markdown import render_markdown
    from kubeplace.solver.cli.text.plan import show_plan

    if format is PlanFormat.TABLE:
        show_plan(plan, all_rows=all_rows)
    elif format is PlanFormat.JSON:
        terminal.emit_json(plan.to_json())
    else:
        terminal.emit(render_markdown(plan))
