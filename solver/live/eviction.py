"""The Eviction API, which is the only way in which `apply` ends a pod."""

from kubeplace.model.objects import Pod
from kubeplace.solver.live.client import PODS, Client
from kubeplace.solver.live.errors import Refused, Stopped


def evict(client: Client, pod: Pod, *, dry_run: bool = False) -> str:
    """Returns why the eviction must wait, or nothing once the pod is evicted or gone."""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.namespace, "name": pod.name},
        "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
    }
    query = {"dryRun": "All"} if dry_run else None
    try:
        client.request("POST", PODS.path(pod.key) + "/eviction", eviction, query=query, wait_out_429=False)
    except Refused as refusal:
        # 409 means a namesake with another uid, or else that the budget's status was written at the same moment.
        if refusal.status == 429 or (refusal.status == 409 and _exists(client, pod)):
            return f"{pod.key} cannot be evicted yet: {refusal}"
        if refusal.status not in (404, 409):
            raise Stopped(f"cannot evict {pod.key}: {refusal}") from refusal
    return ""


def _exists(client: Client, pod: Pod) -> bool:
    found = client.find(PODS, pod.key)
    return found is not None and found["metadata"]["uid"] == pod.metadata.uid
