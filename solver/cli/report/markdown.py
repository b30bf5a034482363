"""A plan as a pull-request comment.

Text from the input goes in code spans: nothing else keeps GitHub from turning it into links, mentions or markup.
"""

import re
from collections.abc import Iterable, Sequence

from kubeplace.model.plan import Plan
from kubeplace.solver.cli.report import summary
from kubeplace.solver.cli.report.summary import counted, number
from kubeplace.solver.cli.terminal import printable

# GitHub takes 65,536 characters. The steps and up to eight other lists stay below that.
ROOM_FOR_STEPS = 30_000
ROOM_FOR_A_LIST = 3_500


def render_markdown(plan: Plan) -> str:
    facts = [f"Goal: {plan.goal or 'none'}, {summary.status(plan)}."]
    if plan.highest_load:
        before, after = summary.percent(plan.highest_load_before), summary.percent(plan.highest_load)
        facts.append(f"Highest node load: {before} before, {after} after.")
    if plan.fingerprint:
        facts.append(f"Input: {_code(plan.fingerprint)}.")
    blocks = [f"### {summary.headline(plan)}", " ".join(facts), _code(plan.empty_reason)]

    ours = summary.tier_labels(plan).values()
    tiers = [(label if label in ours else _code(label), *rest) for label, *rest in summary.tiers(plan)]
    blocks.append(_table(("Tier", "Before", "After", "Bound"), tiers))
    for title, names in summary.cautions(plan):
        blocks.append(_folded(f"<b>{title}</b>", _bullets(names)) if names else f"**{title}**")

    steps = [
        (str(index), _code(step.pod), _code(step.source) or "Pending", _code(step.target), _code(step.reason))
        for index, wave in enumerate(plan.waves, 1)
        for step in wave
    ]
    pending = [(number(len(pods)), _code(pods[0]), _code(reason)) for reason, pods in summary.pending_by_reason(plan)]
    unmovable = [
        (number(group.count), _code(group.reason), _code(group.allow and f"--allow {group.allow}"))
        for group in plan.unmovable
    ]
    curve = [(number(point.moves), summary.worth(point.savings)) for point in plan.savings_curve or ()]
    blocks += [
        _folded(counted(len(steps), "step"), _table(("Wave", "Pod", "From", "To", "Reason"), steps, ROOM_FOR_STEPS)),
        _folded(f"{counted(len(plan.freed_nodes), 'node')} freed", _bullets(plan.freed_nodes)),
        _folded(f"{counted(len(plan.pending), 'pod')} left Pending", _table(("Pods", "Example", "Reason"), pending)),
        _folded("What keeps nodes", _bullets(blocker.sentence for blocker in plan.blockers)),
        _folded("Pods that may not move", _table(("Pods", "Reason", "Lifted by"), unmovable)),
        _folded("Savings against moves", _table(("Moves", "Savings"), curve)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _code(text: str | None) -> str:
    if not text:
        return ""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, margin = "`" * (longest + 1), " " if longest else ""
    return fence + margin + printable(text) + margin + fence


def _folded(title: str, body: str) -> str:
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _bullets(texts: Iterable[str]) -> str:
    return _within([f"- {_code(text)}" for text in texts], ROOM_FOR_A_LIST)


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]], room: int = ROOM_FOR_A_LIST) -> str:
    if not rows:
        return ""
    # A bar ends a cell even inside a code span.
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (headers, ["---"] * len(headers), *rows)]
    return _within([f"| {line} |" for line in lines], room)


def _within(lines: list[str], room: int) -> str:
    for index, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return "\n".join([*lines[:index], "", f"The plan file lists {len(lines) - index:,} more."])
    return "\n".join(lines)
