"""Filters that look at one pod and one node alone (taints, node affinity, bound volumes, zones) become masks."""

from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.problem.draft import Draft


def translate_eligibility(draft: Draft) -> None:
    scheduler = Scheduler(draft.cluster, draft.options.scheduler)
    ready = draft.cluster.node_lookup.ready
    for family in draft.families:
        if family.free:
            if family.arriving is not family.live:
                scheduler.evict(family.example)
            draft.restrict(family, scheduler.fixed_mask(family.example))
            if family.running and not ready.all():
                # The filters read only taints, which a pod may tolerate, but no pod starts on such a node.
                draft.restrict(family, ready)
