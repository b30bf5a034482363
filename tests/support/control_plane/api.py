"""A small pooled client for the test control plane, independent of the product's."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import urllib3

_ADMISSION = "admissionregistration.k8s.io/v1beta1"
# Kind: API version, plural, namespaced.
KINDS = {
    "Namespace": ("v1", "namespaces", False),
    "Node": ("v1", "nodes", False),
    "Pod": ("v1", "pods", True),
    "Event": ("v1", "events", True),
    "Service": ("v1", "services", True),
    "ReplicationController": ("v1", "replicationcontrollers", True),
    "PersistentVolume": ("v1", "persistentvolumes", False),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims", True),
    "Deployment": ("apps/v1", "deployments", True),
    "ReplicaSet": ("apps/v1", "replicasets", True),
    "StatefulSet": ("apps/v1", "statefulsets", True),
    "DaemonSet": ("apps/v1", "daemonsets", True),
    "ControllerRevision": ("apps/v1", "controllerrevisions", True),
    "Job": ("batch/v1", "jobs", True),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets", True),
    "PriorityClass": ("scheduling.k8s.io/v1", "priorityclasses", False),
    "RuntimeClass": ("node.k8s.io/v1", "runtimeclasses", False),
    "StorageClass": ("storage.k8s.io/v1", "storageclasses", False),
    "CSINode": ("storage.k8s.io/v1", "csinodes", False),
    "CSIDriver": ("storage.k8s.io/v1", "csidrivers", False),
    "CSIStorageCapacity": ("storage.k8s.io/v1", "csistoragecapacities", True),
    "VolumeAttachment": ("storage.k8s.io/v1", "volumeattachments", False),
    "ResourceClaim": ("resource.k8s.io/v1", "resourceclaims", True),
    "Lease": ("coordination.k8s.io/v1", "leases", True),
    "Role": ("rbac.authorization.k8s.io/v1", "roles", True),
    "RoleBinding": ("rbac.authorization.k8s.io/v1", "rolebindings", True),
    "ClusterRole": ("rbac.authorization.k8s.io/v1", "clusterroles", False),
    "ClusterRoleBinding": ("rbac.authorization.k8s.io/v1", "clusterrolebindings", False),
    "MutatingAdmissionPolicy": (_ADMISSION, "mutatingadmissionpolicies", False),
    "MutatingAdmissionPolicyBinding": (_ADMISSION, "mutatingadmissionpolicybindings", False),
}
_WORKERS = 8


class ApiFailure(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


def object_key(item):
    metadata = item["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}" if metadata.get("namespace") else metadata["name"]


def path_of(kind, key=""):
    """The URL path of a kind; `key` is "", "name", "namespace/" or "namespace/name"."""
    version, plural, _ = KINDS[kind]
    namespace, _, name = key.rpartition("/")
    parts = ["/api" if version == "v1" else "/apis", version, namespace and f"namespaces/{namespace}", plural, name]
    return "/".join(part for part in parts if part)


def wait_until(condition, what="a condition", timeout=120, interval=0.05):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(interval)
    return value


class Api:
    """Safe to share between threads. Objects are plain dicts, and keys are "namespace/name" or "name"."""

    def __init__(self, port, token, certificate):
        self._headers = {"Authorization": f"Bearer {token}"}
        self._pool = urllib3.HTTPSConnectionPool(
            "127.0.0.1", port, ca_certs=str(certificate), maxsize=4 * _WORKERS, retries=False, timeout=120
        )

    def request(self, method, path, body=None, content_type="application/json"):
        reply = self._pool.urlopen(
            method,
            path,
            body=None if body is None else json.dumps(body),
            headers={**self._headers, "Content-Type": content_type},
        )
        if reply.status >= 300:
            raise ApiFailure(reply.status, f"{method} {path}: {reply.data.decode()}")
        return json.loads(reply.data) if "json" in reply.headers.get("Content-Type", "") else reply.data

    def get(self, kind, key):
        return self.request("GET", path_of(kind, key))

    def list(self, kind, query=""):
        items = self.request("GET", f"{path_of(kind)}?{query}")["items"]
        return [{"apiVersion": KINDS[kind][0], "kind": kind, **item} for item in items]

    def create(self, item):
        version, _, namespaced = KINDS[item["kind"]]
        scope = item["metadata"].get("namespace", "default") + "/" if namespaced else ""
        return self.request("POST", path_of(item["kind"], scope), {**item, "apiVersion": version})

    def patch(self, kind, key, patch, subresource=""):
        path = path_of(kind, key) + (subresource and f"/{subresource}")
        return self.request("PATCH", path, patch, "application/merge-patch+json")

    def delete(self, kind, key, grace=0):
        return self.request("DELETE", f"{path_of(kind, key)}?gracePeriodSeconds={grace}&propagationPolicy=Background")

    def evict(self, key):
        """Raises ApiFailure with status 429 when a budget forbids it."""
        namespace, name = key.split("/")
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": namespace, "name": name}}
        return self.request("POST", path_of("Pod", key) + "/eviction", eviction)

    def each(self, function, items):
        """`map` over several connections."""
        with ThreadPoolExecutor(_WORKERS) as pool:
            return list(pool.map(function, items))

    def watch(self, kind, stopped):
        """Yields ("LISTED", all objects), then (event type, object), until the `stopped` event is set.

        After an API server restart it goes on where it was if it can, and lists again if not.
        """
        version = None
        while not stopped.is_set():
            try:
                if version is None:
                    listing = self.request("GET", path_of(kind))
                    version = listing["metadata"]["resourceVersion"]
                    yield "LISTED", listing["items"]
                path = f"{path_of(kind)}?watch=1&timeoutSeconds=1&resourceVersion={version}"
                reply = self._pool.urlopen("GET", path, headers=self._headers, preload_content=False)
                rest = b""
                for chunk in reply.stream():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for event in map(json.loads, lines):
                        if event.get("type", "ERROR") == "ERROR":
                            raise ApiFailure(410, event)
                        version = event["object"]["metadata"]["resourceVersion"]
                        yield event["type"], event["object"]
            except ApiFailure:
                version = None
                stopped.wait(0.1)
            except urllib3.exceptions.HTTPError:
                stopped.wait(0.1)
