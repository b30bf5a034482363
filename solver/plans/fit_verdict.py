"""Will it fit? The answer of a `fit` plan in one sentence."""

from dataclasses import replace
from typing import Literal

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Goal, Plan, PlanPart
from kubeplace.solver.options import Options
from kubeplace.solver.plans.baselines import greedy_schedule
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.plans.why_not import ruled_out

SECONDS_FOR_A_REASON = 3.0


class FitVerdict(PlanPart):
    fits: Literal["now", "after moves", "no"]
    sentence: str
    pods: int
    """Those in question: the pods of the manifests given, or with no manifest all that are Pending."""
    left_pending: int
    moves: int


def fit_verdict(cluster: Cluster, options: Options, plan: Plan, deadline: Deadline) -> FitVerdict:
    waiting = np.flatnonzero(cluster.node_of < 0).tolist()
    pods = [pod for pod in waiting if cluster.pods[pod].from_manifest] or waiting
    keys = {cluster.pods[pod].key for pod in pods}
    left = [each for each in plan.pending if each.pod in keys]

    def verdict(fits: Literal["now", "after moves", "no"], sentence: str, moves: int = plan.moves) -> FitVerdict:
        return FitVerdict(fits=fits, sentence=sentence, pods=len(pods), left_pending=len(left), moves=moves)

    if left:
        due = Deadline(min(deadline.at, Deadline.of(options, None, SECONDS_FOR_A_REASON).at))
        proof = ruled_out(cluster, options, cluster.pod_index[left[0].pod], due)
        cause = ("; ".join(proof.because) if proof else left[0].reason).rstrip(".")
        objective = plan.objective("pending")
        proved = proof or plan.status == "optimal" or (objective and objective.bound and len(pods) == len(waiting))
        return verdict(
            "no",
            f"does not fit, because {len(left):,} of {len(pods):,} pods stay Pending"
            f"{'' if proved else ' in the best plan found'}. {left[0].pod}: {cause}.",
        )
    # The plan may move pods for the sake of others that are Pending.
    if not options.drain:
        greedy = greedy_schedule(cluster, replace(options, goal=Goal.SOLVE), deadline.passed, preemption=False)
        if (greedy.node_of[pods] >= 0).all() and (options.max_load >= 100 or not plan.moves):
            return verdict("now", "fits now." if pods else "fits now: no pod is Pending.", 0)
    if not plan.moves:
        return verdict("now", "fits now, if the pods are placed as planned. The scheduler alone would not manage it.")
    return verdict("after moves", f"fits after {plan.moves:,} move{'' if plan.moves == 1 else 's'}.")
