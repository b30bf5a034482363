"""The lists that several results share."""

import re
from collections.abc import Sequence

from kubeplace.model.errors import examples
from kubeplace.model.plan import PendingPod, Step
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.report.summary import counted

MOST_ROWS = 20
MOST_GROUPS = 8
POST_FILTER_PART = re.compile(r"(?<=\.) (no new claims to deallocate|preemption:).*")
"""The tail of kube-scheduler's message, which is long and says only that preemption did not help."""


def limit(all_rows: bool, most: int = MOST_ROWS) -> int | None:
    return None if all_rows else most


def names(title: str, items: Sequence[str], all_rows: bool) -> None:
    if not items:
        return
    terminal.heading(title)
    if any(" " in item for item in items):
        terminal.table([""], ([item] for item in items), limit=limit(all_rows, MOST_GROUPS))
    else:
        terminal.say(examples(items, len(items) if all_rows else MOST_ROWS), indent=2)


def bullets(items: Sequence[str], all_rows: bool = True) -> None:
    shown = items[: limit(all_rows, MOST_GROUPS)]
    for item in shown:
        terminal.say(f"- {item}", indent=2)
    terminal.more(len(items) - len(shown))


def steps(waves: Sequence[Sequence[Step]], all_rows: bool) -> None:
    """Columns that say nothing are left out. Where names are long, each route goes below its pod."""
    numbered = [(str(number), step) for number, wave in enumerate(waves, 1) for step in wave]
    shown = numbered if all_rows or len(numbered) <= MOST_ROWS else numbered[: MOST_ROWS // 2]
    moves = any(step.source for _, step in numbered)
    columns = {
        "WAVE": [number for number, _ in shown if len(waves) > 1],
        "POD": [step.pod for _, step in shown],
        "FROM": [step.source or "Pending" for _, step in shown if moves],
        "TO" if moves else "NODE": [step.target or "" for _, step in shown],
    }
    reasons = [step.reason for _, step in shown if moves]
    if not terminal.fits(list(zip(*filter(None, columns.values()), strict=True))):
        columns = {"WAVE": columns["WAVE"], "POD": columns["POD"]}
        routes = (f"{step.source or 'Pending'} -> {step.target}" for _, step in shown)
        columns["ROUTE"] = [
            f"{route} ({step.reason})" if step.source and step.reason else route
            for route, (_, step) in zip(routes, shown, strict=True)
        ]
    elif any(reasons):
        columns["REASON"] = reasons
    columns = {header: cells for header, cells in columns.items() if cells}
    terminal.table(list(columns), zip(*columns.values(), strict=True))
    terminal.more(len(numbered) - len(shown))


def pending(title: str, pods: Sequence[PendingPod], all_rows: bool) -> None:
    if not pods:
        return
    groups: dict[str, list[str]] = {}
    for each in pods:
        groups.setdefault(each.reason if all_rows else POST_FILTER_PART.sub("", each.reason), []).append(each.pod)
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
