"""What `verify` answers, for a snapshot or for a plan."""

import numpy as np
from pydantic import Field

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Plan, PlanPart
from kubeplace.solver.greedy.plugins.default_preemption import FIT
from kubeplace.solver.greedy.plugins.node_resources_fit import is_ignored
from kubeplace.solver.options import Options
from kubeplace.solver.plans.audit import audit
from kubeplace.solver.plans.limits import node_requests
from kubeplace.solver.plans.replay import Failure, replay
from kubeplace.solver.plans.spare import with_added_nodes


class Finding(PlanPart):
    rule: str
    subject: str
    message: str
    amount: int


class Verification(PlanPart):
    valid: bool
    failure: Failure | None = None
    """The first step of the plan that fails."""
    breaches: list[Failure] = Field(default_factory=list)
    """Where a valid plan oversteps a default or one of its own limits."""
    same_input: bool | None = None
    """Whether the plan was made from this very input; null if it does not say."""
    broken: list[Finding] = Field(default_factory=list)
    """Without a plan: the hard rules that running pods break."""
    overcommitted: list[Finding] = Field(default_factory=list)
    """Without a plan: nodes whose pods request more than they have."""


def verify_plan(cluster: Cluster, plan: Plan, options: Options) -> Verification:
    verdict = replay(with_added_nodes(cluster, plan), plan, options)
    return Verification(
        valid=verdict.valid,
        failure=verdict.failure,
        breaches=verdict.breaches,
        same_input=None if plan.fingerprint is None else plan.fingerprint == cluster.fingerprint,
    )


def verify_cluster(cluster: Cluster, options: Options) -> Verification:
    broken = [
        Finding(rule=each.rule, subject=each.subject, message=each.message, amount=each.amount)
        for each in audit(cluster, options.scheduler)
    ]
    requested, overcommitted = node_requests(cluster, cluster.node_of), []
    for node, column in np.argwhere(requested > cluster.allocatable).tolist():
        resource, asked, has = cluster.resources[column], requested[node, column], cluster.allocatable[node, column]
        if any(FIT in each.filters and not is_ignored(each, resource) for each in options.scheduler.profiles):
            unit = "m" if resource == "cpu" else ""
            message = f"has {has:,}{unit} of {resource}, and its pods request {asked:,}{unit}"
            overcommitted.append(
                Finding(rule=FIT, subject=cluster.nodes[node].name, message=message, amount=int(asked - has))
            )
    return Verification(valid=not broken and not overcommitted, broken=broken, overcommitted=overcommitted)
