"""An allocated ResourceClaim holds its pods to its nodes. Allocating devices is not mirrored."""

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod, ResourceClaim
from kubeplace.solver.greedy.framework import Check, Plugin, PodRejectedError, fixed_checks


def resource_claims(cluster: Cluster, pod: Pod) -> list[ResourceClaim]:
    """Raises PodRejectedError for a claim that keeps the pod out of the queue."""
    generated = {status.name: status.resource_claim_name for status in pod.status.resource_claim_statuses}
    claims = []
    for entry in pod.spec.resource_claims:
        if not entry.resource_claim_name and entry.name not in generated:
            raise PodRejectedError(f'pod "{pod.key}": ResourceClaim not created yet')
        name = entry.resource_claim_name or generated[entry.name]
        if name is None:
            continue
        claim = cluster.resource_claims.get(f"{pod.namespace}/{name}")
        if claim is None:
            raise PodRejectedError(f'could not find ResourceClaim "{pod.namespace}/{name}"')
        if claim.terminating:
            raise PodRejectedError(f'resourceclaim "{name}" is being deleted')
        if not entry.resource_claim_name and (claim.owner is None or claim.owner.uid != pod.metadata.uid):
            raise PodRejectedError(f"ResourceClaim {claim.key} was not created for pod {pod.key} (pod is not owner)")
        claims.append(claim)
    return claims


class DynamicResources(Plugin):
    name = "DynamicResources"

    def checks(self, pod: Pod) -> list[Check]:
        checks = []
        for claim in resource_claims(self.cluster, pod) if pod.spec.resource_claims else ():
            if claim.status.allocation is None:
                raise PodRejectedError(
                    f'resourceclaim "{claim.name}" is not allocated, and kubeplace does not allocate devices'
                )
            reach = self.cluster.node_lookup.node_selector(claim.status.allocation.node_selector)
            checks += fixed_checks("resourceclaim not available on the node", reach)
        return checks
