"""The answers of `explain`."""

from kubeplace.model.errors import examples
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.report.summary import counted
from kubeplace.solver.cli.text import lists
from kubeplace.solver.plans.explain import NodeExplanation, NodeVerdict, PodExplanation
from kubeplace.solver.plans.headroom import Headroom
from kubeplace.solver.plans.why_not import Rearrangement

BEST_NODES = 5
SHORT_NAMES = {
    "TaintToleration": "TAINTS",
    "NodeAffinity": "AFFINITY",
    "NodeResourcesFit": "FIT",
    "PodTopologySpread": "SPREAD",
    "InterPodAffinity": "PODS",
    "NodeResourcesBalancedAllocation": "BALANCE",
    "ImageLocality": "IMAGE",
}


def show_explanation(answer: PodExplanation | NodeExplanation | Headroom, *, all_rows: bool) -> None:
    if isinstance(answer, PodExplanation):
        _show_pod(answer, all_rows)
    elif isinstance(answer, NodeExplanation):
        _show_node(answer, all_rows)
    else:
        _show_headroom(answer)


def _show_pod(answer: PodExplanation, all_rows: bool) -> None:
    feasible = sorted((node for node in answer.nodes if node.feasible), key=lambda node: -node.total)
    state = f"runs on {answer.node}" if answer.node else "is Pending"
    terminal.headline(f"{answer.pod} {state}, and fits on {len(feasible):,} of {counted(len(answer.nodes), 'node')}")
    own = next((node for node in answer.nodes if node.name == answer.node), None)
    if answer.message:
        terminal.say(answer.message)
    elif own is None:
        ties = [node.name for node in feasible if node.total == feasible[0].total]
        terminal.say(f"The scheduler would choose {'one of ' if len(ties) > 1 else ''}{examples(ties)}.")
    elif not own.feasible:
        terminal.say(f"The scheduler would not put it back there: {', '.join(own.reasons)}.")
    elif regret := feasible[0].total - own.total:
        terminal.say(f"Its node scores {counted(regret, 'point')} less than the best, {feasible[0].name}.")
    else:
        terminal.say("No node scores higher than its own.")
    if answer.stays_because:
        lifted = f" --allow {answer.allow} lifts that." if answer.allow else ""
        terminal.say(f"No plan moves it: it {answer.stays_because}.{lifted}")
    if answer.preemption:
        terminal.say(f"The scheduler would preempt {examples(answer.preemption.victims)} on {answer.preemption.node}.")
    if answer.rearrangement:
        _show_rearrangement(answer.rearrangement, all_rows)
    _show_scores(feasible, own, all_rows)
    _show_refusals([node for node in answer.nodes if not node.feasible], all_rows)


def _show_rearrangement(answer: Rearrangement, all_rows: bool) -> None:
    if answer.helps == "yes":
        moves = sum(step.source is not None for wave in answer.waves for step in wave)
        terminal.heading(f"A rearrangement helps. One way, with {counted(moves, 'move')}:")
        lists.steps(answer.waves, all_rows)
    elif answer.helps == "unknown":
        terminal.heading("Whether a rearrangement helps is unknown")
        terminal.say("None was found, and none ruled out. A longer --time-limit may settle it.", indent=2)
    else:
        terminal.heading("No rearrangement helps" + (". Together these forbid it:" if len(answer.because) > 1 else ":"))
        lists.bullets(answer.because)
    if answer.held_by:
        terminal.heading("Pods that may not move from the nodes that it could use")
        lists.bullets(answer.held_by)


def _show_scores(feasible: list[NodeVerdict], own: NodeVerdict | None, all_rows: bool) -> None:
    if not feasible:
        return
    shown = feasible[: lists.limit(all_rows, BEST_NODES)]
    if own and own.feasible and own not in shown:
        shown.append(own)
    plugins = list(feasible[0].scores)
    terminal.heading("Weighted scores" + (" (* its own node)" if own and own.feasible else ""))
    terminal.table(
        ("NODE", "TOTAL", *(SHORT_NAMES.get(plugin, plugin) for plugin in plugins)),
        ((node.name + (" *" if node is own else ""), node.total, *node.scores.values()) for node in shown),
    )
    terminal.more(len(feasible) - len(shown))


def _show_refusals(refused: list[NodeVerdict], all_rows: bool) -> None:
    groups: dict[str, list[str]] = {}
    for node in refused:
        groups.setdefault(f"{node.plugin}: {', '.join(node.reasons)}", []).append(node.name)
    if groups:
        terminal.heading(f"Refused by {counted(len(refused), 'node')}")
        lists.grouped(groups, all_rows)


def _show_node(answer: NodeExplanation, all_rows: bool) -> None:
    if answer.obstacles:
        terminal.headline(f"{answer.node} cannot be freed")
        lines = [
            " ".join(filter(None, (each.pod, each.reason, each.allow and f"(--allow {each.allow})")))
            for each in answer.obstacles
        ]
        lists.bullets(lines, all_rows)
    elif answer.no_room:
        terminal.headline(f"{answer.node} is kept because the other nodes, as they are, cannot take its pods")
        terminal.say(f"{answer.no_room.pod}: {answer.no_room.reason}.")
        terminal.say(f"Moving other pods may help: try rebalance --goal fit --drain {answer.node}")
    elif answer.moves:
        terminal.headline(f"Nothing keeps {answer.node}: there is room elsewhere for its {counted(answer.pods, 'pod')}")
        lists.steps([answer.moves], all_rows)
        terminal.say(f"For a checked plan: rebalance --goal fit --drain {answer.node}")
    else:
        terminal.headline(f"Nothing keeps {answer.node}: it runs no pods but DaemonSet and mirror pods")


def _show_headroom(answer: Headroom) -> None:
    bound = "" if answer.limit else "at least "
    terminal.headline(
        f"{answer.workload} has {counted(answer.replicas, 'replica')}, and room for {bound}{answer.more:,} more"
    )
    if answer.limit:
        terminal.say(f"For the next one: {answer.limit}")
    if answer.more_with_moves is not None and answer.more_with_moves > answer.more:
        terminal.say(f"After {counted(answer.moves or 0, 'move')}, {answer.more_with_moves:,} more would fit.")
    elif answer.more_with_moves is not None:
        terminal.say("No rearrangement was found that makes room for more.")
