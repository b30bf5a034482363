"""Seeded clusters that mix every rule, small enough for brute force by default."""

import copy
import random
from dataclasses import dataclass

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
GPU = "example.com/gpu"
DRIVER = "disk.example.com"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

HARD_RULES = (
    *("gpu", "node-selector", "node-affinity", "toleration", "host-port", "anti-affinity", "affinity", "spread"),
    *("bound-volume", "local-volume", "provisioned-volume", "shared-claim", "inline-disk", "device"),
    *("priority", "budget", "grown-template", "init-container"),
)
ODD_RULES = ("nominated", "unready", "stateful", "attached", "changed-template", "daemon", "other-profile")
"""What makes the translation inexact, or changes which pods may move."""
TYING_RULES = ("spread", "affinity", "anti-affinity")
SOFT_RULES = ("preferred-node", "preferred-pod", "soft-spread", "image", "no-requests")


@dataclass(frozen=True)
class Recipe:
    """How many nodes and pods to make, and how thickly to lay on which rules."""

    nodes: int = 3
    pending: int = 4
    running: int = 0
    """Running pods of a ReplicaSet."""
    bare: int = 2
    """Running pods with no controller, which never move."""
    workloads: int = 3
    rules: tuple[str, ...] = HARD_RULES + SOFT_RULES
    rules_per_workload: int = 2
    cpus: tuple[int, ...] = (2, 2, 3, 4)
    odd_nodes: float = 0.12
    """The chance of each oddity: a taint, a cordon, no zone, few pod slots, an attach limit."""


def tiny_objects(seed, recipe):
    return _Maker(seed, recipe).make()


def _object(kind, name, namespace=None, api="v1", labels=None, **fields):
    metadata = {"name": name, "uid": f"uid-{kind}-{name}", "labels": labels or {}}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


def _node_terms(key, values, operator="In"):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]}


def _owner_kind(rules):
    return "DaemonSet" if "daemon" in rules else "StatefulSet" if "stateful" in rules else "ReplicaSet"


def _millicores(pod):
    return int(pod["spec"]["containers"][0]["resources"].get("requests", {}).get("cpu", "0m")[:-1])


class _Maker:
    def __init__(self, seed, recipe):
        self.random = random.Random(seed)
        self.recipe = recipe
        self.zones = ["a", "b", "c"][: 2 if recipe.nodes < 5 else 3]
        self.apps = [f"app{i}" for i in range(recipe.workloads)]
        self.namespace_of = {app: "other" if self.chance(0.15) else "default" for app in self.apps}
        self.objects = [_object("Namespace", name, labels={"team": name}) for name in ("default", "other")]
        self.nodes = []
        self.free_cpu = {}
        self.is_autoscaled = seed % 5 == 4

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def make(self):
        recipe = self.recipe
        for index in range(recipe.nodes):
            self.add_node(index)
        self.add_storage()
        roles = {app: [] for app in self.apps}
        for role in ["bare"] * recipe.bare + ["running"] * recipe.running + ["pending"] * recipe.pending:
            roles[self.pick(*self.apps)].append(role)
        for app in self.apps:
            self.add_workload(app, roles[app])
        return self.objects

    def add_node(self, index):
        name, odd, cpu = f"n{index}", self.recipe.odd_nodes, self.pick(*self.recipe.cpus)
        labels = {HOST: name, "disk": self.pick("ssd", "hdd")}
        if not self.chance(odd / 2):
            labels[ZONE] = self.zones[index % len(self.zones)]
        allocatable = {"cpu": str(cpu), "memory": f"{cpu * self.pick(2, 4)}Gi", "pods": "110"}
        if self.chance(odd):
            allocatable["pods"] = str(cpu)
        if self.chance(0.6):
            allocatable[GPU] = str(self.pick(1, 2))
        spec = {"unschedulable": self.chance(odd / 2)}
        if self.chance(odd * 2):
            effect = self.pick("NoSchedule", "NoExecute", "PreferNoSchedule", "PreferNoSchedule")
            spec["taints"] = [{"key": "pool", "value": "special", "effect": effect}]
        images = [{"names": ["big:1"], "sizeBytes": 900 << 20}] if self.chance(0.4) else []
        node = _object("Node", name, labels=labels, spec=spec, status={"allocatable": allocatable, "images": images})
        self.nodes.append(node)
        self.free_cpu[name] = cpu * 1000
        drivers = [{"name": DRIVER, "nodeID": name, "allocatable": {"count": 1 if self.chance(odd * 3) else 20}}]
        self.objects += [node, _object("CSINode", name, api="storage.k8s.io/v1", spec={"drivers": drivers})]

    def add_storage(self):
        delayed = {"api": "storage.k8s.io/v1", "volumeBindingMode": "WaitForFirstConsumer"}
        zones = self.random.sample(self.zones, self.pick(1, 2))
        topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}]
        self.objects += [
            _object("StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **delayed),
            _object("StorageClass", "cloud", provisioner=DRIVER, allowedTopologies=topologies, **delayed),
        ]
        for index in range(self.recipe.nodes):
            where = self.pick((HOST, [self.pick(*self.free_cpu)]), (HOST, [f"n{index}"]), (ZONE, [self.zones[0]]))
            self.add_volume(f"local-{index}", "local", self.pick(1, 2, 3), "Available", nodeAffinity=where)

    def add_volume(self, name, storage_class, size, phase, labels=None, nodeAffinity=None, **spec):
        spec |= {"storageClassName": storage_class, "capacity": {"storage": f"{size}Gi"}}
        spec["accessModes"] = ["ReadWriteOnce", "ReadWriteMany"]
        if nodeAffinity:
            spec["nodeAffinity"] = {"required": _node_terms(*nodeAffinity)}
        self.objects.append(_object("PersistentVolume", name, labels=labels, spec=spec, status={"phase": phase}))

    def add_claim(self, name, namespace, storage_class, mode="ReadWriteOnce", bound_in=None):
        """Returns the pod's volume. `bound_in` is a node's labels: the claim is bound to a disk in its zone."""
        volume = {"name": name, "persistentVolumeClaim": {"claimName": name}}
        if any(o["kind"] == "PersistentVolumeClaim" and o["metadata"]["name"] == name for o in self.objects):
            return volume
        resources = {"requests": {"storage": f"{self.pick(1, 2)}Gi"}}
        spec = {"storageClassName": storage_class, "accessModes": [mode], "resources": resources}
        claim = _object("PersistentVolumeClaim", name, namespace, spec=spec)
        if bound_in is not None:
            spec["volumeName"] = name
            claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            zone = bound_in.get(ZONE)
            where = self.pick({"labels": {ZONE: zone}}, {"nodeAffinity": (ZONE, [zone])}) if zone else {}
            self.add_volume(name, "cloud", 2, "Bound", csi={"driver": DRIVER, "volumeHandle": name}, **where)
        self.objects.append(claim)
        return volume

    def add_workload(self, app, roles):
        rules = self.random.sample(self.recipe.rules, min(self.recipe.rules_per_workload, len(self.recipe.rules)))
        # The rules that tie pods to one another hold most of the faults, so they get a second chance.
        tying = [rule for rule in TYING_RULES if rule in self.recipe.rules]
        if tying and self.chance(0.4):
            rules.append(self.pick(*tying))
        namespace, labels = self.namespace_of[app], {"app": app, "tier": self.pick("front", "back")}
        requests = {"cpu": f"{self.pick(250, 500, 700, 1000, 1500)}m", "memory": f"{self.pick(256, 1024, 2500)}Mi"}
        spec = {"containers": [{"name": "main", "image": "small:1", "resources": {"requests": requests}}]}
        for rule in rules:
            self.add_rule(rule, app, spec)
        template = {"metadata": {"labels": labels}, "spec": copy.deepcopy(spec)}
        if "grown-template" in rules:
            template["spec"]["containers"][0]["resources"] = {"requests": requests | {"cpu": "1600m"}}
        if "changed-template" in rules:
            self.add_rule(self.pick(*TYING_RULES, "node-selector", "host-port"), app, template["spec"])
        selector = {"matchLabels": {"app": app}}
        replicas = len(roles) - roles.count("bare")
        owner = {"replicas": replicas, "selector": selector, "template": template}
        self.objects.append(_object(_owner_kind(rules), app, namespace, "apps/v1", spec=owner))
        if "budget" in rules:
            budget = {"selector": selector, "maxUnavailable": self.pick(1, 2, 3)}
            self.objects.append(_object("PodDisruptionBudget", app, namespace, "policy/v1", spec=budget))
        shared = self.pick(("cloud", "ReadWriteMany"), ("local", "ReadWriteMany"), ("cloud", "ReadWriteOncePod"))
        for index, role in enumerate(roles):
            pod = _object("Pod", f"{app}-{index}", namespace, labels=dict(labels), spec=copy.deepcopy(spec))
            if self.is_autoscaled and (cpu := _millicores(pod)):
                pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = f"{cpu + (0, 300, -200)[index % 3]}m"
            self.add_pod(pod, app, role, rules, shared)

    def add_pod(self, pod, app, role, rules, shared):
        metadata, spec = pod["metadata"], pod["spec"]
        name, namespace = metadata["name"], metadata["namespace"]
        if role != "bare":
            owner = {"apiVersion": "apps/v1", "kind": _owner_kind(rules), "name": app, "controller": True}
            metadata["ownerReferences"] = [owner | {"uid": f"uid-{owner['kind']}-{app}"}]
        elif self.chance(0.15):
            metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
        # Running pods ignore every rule but cpu, so the input often breaks some, as real ones do.
        roomy = [node for node in self.nodes if self.free_cpu[node["metadata"]["name"]] >= _millicores(pod)]
        node = self.pick(*(roomy or self.nodes))["metadata"]
        runs_in = None if role == "pending" else node["labels"]
        pod["status"] = {"phase": "Pending"}
        if runs_in:
            spec["nodeName"] = node["name"]
            self.free_cpu[node["name"]] -= _millicores(pod)
            pod["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            if "unready" in rules and self.chance(0.5):
                pod["status"]["conditions"][0]["status"] = "False"
        elif "nominated" in rules:
            pod["status"]["nominatedNodeName"] = self.pick(*self.free_cpu)
        volumes = spec.setdefault("volumes", [])
        if "bound-volume" in rules or "attached" in rules:
            volumes.append(self.add_claim(f"bound-{name}", namespace, "cloud", bound_in=node["labels"]))
        if "attached" in rules:
            attached = {
                "attacher": DRIVER,
                "nodeName": node["name"],
                "source": {"persistentVolumeName": f"bound-{name}"},
            }
            self.objects.append(_object("VolumeAttachment", name, api="storage.k8s.io/v1", spec=attached))
        if "local-volume" in rules:
            volumes.append(self.add_claim(f"local-{name}", namespace, "local", bound_in=runs_in))
        if "provisioned-volume" in rules:
            volumes.append(self.add_claim(f"new-{name}", namespace, "cloud", bound_in=runs_in))
        if "shared-claim" in rules:
            volumes.append(self.add_claim(f"shared-{app}", namespace, *shared, bound_in=runs_in))
        if "device" in rules:
            allocation = {"allocation": {"nodeSelector": _node_terms("disk", [node["labels"]["disk"]])}}
            self.objects.append(_object("ResourceClaim", name, namespace, "resource.k8s.io/v1", status=allocation))
            spec["resourceClaims"] = [{"name": "device", "resourceClaimName": name}]
        self.objects.append(pod)

    def selector(self, app):
        labels = self.pick({"app": app}, {"app": app}, {"app": self.pick(*self.apps)}, {"tier": "front"})
        return {"matchLabels": labels}

    def pod_term(self, app):
        scope = self.pick({}, {}, {}, {"namespaceSelector": {}}, {"namespaces": ["default"]})
        return {"labelSelector": self.selector(app), "topologyKey": self.pick(HOST, ZONE), **scope}

    def add_spread(self, app, spec, when):
        constraint = {"maxSkew": self.pick(1, 1, 2), "topologyKey": self.pick(HOST, ZONE), "whenUnsatisfiable": when}
        options = [{}, {}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"}]
        options += [{"minDomains": 3}] if when == "DoNotSchedule" else []
        constraints = spec.setdefault("topologySpreadConstraints", [])
        if not any(constraint.items() - {("maxSkew", constraint["maxSkew"])} <= c.items() for c in constraints):
            constraints.append(constraint | self.pick(*options) | {"labelSelector": self.selector(app)})

    def add_rule(self, rule, app, spec):
        container = spec["containers"][0]

        def affinity(kind):
            return spec.setdefault("affinity", {}).setdefault(kind, {})

        match rule:
            case "gpu":
                container["resources"].setdefault("requests", {"cpu": "0m"})[GPU] = "1"
            case "node-selector":
                spec["nodeSelector"] = {"disk": self.pick("ssd", "hdd")}
            case "node-affinity":
                affinity("nodeAffinity")[REQUIRED] = _node_terms(ZONE, ["a"], self.pick("In", "NotIn"))
            case "toleration":
                spec["tolerations"] = [self.pick({"operator": "Exists"}, {"key": "pool", "value": "special"})]
            case "host-port":
                port = {"containerPort": 80, "hostPort": 80, "hostIP": self.pick("", "", "10.0.0.1", "10.0.0.2")}
                container["ports"] = [port]
            case "anti-affinity":
                affinity("podAntiAffinity").setdefault(REQUIRED, []).append(self.pod_term(app))
            case "affinity":
                affinity("podAffinity").setdefault(REQUIRED, []).append(self.pod_term(self.pick(*self.apps)))
            case "spread":
                self.add_spread(app, spec, "DoNotSchedule")
            case "inline-disk":
                spec["volumes"] = [{"name": "disk", "gcePersistentDisk": {"pdName": "d", "readOnly": self.chance(0.5)}}]
            case "priority":
                spec["priority"] = self.pick(-5, 10, 1000)
            case "init-container":
                init = {"name": "init", "image": "small:1", "resources": {"requests": {"memory": "1500Mi"}}}
                spec["initContainers"] = [init | self.pick({}, {"restartPolicy": "Always"})]
            case "preferred-node":
                wishes = self.random.sample([("disk", ["ssd"]), (ZONE, ["b"])], self.pick(1, 2))
                affinity("nodeAffinity")[PREFERRED] = [
                    {"weight": self.pick(10, 50), "preference": _node_terms(*wish)["nodeSelectorTerms"][0]}
                    for wish in wishes
                ]
            case "preferred-pod":
                term = {"weight": self.pick(10, 100), "podAffinityTerm": self.pod_term(app)}
                affinity(self.pick("podAffinity", "podAntiAffinity"))[PREFERRED] = [term]
            case "soft-spread":
                self.add_spread(app, spec, "ScheduleAnyway")
            case "image":
                container["image"] = "big:1"
            case "other-profile":
                spec["schedulerName"] = "other"
            case "no-requests":
                container["resources"] = {}
