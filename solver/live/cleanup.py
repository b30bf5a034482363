"""Takes a run's marks out of the cluster. It needs nothing but what the cluster holds."""

from collections.abc import Callable
from typing import NamedTuple

from kubeplace.model.plan import Plan
from kubeplace.solver.live import marks
from kubeplace.solver.live.client import Client
from kubeplace.solver.live.journal import Journal, Method, id_of
from kubeplace.solver.live.lease import LEASE_KEY, LEASES, Lease, journal_of, wait_until_abandoned
from kubeplace.solver.live.policy import Policy, served_version
from kubeplace.solver.live.rights import POLICY_RIGHTS, lacking


class Undone(NamedTuple):
    nodes: int
    pods: int
    policy: bool


def undo(client: Client, lease: Lease, taints: marks.Taints, policy: Policy | None) -> Undone:
    lease.confirm()
    had_policy = policy is not None and policy.delete()
    # Evicted pods get their room before the Pending pods that the taints keep out.
    pods = marks.release_all(client)
    nodes = taints.set()
    if policy:
        policy.wait_until_gone()
        pods += marks.release_all(client)
    lease.delete()
    return Undone(nodes, pods, had_policy)


def clean_up(client: Client, plan: Plan | None, tell: Callable[[str], None]) -> Undone:
    """Undoes every mark. Given a plan, it leaves the nodes that other plans have freed."""
    seen = client.find(LEASES, LEASE_KEY)
    if seen:
        wait_until_abandoned(client, seen, tell)
    journal, version = Journal.decode(journal_of(seen)), served_version(client)
    used = journal is not None and journal.method is Method.POLICY
    policy = Policy(client, version) if version and (used or not lacking(client, POLICY_RIGHTS)) else None
    lease = Lease(client, seen)
    try:
        return undo(client, lease, marks.Taints(client, id_of(plan) if plan else None), policy)
    finally:
        lease.close()
