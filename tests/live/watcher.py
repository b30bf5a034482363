"""Judges a run from outside, by the API server's events and its end state."""

import math
import threading
from collections import Counter

from tests.support.control_plane import object_key, wait_until


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


def selects(selector, pod):
    assert not selector.get("matchExpressions"), "the watcher only knows matchLabels"
    return selector["matchLabels"].items() <= pod["metadata"].get("labels", {}).items()


def workload_of(pod):
    owner = next(iter(pod["metadata"].get("ownerReferences", [])), {"kind": "Pod", "name": pod["metadata"]["name"]})
    name = (
        owner["name"].rpartition("-")[0] if "pod-template-hash" in pod["metadata"].get("labels", {}) else owner["name"]
    )
    return f"{pod['metadata']['namespace']}/{name}"


def ready_counts(api):
    return Counter(workload_of(pod) for pod in api.list("Pod") if is_ready(pod))


def marks_left(plane):
    """Everything that a run may have put into the cluster."""
    api = plane.api
    found = [
        f"{taint['key']} on {object_key(node)}"
        for node in api.list("Node")
        for taint in node["spec"].get("taints", [])
        if taint["key"].startswith("kubeplace/")
    ]
    found += [f"gate on {object_key(pod)}" for pod in api.list("Pod") if pod["spec"].get("schedulingGates")]
    kinds = ["Lease", *(["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"] if plane.policy_api else [])]
    return sorted(
        found + [kind for kind in kinds for item in api.list(kind) if item["metadata"]["name"] == "kubeplace"]
    )


class Watcher:
    """Counts evictions, and notes each that took a budget's Ready pods below what its spec demands."""

    def __init__(self, api):
        self.evicted = []
        self.overdrawn = []
        self._api = api
        self._pods = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._budgets = self._api.list("PodDisruptionBudget")
        self._thread.start()
        wait_until(lambda: self._pods is not None, "the watcher")
        return self

    def __exit__(self, *_):
        assert self._thread.is_alive(), "the watcher has failed"
        self._stopped.set()
        self._thread.join()

    def _run(self):
        for event, content in self._api.watch("Pod", self._stopped):
            if event == "LISTED":
                self._pods = {pod["metadata"]["uid"]: pod for pod in content}
                continue
            before = self._pods.pop(content["metadata"]["uid"], None)
            if event != "DELETED":
                self._pods[content["metadata"]["uid"]] = content
            if before and is_ready(before) and not is_ready(content) and _was_evicted(content):
                self.evicted.append(object_key(content))
                self._check_budgets(content)

    def _check_budgets(self, evicted):
        namespace = evicted["metadata"]["namespace"]
        for budget in self._budgets:
            selector = budget["spec"]["selector"]
            if budget["metadata"]["namespace"] == namespace and selects(selector, evicted):
                pods = [pod for pod in self._pods.values() if pod["metadata"]["namespace"] == namespace]
                ready = sum(is_ready(pod) and selects(selector, pod) for pod in pods)
                if ready < self._least_ready(budget):
                    self.overdrawn.append(f"{object_key(budget)} had {ready} Ready after {object_key(evicted)}")

    def rescale(self, budget_key, replicas):
        """Tells the watcher that a test has scaled the workload under a budget."""
        next(each for each in self._budgets if object_key(each) == budget_key)["status"]["expectedPods"] = replicas

    def _least_ready(self, budget):
        spec, expected = budget["spec"], budget["status"]["expectedPods"]
        amount = spec.get("minAvailable", spec.get("maxUnavailable"))
        pods = math.ceil(int(amount[:-1]) * expected / 100) if isinstance(amount, str) else amount
        return pods if "minAvailable" in spec else expected - pods


def _was_evicted(pod):
    return any(each.get("reason") == "EvictionByEvictionAPI" for each in pod["status"].get("conditions", []))
