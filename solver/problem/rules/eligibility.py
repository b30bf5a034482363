"""Filters that look at one pod and one node alone (taints, node affinity, bound volumes, zones) become masks."""

from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.problem.draft import Draft


def translate_eligibility(draft: Draft) -> None:
    scheduler = Scheduler(draft.cluster, draft.options.scheduler)
    for pod_class in draft.classes:
        if pod_class.free:
            if pod_class.arriving is not pod_class.live:
                scheduler.evict(pod_class.example)
            draft.restrict(pod_class, scheduler.fixed_mask(pod_class.example))
