"""A seeded cluster, and the pods that are then scheduled on it one by one."""

from dataclasses import dataclass

from tests.fidelity import configurations
from tests.fidelity.configurations import FPGA, GPU
from tests.fidelity.dice import Dice
from tests.fidelity.random_pods import APPS, EFFECTS, IMAGES, NAMESPACES, NODE_LABELS, TAINT_KEYS, RandomPods
from tests.fidelity.random_storage import BETA_REGION, BETA_ZONE, DELETED, EBS_ZONE, REGION, ZONES, RandomStorage
from tests.support.builders import ZONE, kube, manifest, node, node_selector, pod, taint

_BASE = {"resources": 0.05, "nodes": 0.15, "pods": 0.08, "spread": 0.12, "ports": 0.04, "volumes": 0.08, "load": 2}
THEMES = {
    "resources": _BASE | {"resources": 0.25, "ports": 0.3},
    "topology": _BASE | {"nodes": 0.4, "pods": 0.2, "spread": 0.55},
    "affinity": _BASE | {"pods": 0.5},
    "volumes": _BASE | {"volumes": 0.8},
    "crowded": _BASE | {"pods": 0.15, "spread": 0.3, "ports": 0.1, "volumes": 0.15, "load": 6},
    "mixed": {"resources": 0.12, "nodes": 0.3, "pods": 0.2, "spread": 0.3, "ports": 0.1, "volumes": 0.3, "load": 3},
}
PRIORITIES = (-5, 0, 0, 10, 100, 1000)
OWNERS = ("ReplicaSet", "StatefulSet", "ReplicationController", "DaemonSet")


@dataclass
class Probe:
    pod: dict
    nominated: str | None
    stays_nominated: bool
    """Whether it is left to hold its room, if it preempts."""


class Scenario:
    def __init__(self, seed, configuration, theme, version=(1, 34, 3), probes=60):
        self.name = f"{configuration}/{theme}/{seed}"
        self.configuration = configuration
        self._dice = dice = Dice(self.name)
        self._version, self._rates = version, THEMES[theme]
        count = dice.randint(130, 260) if configuration == "sampling" else dice.one(3, 5, 6, 8, 8, 10, 14)
        self._nodes = [f"n{index:03}" for index in range(count)]
        self._pods = RandomPods(dice, version, self._nodes, self._rates)
        self._storage = RandomStorage(dice, version, self._nodes[:14])
        self._preempted_on = []
        self._starts = iter(dice.sample(range(3600), 3600))
        self.objects = [*map(self._node, self._nodes), *self._surroundings()]
        load = min(count, 14) * self._rates["load"]
        self.objects += [self._running(f"r{index}") for index in range(load)]
        self.probes = [self._probe(f"p{index}") for index in range(probes)]
        self.objects += self._storage.objects
        self.queue = [self._queued(f"q{index}") for index in range(8)]
        """Pods that fit nowhere and wait when the scheduler starts, which shows the order of its queue."""

    def _node(self, name):
        dice, zone = self._dice, self._dice.choice(ZONES)
        labels = dice.one(*[{ZONE: zone, REGION: "east"}] * 6, {ZONE: zone}, {BETA_ZONE: zone, BETA_REGION: "east"}, {})
        labels = labels | dice.maybe(0.7, **{EBS_ZONE: dice.one(zone, ZONES[0])})
        labels |= {key: dice.choice(values) for key, values in NODE_LABELS.items() if dice.chance(0.85)}
        extra = dice.maybe(0.6, **{GPU: dice.one("0", "2", "8")}) | dice.maybe(0.5, **{FPGA: "3"})
        extra |= dice.maybe(0.8, **{"ephemeral-storage": "20Gi"}) | dice.maybe(0.5, **{"hugepages-2Mi": "256Mi"})
        taints = [
            taint(key, dice.one("x", "y", ""), effect)
            for key in TAINT_KEYS[:2]
            for effect in EFFECTS
            if dice.chance(0.2 if effect == "PreferNoSchedule" else 0.04)
        ]
        size = dice.one("4", "3900m", "8", "8", "16"), dice.one("8Gi", "15000Mi", "32G"), dice.one(5, 12, 110, 110)
        item = node(name, *size, labels=labels, extra=extra, taints=taints, unschedulable=dice.chance(0.06))
        sizes = {"big:1": 800, "big:latest": 450, "registry:5000/tool:latest": 300, "small:2": 20, IMAGES[4]: 2900}
        images = [{"names": [image], "sizeBytes": sizes[image] * 2**20 + 7} for image in dice.some(sizes, 0, 4)]
        item["status"] |= {"images": images, "capacity": item["status"]["allocatable"]}
        return item

    def _surroundings(self):
        dice = self._dice
        yield kube(
            "RuntimeClass", "sandbox", handler="sandbox", overhead={"podFixed": {"cpu": "120m", "memory": "90Mi"}}
        )
        for namespace, labels in NAMESPACES.items():
            yield kube("Namespace", namespace, labels=labels)
            selectors = [{"app": app} for app in APPS] + [{"track": "v1"}, None]
            for index, selector in enumerate(dice.some(selectors, 1, 3)):
                yield kube("Service", f"s{index}", namespace=namespace, spec={"selector": selector})
            for index in range(dice.randint(0, 3)):
                spec = {"selector": self._pods.selector({}).get("labelSelector"), "maxUnavailable": 1}
                status = {"disruptionsAllowed": dice.one(0, 0, 1, 2), "disruptedPods": {f"r{index}": DELETED}}
                yield kube("PodDisruptionBudget", f"b{index}", namespace=namespace, spec=spec, status=status)
        for app, kind in zip(APPS, dice.sample(OWNERS, 4), strict=True):
            yield manifest(kind, app, namespace="red")
        for zone in ZONES if self._version >= (1, 34) else ():
            where = dice.maybe(0.8, nodeSelector=node_selector(ZONE, zone))
            # A claim that nobody has reserved would be deallocated when its pod fits nowhere.
            status = {"allocation": where, "reservedFor": [{"resource": "pods", "name": "other", "uid": "other"}]}
            status["allocation"]["devices"] = {"results": []}
            yield kube("ResourceClaim", zone, namespace="red", spec={"devices": {}}, status=status)

    def _pod(self, name, node_name):
        dice, labels = self._dice, self._pods.labels()
        namespace = dice.one("red", "red", "red", "red", "green", "blue")
        spec = self._pods.spec(labels) | {"priority": dice.choice(PRIORITIES)}
        if dice.chance(self._rates["volumes"]):
            spec["volumes"], waits = self._storage.volumes(name, namespace, node_name)
            # Such a pod never finishes binding here, so it must never be a victim.
            spec |= {"priority": PRIORITIES[-1]} if waits else {}
        # Which of two equally important pods is a victim is arbitrary, so all start times differ.
        minute, second = divmod(next(self._starts), 60)
        status = {"startTime": f"2026-01-01T00:{minute:02}:{second:02}Z"}
        item = kube("Pod", name, namespace=namespace, labels=labels, spec=spec, status=status)
        if dice.chance(0.5):
            owner = {"kind": dice.choice(OWNERS), "name": labels.get("app", "web"), "controller": dice.chance(0.9)}
            item["metadata"]["ownerReferences"] = [owner]
        return item

    def _running(self, name):
        dice, node_name = self._dice, self._dice.choice(self._nodes[:14])
        item = self._pod(name, node_name)
        item["spec"]["nodeName"] = node_name
        status = item["status"]
        status |= {"phase": dice.one(*["Running"] * 20, "Pending", "Succeeded", "Failed"), "conditions": []}
        if status["phase"] == "Running" and dice.chance(0.1):
            item["metadata"]["deletionTimestamp"] = DELETED
            preempted = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
            status["conditions"] += [preempted] * dice.chance(0.6)
            self._preempted_on.append(node_name)
        if self._version >= (1, 33) and dice.chance(self._rates["resources"]):
            held = {"resources": {"requests": {"cpu": dice.one("50m", "2")}}, "allocatedResources": {"memory": "2Gi"}}
            status["containerStatuses"] = [{"name": "c0", "image": "big:1", "imageID": "", **held}]
            status["conditions"] += [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}] * (
                dice.chance(0.4)
            )
        return item

    def _queued(self, name):
        dice = self._dice
        spec = {"priority": dice.choice(PRIORITIES), "preemptionPolicy": "Never"}
        spec |= dice.maybe(0.25, schedulingGates=[{"name": "never"}]) | dice.maybe(0.1, schedulerName="another")
        absent = dice.one({"resourceClaimName": "absent"}, {"resourceClaimTemplateName": "devices"})
        spec |= dice.maybe(0.15 * (self._version >= (1, 34)), resourceClaims=[{"name": "device", **absent}])
        return pod(name, "1000", namespace=dice.choice(list(NAMESPACES)), **spec)

    def _probe(self, name):
        dice, item = self._dice, self._pod(name, None)
        spec = item["spec"]
        profiles = configurations.CONFIGURATIONS[self.configuration].get("profiles")
        spec |= {"schedulerName": dice.choice(profiles)["schedulerName"]} if profiles else {}
        # Without VolumeBinding, a faulty ephemeral volume gets onto a node, where it makes NodeVolumeLimits fail.
        if spec.get("schedulerName") == "patient" and any("ephemeral" in volume for volume in spec.get("volumes", ())):
            del spec["schedulerName"]
        # Among more than 100 nodes, which are tried for preemption is random.
        spec |= dice.maybe(1 if self.configuration == "sampling" else 0.1, preemptionPolicy="Never")
        if self._version >= (1, 34) and item["metadata"]["namespace"] == "red":
            spec |= dice.maybe(0.05, resourceClaims=[{"name": "device", "resourceClaimName": dice.choice(ZONES)}])
            if dice.chance(0.03):
                spec["resourceClaims"] = [{"name": "device", "resourceClaimTemplateName": "devices"}]
                item["status"]["resourceClaimStatuses"] = [{"name": "device"}]
        nominated = dice.choice(dice.one(self._nodes, self._preempted_on or self._nodes)) if dice.chance(0.12) else None
        return Probe(item, nominated, dice.chance(0.4))
