"""What every generated object has: a kind, a name, a UID and perhaps an owner."""

import hashlib
import uuid
from typing import Any

Object = dict[str, Any]

CREATED = "2026-01-01T00:00:00Z"
API_VERSIONS = {
    "CSINode": "storage.k8s.io/v1",
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "Job": "batch/v1",
    "PodDisruptionBudget": "policy/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "StorageClass": "storage.k8s.io/v1",
}


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def new_object(
    kind: str,
    name: str,
    namespace: str | None = None,
    *,
    labels: dict[str, str] | None = None,
    owner: Object | None = None,
    **fields: Any,
) -> Object:
    uid = str(uuid.UUID(digest(f"{kind}/{namespace}/{name}"), version=4))
    metadata: Object = {"name": name, "uid": uid, "creationTimestamp": CREATED}
    if namespace:
        metadata["namespace"] = namespace
    if labels:
        metadata["labels"] = dict(labels)
    if owner:
        metadata["ownerReferences"] = [
            {
                "apiVersion": owner["apiVersion"],
                "kind": owner["kind"],
                "name": owner["metadata"]["name"],
                "uid": owner["metadata"]["uid"],
                "controller": True,
            }
        ]
    return {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def one_of(key: str, *values: str) -> Object:
    return {"key": key, "operator": "In", "values": list(values)}


def node_selector(key: str, *values: str) -> Object:
    return {"nodeSelectorTerms": [{"matchExpressions": [one_of(key, *values)]}]}
