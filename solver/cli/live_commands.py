"""The commands that talk to a cluster. They alone need the `live` extra, which is imported only when one runs."""

import importlib.util
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubeplace.model.errors import InputError
from kubeplace.solver.cli.flags import KubernetesVersion, SchedulerConfigFile, option, positive
from kubeplace.solver.cli.terminal import emit, error, note, say, warn
from kubeplace.solver.live.errors import Stopped

if TYPE_CHECKING:
    from kubeplace.solver.live.client import Client

Kubeconfig = Annotated[Path | None, option("--kubeconfig FILE", "Default: $KUBECONFIG, else ~/.kube/config.")]
Context = Annotated[str | None, option("--context NAME", "The kubeconfig context. Default: the current one.")]


def snapshot(
    output: Annotated[
        Path | None, option("-o --output PATH", "Write it here; .gz compresses. Default: print it.")
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Read a live cluster into a file that holds only what placement needs."""
    with _connected(kubeconfig, context) as client:
        import gzip

        from kubeplace.model.output import check_writable, write_atomically
        from kubeplace.solver.live.snapshot import take_snapshot

        if output:
            check_writable(output, client.kubeconfig_files)
        taken = take_snapshot(client)
    for kind, cause in taken.unread_kinds.items():
        warn(f"could not list {kind}: {cause}. The snapshot records that.")
    if output is None:
        emit(taken.to_json())
    else:
        data = taken.to_json().encode()
        write_atomically(output, gzip.compress(data, compresslevel=6) if output.suffix == ".gz" else data)
    nodes, pods = (sum(item["kind"] == kind for item in taken.objects) for kind in ("Node", "Pod"))
    note(f"read {nodes:,} nodes and {pods:,} pods from {client.context} ({client.server})")


def apply(
    plan_file: Annotated[Path | None, typer.Argument(metavar="PLAN", help="A plan from `rebalance -o`.")] = None,
    steer: Annotated[
        bool, option("--steer", "Land each pod on its planned node. Default: the scheduler chooses.")
    ] = False,
    yes: Annotated[bool, option("-y --yes", "Do not ask for confirmation.")] = False,
    dry_run: Annotated[bool, option("--dry-run", "Check the plan and show what it would do; change nothing.")] = False,
    cleanup: Annotated[bool, option("--cleanup", "Remove all of kubeplace's taints, gates and policies.")] = False,
    timeout: Annotated[
        float,
        option("--timeout SECONDS", "For a budget to allow, or a pod to stop or be Ready. Default: 600.", positive),
    ] = 600.0,
    scheduler_config: SchedulerConfigFile = None,
    kubernetes_version: KubernetesVersion = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Carry a plan out on a live cluster, by evictions only."""
    if cleanup and dry_run:
        raise InputError("--cleanup has no --dry-run")
    if plan_file is None and not cleanup:
        raise InputError("give the PLAN to apply, or --cleanup")
    with _connected(kubeconfig, context) as client:
        if cleanup or plan_file is None:
            _clean_up(client, plan_file)
            return
        from kubeplace.model.plan import read_plan
        from kubeplace.solver.cli import live_output
        from kubeplace.solver.cli.invocation import scheduler_from
        from kubeplace.solver.live.preflight import preflight
        from kubeplace.solver.live.run import Run
        from kubeplace.solver.options import Options

        plan = read_plan(plan_file)
        options = Options(scheduler=scheduler_from(scheduler_config, kubernetes_version))
        start = preflight(client, plan, options, steer, note)
        live_output.show_intent(client, plan, start)
        if dry_run:
            say("Dry run: nothing was changed.")
            return
        if not (yes or _confirmed()):
            raise Stopped("not confirmed, so nothing was changed. Answer yes, or give --yes")
        run = Run(client, plan, options, start, timeout, note)
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda *_: run.interrupt())
        run.carry_out()
    if not live_output.show_result(run.result, steer):
        raise typer.Exit(1)


def _clean_up(client: "Client", plan_file: Path | None) -> None:
    from kubeplace.model.plan import read_plan
    from kubeplace.solver.cli.report.summary import counted
    from kubeplace.solver.live.cleanup import clean_up

    undone = clean_up(client, read_plan(plan_file) if plan_file else None, note)
    policy = ", and deleted the admission policy" if undone.policy else ""
    nodes, pods = counted(undone.nodes, "node"), counted(undone.pods, "pod")
    say(f"Untainted {nodes} and released {pods} in {client.context}{policy}.")


def _confirmed() -> bool:
    note("Go ahead? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def _connected(kubeconfig: Path | None, context: str | None) -> Iterator["Client"]:
    if importlib.util.find_spec("kubernetes") is None:
        raise InputError(
            "this command needs the Kubernetes client: install kubeplace with its extra, `kubeplace[live]`"
        )
    from kubeplace.solver.live.client import Client

    try:
        yield Client(kubeconfig, context)
    except Stopped as stopped:
        error(str(stopped))
        raise typer.Exit(1) from None
