"""The `kubeplace` command."""

import atexit
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from kubeplace.model.collector import collector_slowed
from kubeplace.model.errors import InputError
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.checking_commands import explain, report, simulate, verify
from kubeplace.solver.cli.example_command import example
from kubeplace.solver.cli.flags import with_groups
from kubeplace.solver.cli.invocation import Invocation
from kubeplace.solver.cli.live_commands import apply, snapshot
from kubeplace.solver.cli.planning_commands import compare, rebalance, solve

# Plain help and errors: rich would double the time that --help takes, and reads markup in what it prints.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (solve, rebalance, compare, verify, explain, simulate, report):
    app.command()(with_groups(command))
for plain_command in (snapshot, apply, example):
    app.command()(plain_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        terminal.say(f"kubeplace {version('kubeplace')}")
        raise typer.Exit


@app.callback()
def kubeplace(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Checked placement and rebalancing plans for Kubernetes clusters.

    \b
    Try:  kubeplace example gpus | kubeplace compare -
    Exit status: 0 an answer; 1 a check failed, or it cannot be done; 2 bad input.
    """


def run(arguments: Sequence[str], invocation: Invocation, name: str = "kubeplace") -> int:
    """Runs one command line, and returns its exit status."""
    try:
        app(arguments, prog_name=name, obj=invocation)
    except InputError as error:
        terminal.error(str(error))
        return 2
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def main() -> None:
    # So far the process has only computed, so its processor time is its age.
    invocation = Invocation(started=time.monotonic() - time.process_time())
    status = 1

    def leave() -> None:
        terminal.flush()
        os._exit(status)

    # Registered first, it runs after every other clean-up, and skips only the freeing of millions of objects.
    atexit.register(leave)
    as_plugin = Path(sys.argv[0]).stem == "kubectl-place"
    with collector_slowed():
        status = run(sys.argv[1:], invocation, "kubectl place" if as_plugin else "kubeplace")
    sys.exit(status)
