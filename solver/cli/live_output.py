"""What `apply` shows before and after a run."""

from kubeplace.model.errors import examples
from kubeplace.model.plan import Plan
from kubeplace.solver.cli.report.summary import counted
from kubeplace.solver.cli.terminal import error, headline, say, warn
from kubeplace.solver.live.client import Client
from kubeplace.solver.live.journal import Method
from kubeplace.solver.live.preflight import Preflight
from kubeplace.solver.live.run import Result


def show_intent(client: Client, plan: Plan, start: Preflight) -> None:
    cluster, steps = start.cluster, start.outlook.steps
    headline(f"Cluster {client.context} ({client.server})")
    say(f"It has {counted(len(cluster.nodes), 'node')} and {counted(len(cluster.pods), 'pod')}.")
    if start.resumed:
        say("A run of this plan was killed here. This one resumes it.")
    moves = sum(step.source is not None for step in steps)
    namespaces = sorted({step.pod.partition("/")[0] for step in steps})
    say(
        f"Will evict {counted(moves, 'pod')} and place {counted(len(steps) - moves, 'Pending pod')}, "
        f"in {counted(len(start.outlook.waves), 'wave')}" + (f", in {examples(namespaces, 8)}." if steps else ".")
    )
    if skipped := len(plan.steps) - len(steps):
        say(f"Skips {counted(skipped, 'step')}: done already, or the pod has gone or moved since.")
    if plan.freed_nodes:
        say(f"Will free and leave tainted {counted(len(plan.freed_nodes), 'node')}: {examples(plan.freed_nodes, 8)}.")
    if plan.outages:
        say(f"Briefly without a Ready replica: {examples(plan.outages, 8)}.")
    say(_how(start))
    if plan.needs_steering and start.journal.method is Method.SCHEDULER:
        warn("this plan is expected to need --steer, and may stop part of the way without it")
    if not plan.cluster_id:
        warn("the plan does not say which cluster it is for: check the name above")
    for breach in start.outlook.large_waves:
        warn(f"wave {breach.wave}: {breach.message}")
    if start.outlook.failure and not start.resumed:
        warn(f"the run would have to wait, because {start.outlook.failure}")


def _how(start: Preflight) -> str:
    if start.journal.method is Method.SCHEDULER:
        return "Source nodes are tainted for a wave, and the scheduler chooses where pods land."
    if start.journal.method is Method.POLICY:
        return "Pods are steered by an admission policy that gates the new pods of each wave's workloads."
    why = "This user may not manage admission policies" if start.policy_version else "The cluster lacks the policy API"
    return (
        f"{why}, so pods are steered by taints: while a wave is evicted and placed, every rival node is tainted and "
        "NO OTHER POD can be scheduled there. Each replacement is let onto its node in turn by a toleration, "
        "which it keeps."
    )


def show_result(result: Result, steered: bool) -> bool:
    """Returns whether the run did what the plan says."""
    headline(f"Evicted {counted(result.evicted, 'pod')} and placed {counted(result.placed, 'Pending pod')}.")
    if result.off_plan and steered:
        error(f"{counted(len(result.off_plan), 'pod')} missed the planned node: {examples(result.off_plan)}")
    elif result.off_plan:
        say(f"For {len(result.off_plan):,} of them the scheduler chose another node than the plan.")
    elif (result.evicted or result.placed) and result.unlanded <= 0:
        say("Every pod is on its planned node.")
    if result.unlanded > 0:
        say(f"{counted(result.unlanded, 'step')} fell away, as pods went or moved by themselves.")
    if result.freed:
        say(f"Freed, and tainted until you remove them: {' '.join(result.freed)}")
    if result.not_freed:
        error(f"other pods have arrived on nodes that were to be freed: {examples(result.not_freed, 8)}")
    return not (result.not_freed or (result.off_plan and steered))
