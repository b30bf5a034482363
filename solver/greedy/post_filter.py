"""What happens to a pod that fits nowhere, and the message that it gets."""

from kubeplace.solver.greedy.evaluation import Evaluation
from kubeplace.solver.greedy.plugins.default_preemption import Candidate, DefaultPreemption
from kubeplace.solver.greedy.plugins.dynamic_resources import DynamicResources, resource_claims
from kubeplace.solver.greedy.scheduler import Scheduler

DEALLOCATES_FROM = (1, 34, 0)


def post_filter(
    scheduler: Scheduler, pod: int, evaluation: Evaluation, preemption: DefaultPreemption | None = None
) -> list[Candidate] | str:
    """The best ways to preempt, or else the whole FailedScheduling message. It changes no placement."""
    profile, rejection = scheduler.profile(pod), evaluation.pod_rejection
    if profile is None or not scheduler.cluster.nodes or not evaluation.queued:
        return evaluation.message
    parts = []
    if profile.claim_deallocation and scheduler.state.version >= DEALLOCATES_FROM:
        if rejection and rejection.plugin != DynamicResources.name:
            # That plugin misses the state of its own PreFilter, and its error ends the whole stage.
            return f"{evaluation.message} not found"
        has_claims = not rejection and resource_claims(scheduler.cluster, scheduler.pod(pod))
        parts.append("still not schedulable" if has_claims else "no new claims to deallocate")
    if profile.preemption:
        outcome = (preemption or DefaultPreemption(scheduler)).search(pod, profile, evaluation)
        if not isinstance(outcome, str):
            return outcome
        parts.append(f"preemption: {outcome}")
    return f"{evaluation.message} {', '.join(parts)}".rstrip()
