"""The lists that several results share."""

from collections.abc import Sequence

from kubeplace.model.errors import examples
from kubeplace.model.plan import PendingPod, Step
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.report.summary import counted

MOST_ROWS = 20
MOST_GROUPS = 8


def limit(all_rows: bool, most: int = MOST_ROWS) -> int | None:
    return None if all_rows else most


def names(title: str, items: Sequence[str], all_rows: bool) -> None:
    if items:
        terminal.heading(title)
        terminal.say(examples(items, len(items) if all_rows else MOST_ROWS), indent=2)


def bullets(items: Sequence[str], all_rows: bool = True) -> None:
    shown = items[: limit(all_rows, MOST_GROUPS)]
    for item in shown:
        terminal.say(f"- {item}", indent=2)
    terminal.more(len(items) - len(shown))


def steps(items: Sequence[Step], all_rows: bool) -> None:
    if any(step.source for step in items):
        rows = ((step.pod, step.source or "Pending", step.target) for step in items)
        terminal.table(("POD", "FROM", "TO"), rows, limit=limit(all_rows))
    else:
        terminal.table(("POD", "NODE"), ((step.pod, step.target) for step in items), limit=limit(all_rows))


def pending(title: str, pods: Sequence[PendingPod], all_rows: bool) -> None:
    if not pods:
        return
    groups: dict[str, list[str]] = {}
    for each in pods:
        groups.setdefault(each.reason, []).append(each.pod)
    terminal.heading(f"{title}: {counted(len(pods), 'pod')}")
    grouped(groups, all_rows)


def grouped(groups: dict[str, list[str]], all_rows: bool) -> None:
    """Each group of names above the reason that they share, the largest first."""
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    shown = ranked[: limit(all_rows, MOST_GROUPS)]
    for reason, members in shown:
        terminal.say(examples(members, len(members) if all_rows else 3), indent=2)
        terminal.say(reason, indent=6)
    terminal.more(sum(len(members) for _, members in ranked[len(shown) :]))
