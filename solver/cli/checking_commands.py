"""verify, explain, simulate and report. Each imports what it needs when it runs, which keeps --help quick."""

from pathlib import Path
from typing import Annotated, Any

import typer

from kubeplace.model.errors import InputError
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.flags import AllRows, Format, FormatFlag, GoalName, Limits, PageFormat, Prices, Source, option
from kubeplace.solver.cli.invocation import Invocation, check_output, read_options

SECONDS_TO_COMPARE = 60.0


def verify(
    context: typer.Context,
    source: Source,
    limits: Limits,
    plan_file: Annotated[
        Path | None, option("--plan PLAN", "Replay this plan, within the limits that it names.")
    ] = None,
    format: FormatFlag = Format.TABLE,
    all_rows: AllRows = False,
) -> None:
    """Audit a snapshot, or replay a plan on it.

    Exits with 1 if a running pod breaks a hard rule, or if Kubernetes would refuse a step of the plan.
    """
    from kubeplace.model.plan import read_plan
    from kubeplace.solver import api
    from kubeplace.solver.cli.text.verification import show_audit, show_replay, warn_of

    invocation: Invocation = context.obj
    plan = read_plan(plan_file) if plan_file else None
    options = read_options(source, limits)
    cluster = invocation.load(source)
    result = api.verify(cluster, plan, options)
    warn_of(result, all_rows=all_rows)
    if format is Format.JSON:
        terminal.emit_json(result.model_dump_json(indent=2))
    elif plan:
        show_replay(result, plan)
    else:
        show_audit(result, cluster, all_rows=all_rows)
    raise typer.Exit(0 if result.valid else 1)


def explain(
    context: typer.Context,
    source: Source,
    limits: Limits,
    pod: Annotated[str | None, option("--pod NS/NAME", "Where can this pod go, and why not elsewhere?")] = None,
    node: Annotated[str | None, option("--node NAME", "What keeps this node from being freed?")] = None,
    replicas: Annotated[
        str | None, option("--replicas [KIND/]NS/NAME", "How many more replicas of this workload fit?")
    ] = None,
    rearrange: Annotated[
        bool, option("--rearrange", "With --replicas: also count those that fit after moves.")
    ] = False,
    goal: Annotated[
        GoalName, option("--goal GOAL", "With --pod: the goal under which it may move. Default: fit.")
    ] = GoalName.FIT,
    format: FormatFlag = Format.TABLE,
    all_rows: AllRows = False,
) -> None:
    """Say why a pod goes where it does, or what keeps a node."""
    from kubeplace.solver import api
    from kubeplace.solver.cli.text.explanation import show_explanation
    from kubeplace.solver.plans.explain import NodeExplanation, PodExplanation
    from kubeplace.solver.plans.headroom import Headroom

    if [pod, node, replicas].count(None) != 2:
        raise InputError("explain takes one of --pod NS/NAME, --node NAME and --replicas NS/NAME")
    if rearrange and replicas is None:
        raise InputError("--rearrange goes with --replicas")
    invocation: Invocation = context.obj
    options = read_options(source, limits, goal)
    cluster = invocation.load(source)
    answer: PodExplanation | NodeExplanation | Headroom
    if pod is not None:
        answer = api.explain_pod(cluster, pod, options, started=invocation.started)
    elif node is not None:
        answer = api.explain_node(cluster, node, options)
    else:
        answer = api.headroom(cluster, replicas or "", options, rearrange=rearrange, started=invocation.started)
    if format is Format.JSON:
        terminal.emit_json(answer.model_dump_json(indent=2))
    else:
        show_explanation(answer, all_rows=all_rows)


def simulate(
    context: typer.Context,
    source: Source,
    lose: Annotated[
        list[str] | None, option("--lose NODE-OR-SELECTOR", "Take these nodes down first. Repeatable.")
    ] = None,
    lose_each: Annotated[
        str | None, option("--lose-each LABEL", "Take down each zone, pool or node in turn, by this node label.")
    ] = None,
    check: Annotated[
        bool, option("--check", "Exit with 1 if an outage strands a pod or, with no outage, if any stays Pending.")
    ] = False,
    no_preemption: Annotated[bool, option("--no-preemption", "Never preempt.")] = False,
    sampling: Annotated[bool, option("--sampling", "Score only a share of the nodes, as large clusters do.")] = False,
    output: Annotated[Path | None, option("-o --output PATH", "Write the result here, as JSON.")] = None,
    format: FormatFlag = Format.TABLE,
    all_rows: AllRows = False,
) -> None:
    """Show what kube-scheduler would do, now or in an outage."""
    from kubeplace.model.output import write_atomically
    from kubeplace.solver import api
    from kubeplace.solver.cli.text.simulation import show_simulation
    from kubeplace.solver.plans.outage import Scenario, Scenarios

    if lose and lose_each is not None:
        raise InputError("give --lose or --lose-each, not both")
    invocation: Invocation = context.obj
    check_output(output, source)
    options = read_options(source, Limits())
    cluster = invocation.load(source)
    common: dict[str, Any] = {"preemption": not no_preemption, "sampling": sampling, "started": invocation.started}
    result: Scenario | Scenarios
    if lose_each is None:
        result = api.simulate(cluster, options, lose=lose or (), **common)
    else:
        progress = None if source.quiet else terminal.progress
        result = api.simulate_each(cluster, lose_each, options, progress=progress, **common)
    terminal.end_progress()
    if not result.finished:
        terminal.warn("the time limit ended the simulation early")
    if output is not None:
        write_atomically(output, result.model_dump_json(indent=2) + "\n")
    if format is Format.JSON:
        terminal.emit_json(result.model_dump_json(indent=2))
    else:
        show_simulation(result, all_rows=all_rows)
    raise typer.Exit(1 if check and not result.passed else 0)


def report(
    context: typer.Context,
    source: Source,
    plan_file: Annotated[Path, option("--plan PLAN", "The plan to show.")],
    output: Annotated[Path | None, option("-o --output PAGE.html", "Default: standard output.")] = None,
    prices: Prices = None,
    format: Annotated[PageFormat, option("--format html|markdown", "Default: html.")] = PageFormat.HTML,
) -> None:
    """Turn a plan into one self-contained HTML page."""
    from kubeplace.model.output import write_atomically
    from kubeplace.model.plan import read_plan
    from kubeplace.solver import api
    from kubeplace.solver.cli.report.markdown import render_markdown
    from kubeplace.solver.cli.report.page import render_page
    from kubeplace.solver.cli.text.verification import warn_of
    from kubeplace.solver.plans.compare import compare_plan
    from kubeplace.solver.plans.deadline import Deadline
    from kubeplace.solver.plans.limits import options_for
    from kubeplace.solver.plans.spare import with_added_nodes

    invocation: Invocation = context.obj
    check_output(output, source, plan_file, prices)
    plan = read_plan(plan_file)
    options = options_for(plan, read_options(source, Limits(prices=prices)))
    cluster = invocation.load(source)
    verification = api.verify(cluster, plan, options)
    warn_of(verification)
    if verification.failure:
        terminal.error(f"the plan is not valid on this input: {verification.failure}")
        raise typer.Exit(1)
    if format is PageFormat.MARKDOWN:
        page = render_markdown(plan)
    else:
        cluster = with_added_nodes(cluster, plan)
        deadline = Deadline.of(options, invocation.started, SECONDS_TO_COMPARE).share(0.8)
        page = render_page(cluster, plan, options, compare_plan(cluster, options, plan, deadline))
    if output is None:
        terminal.emit(page)
    else:
        write_atomically(output, page)
        terminal.note(f"wrote {output}")
