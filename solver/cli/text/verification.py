"""The answers of `verify`."""

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Plan
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.report.summary import counted
from kubeplace.solver.cli.text import lists
from kubeplace.solver.plans.verification import Verification


def warn_of(result: Verification, *, all_rows: bool = False) -> None:
    if result.same_input is False:
        terminal.warn("the plan was made from other input than this")
    shown = result.breaches[: lists.limit(all_rows, lists.MOST_GROUPS)]
    for breach in shown:
        terminal.warn(str(breach))
    if hidden := len(result.breaches) - len(shown):
        terminal.warn(f"and {hidden:,} more (verify --all shows them)")


def show_replay(result: Verification, plan: Plan) -> None:
    if result.failure:
        terminal.headline("The plan is not valid")
        terminal.say(str(result.failure))
        return
    placed = len(plan.steps) - plan.moves
    terminal.headline(
        f"The plan is valid: {counted(plan.moves, 'move')} and {counted(placed, 'placement')} "
        f"in {counted(len(plan.waves), 'wave')}"
    )
    if result.breaches:
        terminal.say(f"Kubernetes would accept it, but see the {counted(len(result.breaches), 'warning')}.")


def show_audit(result: Verification, cluster: Cluster, *, all_rows: bool) -> None:
    running = int((cluster.node_of >= 0).sum())
    faults = [counted(sum(each.amount for each in result.broken), "broken rule")] if result.broken else []
    if result.overcommitted:
        faults.append(counted(len({each.subject for each in result.overcommitted}), "overcommitted node"))
    terminal.headline(" and ".join(faults) or "No running pod breaks a hard rule")
    terminal.say(
        f"{counted(len(cluster.nodes), 'node')}, {counted(running, 'running pod')}, "
        f"{len(cluster.pods) - running:,} Pending"
    )
    by_rule: dict[str, list[str]] = {}
    for each in sorted(result.broken + result.overcommitted, key=lambda each: -each.amount):
        by_rule.setdefault(each.rule, []).append(f"{each.subject} {each.message}")
    for rule, lines in by_rule.items():
        terminal.heading(f"{rule}: {len(lines):,}")
        lists.bullets(lines, all_rows)
    if result.broken:
        terminal.say()
        terminal.say("To mend them: kubeplace rebalance --goal repair")
