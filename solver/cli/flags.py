"""The command line's options, in groups that several commands share. Nothing heavy is imported: --help reads this."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class PlanFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"


class PageFormat(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"


# The goals again, because the plan's own come with all its models, which --help must not wait for.
class GoalName(StrEnum):
    SOLVE = "solve"
    FIT = "fit"
    REPAIR = "repair"
    BALANCE = "balance"
    CONSOLIDATE = "consolidate"


class RebalanceGoal(StrEnum):
    FIT = "fit"
    REPAIR = "repair"
    BALANCE = "balance"
    CONSOLIDATE = "consolidate"


def _not_negative(value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise typer.BadParameter("must be a number, 0 or more")
    return value


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above 0")
    return value


def _percentage(value: float | None) -> float | None:
    if value is not None and not 0 < value <= 100:
        raise typer.BadParameter("must be above 0 and at most 100")
    return value


def option(declaration: str, help: str, check: Callable[[Any], Any] | None = None) -> Any:
    """An option declared as `--help` shows it: `-n --namespace NAME`."""
    names = [word for word in declaration.split() if word.startswith("-")]
    metavar = next((word for word in declaration.split() if not word.startswith("-")), None)
    return typer.Option(*names, metavar=metavar, help=help, callback=check, show_default=False)


SchedulerConfigFile = Annotated[
    Path | None, option("--scheduler-config FILE", "The cluster's KubeSchedulerConfiguration, if it has its own.")
]
KubernetesVersion = Annotated[
    str | None, option("--kubernetes-version VERSION", "Follow this version's rules, whatever the nodes run.")
]
FormatFlag = Annotated[Format, option("--format table|json", "How to print the result. Default: table.")]
PlanFormatFlag = Annotated[PlanFormat, option("--format table|json|markdown", "How to print the plan. Default: table.")]
PlanOutput = Annotated[Path | None, option("-o --output PATH", "Write the plan here, as JSON.")]
Prices = Annotated[Path | None, option("--prices FILE", "A CSV of instance type and hourly price.")]
AllRows = Annotated[bool, option("--all", "Print every row of long tables.")]


@dataclass(frozen=True)
class Source:
    """The cluster, its scheduler, and the effort to spend."""

    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="JSON, YAML, .gz of either, folders, or - for standard input."),
    ]
    scheduler_config: SchedulerConfigFile = None
    kubernetes_version: KubernetesVersion = None
    time_limit: Annotated[
        float | None,
        option("--time-limit SECONDS", "For the whole command. The default suits the cluster's size.", positive),
    ] = None
    work_limit: Annotated[
        float | None,
        option("--work-limit UNITS", "Limit work instead of time: the same seed then gives the same plan.", positive),
    ] = None
    seed: Annotated[int, option("--seed N", "Seeds ties and the search. Default: 0.", _not_negative)] = 0
    quiet: Annotated[bool, option("-q --quiet", "Show no progress.")] = False


@dataclass(frozen=True)
class Limits:
    """What a plan may do. The names are those of `Options`."""

    max_moves: Annotated[int | None, option("--max-moves N", "Evict at most this many pods.", _not_negative)] = None
    move_cost: Annotated[
        float | None,
        option(
            "--move-cost X",
            "The charge for a move. balance: score points (default 10). "
            "consolidate: percent of the mean node price (default 1).",
            _not_negative,
        ),
    ] = None
    max_wave_evictions: Annotated[
        int | None,
        option("--max-wave-evictions N", "Per wave. Default: a tenth of the running pods, at least 10.", positive),
    ] = None
    max_load: Annotated[
        float | None,
        option("--max-load PERCENT", "Fill nodes that receive pods only this far. Default: 100.", _percentage),
    ] = None
    namespaces: Annotated[
        list[str] | None, option("-n --namespace NAME,...", "Move only pods of these namespaces.")
    ] = None
    excluded_namespaces: Annotated[
        list[str] | None, option("--exclude-namespace NAME,...", "Move no pods of these namespaces.")
    ] = None
    selector: Annotated[str | None, option("-l --selector SELECTOR", "Move only pods with these labels.")] = None
    allow: Annotated[
        list[str] | None,
        option(
            "--allow KIND,...",
            "Also move: unready, jobs, custom-controllers, local-data, critical, single-replica.",
        ),
    ] = None
    drain: Annotated[
        list[str] | None, option("--drain NODE-OR-SELECTOR", "These nodes must end empty. Repeatable.")
    ] = None
    keep: Annotated[
        list[str] | None, option("--keep SELECTOR=N", "Keep at least N of the nodes that match. Repeatable.")
    ] = None
    prices: Prices = None


Spare = Annotated[
    list[str] | None,
    option(
        "--spare NODE-OR-TYPE=N",
        "Offer up to N more nodes like this node, instance type or Node manifest file. Repeatable.",
    ),
]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter of a command as its fields, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [each for name in own for each in (members[name].values() if name in groups else [own[name]])]

    @functools.wraps(command)
    def grouped(**values: Any) -> None:
        built = {name: group(**{field: values.pop(field) for field in members[name]}) for name, group in groups.items()}
        command(**built, **values)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    vars(grouped)["__signature__"] = signature
    grouped.__annotations__ = {each.name: each.annotation for each in flat}
    return grouped
