"""Everything that is checked before `apply` asks for confirmation. Nothing here changes the cluster."""

from collections.abc import Callable
from dataclasses import dataclass

from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import examples
from kubeplace.model.plan import Plan, Step
from kubeplace.solver.live import policy, rights
from kubeplace.solver.live.checking import Outlook, look_ahead, read_cluster
from kubeplace.solver.live.client import Client, Json
from kubeplace.solver.live.errors import Stopped
from kubeplace.solver.live.journal import Journal, Method, id_of
from kubeplace.solver.live.lease import LEASE_KEY, LEASES, journal_of, wait_until_abandoned
from kubeplace.solver.options import Options
from kubeplace.solver.plans.steering import ignores_taints


@dataclass(frozen=True)
class Preflight:
    journal: Journal
    lease: Json | None
    """The abandoned Lease, if there is one."""
    resumed: bool
    policy_version: str | None
    """The policy API's version, if the cluster serves it."""
    cluster: Cluster
    outlook: Outlook


def preflight(client: Client, plan: Plan, options: Options, steer: bool, tell: Callable[[str], None]) -> Preflight:
    lease = client.find(LEASES, LEASE_KEY)
    if lease:
        wait_until_abandoned(client, lease, tell)
    cluster = read_cluster(client, id_of(plan)).cluster
    earlier = Journal.decode(journal_of(lease))
    if earlier is None or earlier.plan_id != id_of(plan):
        _check_identity(plan, cluster)
    if earlier and earlier.plan_id != id_of(plan):
        raise Stopped("a run of another plan was killed here: resume it, or undo it with `kubeplace apply --cleanup`")
    if earlier and steer != (earlier.method is not Method.SCHEDULER):
        raise Stopped(f"the killed run of this plan went {'without' if steer else 'with'} --steer: resume it that way")
    if absent := [node.name for node in plan.added_nodes if node.name not in cluster.node_index]:
        raise Stopped(f"the plan uses nodes that do not exist yet: {examples(absent)}. Add them, then plan again")

    version = policy.served_version(client) if steer else None
    method = Method.TAINTS if steer else Method.SCHEDULER
    if version and not rights.lacking(client, rights.POLICY_RIGHTS):
        method = Method.POLICY
    if earlier and earlier.method is Method.POLICY and method is not Method.POLICY:
        raise Stopped("the killed run of this plan made an admission policy, which this user may not manage")
    namespaces = {step.pod.partition("/")[0] for step in plan.steps}
    journal = earlier or Journal(plan_id=id_of(plan), method=method)
    if missing := rights.lacking(client, rights.rights_to_apply(namespaces, journal.method)):
        raise Stopped(f"this user lacks the rights to {examples([str(right) for right in missing], 8)}")

    outlook = look_ahead(cluster, plan, options, journal)
    # A killed run has left marks, which only the run itself can take up or undo.
    if earlier is None:
        if outlook.failure and not outlook.may_pass:
            raise Stopped(f"the plan does not fit the cluster as it is now: {outlook.failure}")
        if method is Method.TAINTS:
            _check_steerable(cluster, outlook.steps)
    return Preflight(journal, lease, earlier is not None, version, cluster, outlook)


def _check_identity(plan: Plan, cluster: Cluster) -> None:
    system = cluster.namespaces.get("kube-system")
    if plan.cluster_id:
        if system is None or system.metadata.uid != plan.cluster_id:
            raise Stopped(f"the plan is for another cluster: its kube-system namespace has the uid {plan.cluster_id}")
        return
    uids = {step.uid for step in plan.steps if step.uid}
    if uids and uids.isdisjoint(pod.metadata.uid for pod in cluster.pods):
        raise Stopped("the plan is for another cluster, or is out of date: none of its pods is here")
    if plan.steps and not any(step.pod in cluster.pod_index for step in plan.steps):
        raise Stopped("the plan is for another cluster, or is out of date: no pod here has one of its names")


def _check_steerable(cluster: Cluster, steps: list[Step]) -> None:
    moved = [cluster.replacement(cluster.pod_index[step.pod]) for step in steps if step.source]
    if tolerant := [pod.key for pod in moved if ignores_taints(pod)]:
        raise Stopped(
            f"only an admission policy can steer pods that tolerate every taint: {examples(tolerant)}. "
            "Plan again without them, using --selector or --exclude-namespace"
        )
