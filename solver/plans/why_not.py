"""Could any rearrangement of the running pods give a Pending pod a node? A yes has a plan, and a no has a proof."""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import examples
from kubeplace.model.plan import Goal, Plan, PlanPart, Step
from kubeplace.solver.greedy.creation_order import predecessors
from kubeplace.solver.greedy.framework import ALL_NODES, Check
from kubeplace.solver.greedy.plugins.inter_pod_affinity import AFFINITY, incoming_term
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.plans.mover import Mover
from kubeplace.solver.plans.replay import replay
from kubeplace.solver.plans.waves import order
from kubeplace.solver.problem.arrays import Mask
from kubeplace.solver.problem.movable import Movability, movability

MAX_CELLS = 15_000
"""Classes times nodes, beyond which the whole model takes longer to build than a question may."""
MOST_HOLDERS = 5


class Rearrangement(PlanPart):
    helps: Literal["yes", "no", "unknown"]
    because: list[str] = Field(default_factory=list)
    """For a no: rules and resources that together forbid it."""
    held_by: list[str] = Field(default_factory=list)
    """For a no: pods that may not move from the nodes that it could otherwise use."""
    waves: list[list[Step]] = Field(default_factory=list)
    """For a yes: a valid way to do it."""


def why_not(cluster: Cluster, options: Options, pod: int, deadline: Deadline) -> Rearrangement:
    """The quick ways to each answer go before the solver's."""
    mover = Mover(cluster, replace(options, goal=Goal.FIT, drain=()))
    options, rules = mover.options, mover.movability
    return (
        _ruled_out_on_every_node(cluster, options, rules, pod)
        or _found_greedily(mover, pod, deadline)
        or _ruled_out_by_model(cluster, options, rules, pod, deadline.share(0.4))
        or _found_by_search(cluster, options, pod, deadline)
        or Rearrangement(helps="unknown")
    )


def ruled_out(cluster: Cluster, options: Options, pod: int, deadline: Deadline) -> Rearrangement | None:
    """A no, if one can be proved in time."""
    options = replace(options, goal=Goal.FIT, drain=())
    rules = movability(cluster, options)
    return _ruled_out_on_every_node(cluster, options, rules, pod) or _ruled_out_by_model(
        cluster, options, rules, pod, deadline
    )


def _ruled_out_on_every_node(cluster: Cluster, options: Options, rules: Movability, pod: int) -> Rearrangement | None:
    """The proof that needs no search: each node refuses the pod even with every movable pod gone."""
    if pod in rules.held:
        return Rearrangement(helps="no", because=[rules.held[pod]])
    scheduler = Scheduler(cluster, options.scheduler, node_of=np.where(rules.movable, -1, cluster.node_of))
    prepared = scheduler.prepared(pod)
    if prepared.rejection or not cluster.nodes:
        return Rearrangement(helps="no", because=[scheduler.evaluate(pod).message])
    # Spread and affinity can be met by bringing other pods near. Every other check only suffers from them.
    refusals = [
        (check, ~np.broadcast_to(check.passes(ALL_NODES), len(cluster.nodes)))
        for plugin, check in prepared.checks
        if check.fixed or (plugin.name != "PodTopologySpread" and check.reason != AFFINITY)
    ]
    if not _cover(refusals):
        return None
    for index in reversed(range(len(refusals))):
        if _cover(fewer := refusals[:index] + refusals[index + 1 :]):
            refusals = fewer

    too_small = np.asarray((cluster.allocatable < cluster.requests(cluster.pods[pod]).fit).any(axis=1))
    counts: Counter[str] = Counter()
    untold = np.ones(len(cluster.nodes), bool)
    for check, refused in refusals:
        counts.update(_words(check, node, too_small[node]) for node in np.flatnonzero(refused & untold).tolist())
        untold &= ~refused
    because = [f"{count:,} of {len(untold):,} nodes: {words}" for words, count in counts.items()]
    return Rearrangement(
        helps="no", because=because, held_by=_holders(cluster, rules, scheduler.fixed_mask(pod) & ~too_small)
    )


def _cover(refusals: list[tuple[Check, Mask]]) -> bool:
    return bool(refusals and np.any([refused for _, refused in refusals], axis=0).all())


def _words(check: Check, node: int, too_small: bool) -> str:
    reason = check.reason_on(node).removeprefix("node(s) ")
    if check.fixed:
        return reason
    if too_small and reason.startswith("Insufficient"):
        return f"{reason}; the pod is larger than the whole node"
    return f"{reason}, even with every movable pod gone"


def _ruled_out_by_model(
    cluster: Cluster, options: Options, rules: Movability, pod: int, deadline: Deadline
) -> Rearrangement | None:
    cells = len(np.unique(cluster.shape_of[rules.movable | rules.queued])) * len(cluster.nodes)
    if cells > MAX_CELLS or deadline.passed():
        return None
    # Most questions are answered without the solver, which is slow to import.
    from kubeplace.solver.cpsat.conflict import find_conflict
    from kubeplace.solver.problem.translate import translate

    problem = translate(cluster, options, rules)
    conflict = find_conflict(problem, pod, lambda: deadline.left) if problem.exact else None
    if conflict is None:
        return None
    eligible = problem.eligible(int(problem.class_of[pod]))
    because = [f"the {label.removeprefix('the ')}" for label in conflict.rules]
    because += [f"the nodes' {name}, however the running pods are packed" for name in conflict.resources]
    if conflict.max_moves:
        because.append(f"--max-moves {options.max_moves}")
    if not eligible.all():
        because.append(f"its selectors, tolerations and volumes allow {eligible.sum():,} of {len(eligible):,} nodes")
    return Rearrangement(helps="no", because=because, held_by=_holders(cluster, rules, eligible))


def _holders(cluster: Cluster, rules: Movability, nodes: Mask) -> list[str]:
    groups: dict[str, list[str]] = {}
    for pod in np.flatnonzero(np.append(nodes, False)[cluster.node_of] & ~rules.daemon).tolist():
        if reason := rules.reason[pod]:
            groups.setdefault(reason.text + (f" (--allow {reason.allow})" if reason.allow else ""), []).append(
                cluster.pods[pod].key
            )
    largest = sorted(groups.items(), key=lambda group: -len(group[1]))[:MOST_HOLDERS]
    return [f"{examples(pods, 2)}{': each' if len(pods) > 1 else ''} {text}" for text, pods in largest]


def _found_greedily(mover: Mover, pod: int, deadline: Deadline) -> Rearrangement | None:
    cluster, options = mover.cluster, mover.options
    if deadline.passed() or not mover.make_room_for(pod):
        return None
    ordering = order(cluster, options, mover.movability, mover.scheduler.node_of, np.arange(len(cluster.pods)))
    names = [*(node.name for node in cluster.nodes), None]
    waves = [
        [Step(pod=cluster.pods[move.pod].key, source=names[move.source], target=names[move.target]) for move in wave]
        for wave in ordering.waves
    ]
    valid = ordering.reached[pod] >= 0 and replay(cluster, Plan(waves=waves), options).valid
    return Rearrangement(helps="yes", waves=waves) if valid else None


def _found_by_search(cluster: Cluster, options: Options, pod: int, deadline: Deadline) -> Rearrangement | None:
    """Plans for this pod without its rivals in the queue. Those that it must join or follow stay."""
    if deadline.passed():
        return None
    from kubeplace.solver.plans.planner import make_plan

    subject = cluster.pods[pod]
    version = options.scheduler.version_for(cluster)
    terms = [incoming_term(cluster, version, subject, term) for term in subject.spec.affinity.pod_affinity.required]
    needed = {pod}
    for later, earlier in reversed(predecessors(cluster).items()):
        needed.update(earlier if later in needed else ())
    rivals = [
        other
        for index, other in enumerate(cluster.pods)
        if not other.spec.node_name and index not in needed and not any(term.matches(other) for term in terms)
    ]
    plan = make_plan(cluster.derive(remove=rivals) if rivals else cluster, deadline.limit(options))
    placed = any(step.pod == subject.key for step in plan.steps)
    return Rearrangement(helps="yes", waves=plan.waves) if placed else None
