"""A plan."""

from kubeplace.model.plan import Plan
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.report import summary
from kubeplace.solver.cli.text import lists


def show_plan(plan: Plan, *, all_rows: bool) -> None:
    terminal.headline(f"{summary.headline(plan)} ({summary.status(plan)})")
    if plan.empty_reason:
        terminal.say(f"Why: {plan.empty_reason}.")
    terminal.say()
    tiers = zip(summary.tiers(plan), plan.objectives, strict=True)
    rows = [tuple(tier) for tier, objective in tiers if objective.name != "reluctance" or objective.after]
    if plan.highest_load:
        loads = summary.percent(plan.highest_load_before), summary.percent(plan.highest_load)
        rows.append(("Highest node load", *loads, ""))
    terminal.table(("", "BEFORE", "AFTER", "BOUND"), rows)

    for title, names in summary.cautions(plan):
        if names:
            lists.names(title, names, all_rows)
        else:
            terminal.heading(title)
    lists.names(f"Nodes freed: {len(plan.freed_nodes):,}", plan.freed_nodes, all_rows)
    _show_curve(plan)
    if plan.waves:
        terminal.heading("Steps")
        lists.steps(plan.waves, all_rows)
    lists.pending("Left Pending", plan.pending, all_rows)
    if plan.blockers:
        terminal.heading("What keeps nodes")
        lists.bullets([each.sentence + _lifted_by(each.allow) for each in plan.blockers], all_rows)
    if plan.unmovable:
        terminal.heading("Pods that may not move")
        groups = [(group.count, group.reason + _lifted_by(group.allow)) for group in plan.unmovable]
        terminal.table(("PODS", "EACH"), groups, limit=lists.limit(all_rows, lists.MOST_GROUPS))


def _lifted_by(kind: str | None) -> str:
    return f" (--allow {kind})" if kind else ""


def _show_curve(plan: Plan) -> None:
    if plan.savings_curve:
        terminal.heading("Savings against moves")
        rows = [(point.moves, point.savings.nodes, summary.worth(point.savings)) for point in plan.savings_curve]
        terminal.table(("MOVES", "NODES", "SAVES"), rows)
