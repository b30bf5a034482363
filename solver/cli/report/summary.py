"""A plan in words, for every form that shows one."""

from collections import defaultdict
from typing import NamedTuple

from kubeplace.model.plan import Goal, Load, Plan, Savings

TIER_LABELS = {
    "pending": "Pending pods",
    "broken": "Broken rules",
    "moves": "Moves",
    "reluctance": "Reluctance to move",
    "score": "Score",
}


class Tier(NamedTuple):
    label: str
    before: str
    after: str
    bound: str


class Caution(NamedTuple):
    """The title is our text; the names come from the input."""

    title: str
    names: list[str]


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}".rstrip("0").rstrip(".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def worth(savings: Savings) -> str:
    return f"{number(savings.cores)} cores" if savings.monthly is None else f"{savings.monthly:,.0f} a month"


def headline(plan: Plan) -> str:
    """What the plan gains, and for how many moves. It holds no text from the input."""
    gains = []
    if plan.added_nodes:
        gains.append(f"add {counted(len(plan.added_nodes), 'node')}")
    if placed := len(plan.steps) - plan.moves:
        gains.append(f"place {placed:,} of {counted(placed + len(plan.pending), 'Pending pod')}")
    if mended := _fall(plan, "broken"):
        gains.append(f"repair {counted(mended, 'broken rule')}")
    if plan.freed_nodes:
        gains.append(f"free {counted(len(plan.freed_nodes), 'node')}")
        if plan.savings and (plan.savings.cores if plan.savings.monthly is None else plan.savings.monthly) > 0:
            gains.append(f"save {worth(plan.savings)}")
    score = plan.objective("score")
    # A drain or a repair may cost score.
    if plan.moves and plan.goal is Goal.BALANCE and (score is None or (score.after or 0) > (score.before or 0)):
        gains.append("even out the load")
    effort = f"{counted(plan.moves, 'move')} in {counted(len(plan.waves), 'wave')}" if plan.moves else "no moves"
    if not gains:
        return effort if plan.moves else "Nothing to change"
    listed = " and ".join(filter(None, [", ".join(gains[:-1]), gains[-1]]))
    return f"{listed[0].upper()}{listed[1:]}, with {effort}"


def _fall(plan: Plan, name: str) -> int:
    objective = plan.objective(name)
    if objective is None or objective.before is None or objective.after is None:
        return 0
    return max(0, round(objective.before - objective.after))


def status(plan: Plan) -> str:
    return "proved optimal" if plan.status == "optimal" else "not proved optimal"


def tier_labels(plan: Plan) -> dict[str, str]:
    """Without a price list a node costs its size, and under other goals only the nodes to add cost anything."""
    fate = "kept" if plan.goal is Goal.CONSOLIDATE else "added"
    if plan.savings and plan.savings.hourly is not None:
        return TIER_LABELS | {"cost": f"Hourly cost of nodes {fate}", "chargedCost": "Cost with move charges"}
    return TIER_LABELS | {"cost": f"Size {fate}, in mean nodes", "chargedCost": "Size with move charges"}


def tiers(plan: Plan) -> list[Tier]:
    labels = tier_labels(plan)
    return [
        Tier(labels.get(each.name, each.name), number(each.before), number(each.after), number(each.bound))
        for each in plan.objectives
    ]


def percent(load: Load | None) -> str:
    return "-" if load is None else f"{load.percent:.0f}%"


def cautions(plan: Plan) -> list[Caution]:
    """What to know before carrying the plan out."""
    listed = [
        ("Nodes to add first", [f"{node.name} ({node.instance_type or 'no type'})" for node in plan.added_nodes]),
        ("Workloads that briefly have no Ready replica", plan.outages),
        (
            "Workloads that end confined to one node or zone",
            [f"{each.workload} ({each.scope} {each.name})" for each in plan.confined],
        ),
    ]
    found = [Caution(f"{title}: {len(names):,}", names) for title, names in listed if names]
    if plan.needs_steering:
        found.append(Caution("Pods must land exactly as planned, so apply needs --steer", []))
    return found


def pending_by_reason(plan: Plan) -> list[tuple[str, list[str]]]:
    """The pods left Pending, the commonest reason first."""
    groups = defaultdict(list)
    for each in plan.pending:
        groups[each.reason].append(each.pod)
    return sorted(groups.items(), key=lambda group: -len(group[1]))
