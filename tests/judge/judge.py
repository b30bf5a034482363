"""Carries a plan out on a real control plane. Nothing here asks kubeplace whether a step is allowed.

The Eviction API, fed by the disruption controller, judges each eviction, and kube-scheduler's filters each placement.
The judge stands in for the kubelets, the volume provisioner and the workload controllers. A replacement is a copy of
the evicted pod under a new name, so a template that differs from its pods goes unseen.
"""

import time
from dataclasses import dataclass

from tests.judge.extender import Extender
from tests.support.control_plane import ApiFailure, object_key, wait_until
from tests.support.control_plane.kubelets import READY

GATE = {"name": "kubeplace.example/awaits-its-turn"}
ZONE = "topology.kubernetes.io/zone"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
TOO_MANY_REQUESTS = 429
INHERITED = ("namespace", "labels", "annotations", "ownerReferences")


@dataclass
class Refusal(Exception):
    wave: int
    """From 1."""
    action: str
    pod: str
    message: str

    def __str__(self):
        return f"wave {self.wave}: {self.action} of {self.pod} refused: {self.message}"


def carry_out(plane, objects, plan, patience=20.0):
    """Loads the objects into an emptied control plane and runs the plan. Raises `Refusal` at the first refused step.

    A "no" is final once it has stood for `patience` seconds. Nothing changes while the judge waits, so waiting only
    lets the controllers' caches catch up.
    """
    plane.stop("kube-scheduler")
    plane.wipe()
    plane.load([_held(item) for item in objects] + [item for node in plan.added_nodes for item in node.objects])
    with Extender() as extender:
        # Both start after loading, so that they know the whole cluster before they judge anything.
        plane.start_scheduler(extender.scheduler_config)
        plane.start_controllers(("disruption", "persistentvolume-binder"))
        wait_until(lambda: _budgets_are_counted(plane), "the disruption controller", interval=0.2)
        run = _Run(plane.api, extender, patience)
        for wave in plan.waves:
            run.next_wave(wave)
        run.check_freed(set(plan.freed_nodes))


def _held(item):
    """A Pending pod waits for its step, and a budget allows only what the real controller works out."""
    if item["kind"] == "Pod" and not item["spec"].get("nodeName"):
        return item | {"spec": item["spec"] | {"schedulingGates": [*item["spec"].get("schedulingGates", []), GATE]}}
    if item["kind"] == "PodDisruptionBudget":
        return {field: value for field, value in item.items() if field != "status"}
    return item


def _budgets_are_counted(plane):
    plane.check()
    return all(budget["status"].get("conditions") for budget in plane.api.list("PodDisruptionBudget"))


class _Run:
    def __init__(self, api, extender, patience):
        self.api, self.extender, self.patience = api, extender, patience
        self.wave = 0
        self.provisioned = set()
        self.pods = {object_key(pod): pod for pod in api.list("Pod")}
        """The present pod behind each name in the plan."""

    def next_wave(self, steps):
        self.wave += 1
        evictions = [step for step in steps if step.source]
        for step in evictions:
            self._evict(step)
        for step in evictions:
            self._finish_deletion(object_key(self.pods[step.pod]))
        # The scheduler's cache and its queue hear of pods apart, so a new pod could overtake these deletions.
        time.sleep(0.05)
        for step in steps:
            self._place(step)
        self.api.each(
            lambda step: self.api.patch("Pod", object_key(self.pods[step.pod]), {"status": READY}, "status"), steps
        )

    def check_freed(self, freed):
        for pod in self.api.list("Pod"):
            metadata, node = pod["metadata"], pod["spec"].get("nodeName")
            stays = {owner["kind"] for owner in metadata.get("ownerReferences", [])} & {"DaemonSet", "Node"}
            leaves = "deletionTimestamp" in metadata or pod["status"]["phase"] in ("Succeeded", "Failed")
            if node in freed and not stays and not leaves:
                raise Refusal(self.wave, "end state", object_key(pod), f"it still runs on the freed node {node}")

    def _evict(self, step):
        pod = self.pods[step.pod]
        if pod["spec"].get("nodeName") != step.source:
            raise Refusal(self.wave, "eviction", step.pod, f"it is not on {step.source}")
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return self.api.evict(object_key(pod))
            except ApiFailure as failure:
                if failure.status != TOO_MANY_REQUESTS or time.monotonic() > deadline:
                    raise Refusal(self.wave, "eviction", step.pod, str(failure)) from failure
            time.sleep(0.05)

    def _finish_deletion(self, key):
        try:
            self.api.delete("Pod", key)
        except ApiFailure as failure:
            # A pod with no grace period went with its eviction.
            if failure.status != 404:
                raise

    def _place(self, step):
        pod = self.pods[step.pod]
        if not step.target:
            raise Refusal(self.wave, "placement", step.pod, "the plan gives it no node")
        if step.source:
            pod = _replacement(pod, f"{step.pod.partition('/')[2]}-wave{self.wave}")
            self.extender.planned[object_key(pod)] = step.target
            self.api.create(pod)
        elif pod["spec"].get("schedulingGates") == [GATE]:
            self.extender.planned[step.pod] = step.target
            self.api.patch("Pod", step.pod, {"spec": {"schedulingGates": None}})
        else:
            raise Refusal(self.wave, "placement", step.pod, "it is not waiting for the scheduler")
        self.pods[step.pod] = self._await_binding(step, object_key(pod))

    def _await_binding(self, step, key):
        refusal, since = None, None

        def bound():
            nonlocal refusal, since
            pod = self.api.get("Pod", key)
            if pod["spec"].get("nodeName"):
                return pod
            self._provision(pod)
            for condition in pod["status"].get("conditions", []):
                if condition.get("reason") == "Unschedulable":
                    refusal, since = condition["message"], since or time.monotonic()
            if since and time.monotonic() > since + self.patience:
                raise Refusal(self.wave, "placement", step.pod, f"not on {step.target}: {refusal}")
            return None

        return wait_until(bound, f"the scheduler's verdict on {step.pod}", interval=0.01)

    def _provision(self, pod):
        """Makes a zonal volume for each of the pod's claims that the scheduler has just chosen a node for."""
        for source in filter(None, (volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", []))):
            claim = self.api.get("PersistentVolumeClaim", f"{pod['metadata']['namespace']}/{source['claimName']}")
            node = claim["metadata"].get("annotations", {}).get(SELECTED_NODE)
            if node and claim["metadata"]["uid"] not in self.provisioned and not claim["spec"].get("volumeName"):
                self.provisioned.add(claim["metadata"]["uid"])
                driver = self.api.get("StorageClass", claim["spec"]["storageClassName"])["provisioner"]
                self.api.create(_volume(claim, driver, self.api.get("Node", node)["metadata"]["labels"][ZONE]))


def _replacement(pod, name):
    kept = {field: value for field, value in pod["metadata"].items() if field in INHERITED}
    spec = {field: value for field, value in pod["spec"].items() if field != "nodeName"}
    return {"kind": "Pod", "metadata": kept | {"name": name}, "spec": spec}


def _volume(claim, driver, zone):
    name = f"pvc-{claim['metadata']['uid']}"
    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    spec = {
        "accessModes": claim["spec"]["accessModes"],
        "capacity": claim["spec"]["resources"]["requests"],
        "storageClassName": claim["spec"]["storageClassName"],
        "claimRef": {field: claim["metadata"][field] for field in ("namespace", "name", "uid")},
        "csi": {"driver": driver, "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
    }
    return {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
