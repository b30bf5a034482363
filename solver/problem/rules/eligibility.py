"""Filters that look at one pod and one node alone (taints, node affinity, bound volumes, zones) become masks."""

from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.problem.draft import Draft


def translate_eligibility(draft: Draft) -> None:
    scheduler = Scheduler(draft.cluster, draft.options.scheduler)
    for family in draft.families:
        if family.free:
            if family.arriving is not family.live:
                scheduler.evict(family.example)
            draft.restrict(family, scheduler.fixed_mask(family.example))
