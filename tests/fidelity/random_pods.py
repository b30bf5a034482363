"""Random pod specs that reach every branch of the plugins, but for volumes."""

from tests.fidelity.configurations import FPGA, GPU, PREFERRED
from tests.support.builders import HOST, REQUIRED, ZONE

APPS = ("web", "db", "cache", "queue")
NAMESPACES = {"red": {"team": "a"}, "green": {"team": "a", "stage": "test"}, "blue": {}}
IMAGES = ("big:1", "big", "registry:5000/tool", "small:2", "huge@sha256:" + "a" * 64, "nowhere:1")
TAINT_KEYS = ("dedicated", "spot", "node.kubernetes.io/unschedulable")
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
NODE_LABELS = {"pool": ("a", "b"), "rack": ("r0", "r1", "r2", ""), "generation": ("3", "5", "11", "new")}
KEYS = (HOST, HOST, ZONE, ZONE, "rack")


class RandomPods:
    def __init__(self, dice, version, node_names, rates):
        """`rates` holds how often a pod has each family of rules."""
        self.dice, self.version, self.node_names, self.rates = dice, version, node_names, rates

    def labels(self):
        dice = self.dice
        if dice.chance(0.05):
            return {}
        return {"app": dice.choice(APPS)} | dice.maybe(0.6, track=dice.one("v1", "v2"))

    def spec(self, labels):
        dice, rates = self.dice, self.rates
        affinity = (
            dice.maybe(rates["nodes"], nodeAffinity=self._node_affinity)
            | dice.maybe(rates["pods"] * 0.7, podAffinity=lambda: self._pod_affinity(labels, 0.4))
            | dice.maybe(rates["pods"], podAntiAffinity=lambda: self._pod_affinity(labels, 0.4))
        )
        return (
            self._containers()
            | {"affinity": affinity}
            | dice.maybe(rates["nodes"] / 3, nodeSelector={"pool": dice.one("a", "b")})
            | dice.maybe(0.5, tolerations=lambda: [self._toleration() for _ in range(dice.randint(1, 3))])
            | dice.maybe(rates["spread"], topologySpreadConstraints=lambda: self._constraints(labels))
        )

    def _requests(self):
        dice, rare = self.dice, self.rates["resources"]
        if dice.chance(0.08):
            return {}
        requests = dice.maybe(0.9, cpu=dice.one("0", "1m", "100m", "250m", "333m", "500m", "700m", "1", "1.5"))
        requests |= dice.maybe(0.9, memory=dice.one("0", "100M", "256Mi", "777Mi", "1Gi", "1500Mi", "3Gi", "1001m"))
        requests |= dice.maybe(rare / 4, cpu=dice.one("3", "5"))
        requests |= dice.maybe(rare, **{"ephemeral-storage": dice.one("1Gi", "7Gi")})
        limits = dice.maybe(rare, **{GPU: dice.one("0", "1", "2")}) | dice.maybe(rare / 2, **{FPGA: "1"})
        if "memory" in requests:
            limits |= dice.maybe(rare / 3, **{"hugepages-2Mi": "64Mi"})
        return {"requests": requests, "limits": limits}

    def _container(self, name, ports):
        dice = self.dice
        container = {"name": name, "image": dice.choice(IMAGES), "resources": self._requests()}
        if ports and dice.chance(self.rates["ports"]):
            address = dice.maybe(0.6, hostIP=dice.one("0.0.0.0", "10.0.0.1", "10.0.0.2", "::"))
            protocol = dice.maybe(0.3, protocol=dice.one("UDP", "TCP"))
            container["ports"] = [{"containerPort": 80, "hostPort": ports.pop(), **address, **protocol}]
        return container

    def _containers(self):
        dice, rare, ports = self.dice, self.rates["resources"], self.dice.sample((80, 443), 2)
        spec = {"containers": [self._container(f"c{index}", ports) for index in range(dice.one(1, 1, 1, 2))]}
        if dice.chance(0.1 + rare):
            spec["initContainers"] = [
                self._container(f"i{index}", ports) | dice.maybe(0.5, restartPolicy="Always")
                for index in range(dice.randint(1, 2))
            ]
        if self.version >= (1, 34) and dice.chance(rare / 2):
            for container in spec["containers"] + spec.get("initContainers", []):
                container["resources"] = dice.maybe(0.5, requests=dice.one({"cpu": "50m"}, {"memory": "64Mi"}))
            spec["resources"] = {"requests": dict(dice.some({"cpu": "900m", "memory": "1200Mi"}.items()))}
        return spec | dice.maybe(rare / 2, runtimeClassName="sandbox")

    def _toleration(self):
        dice = self.dice
        effect = dice.maybe(0.4, effect=dice.choice(EFFECTS))
        if dice.chance(0.15):
            return {"operator": "Exists"} | effect
        how = dice.one({"operator": "Exists"}, {"value": "x"}, {"operator": "Equal", "value": "y"}, {})
        return {"key": dice.choice(TAINT_KEYS)} | how | effect

    def _node_requirement(self):
        dice = self.dice
        operator = dice.one("In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
        if operator in ("Gt", "Lt"):
            return {"key": "generation", "operator": operator, "values": [dice.one("3", "5", "10")]}
        key = dice.choice(list(NODE_LABELS))
        return {"key": key, "operator": operator} | (
            {"values": dice.some(NODE_LABELS[key])} if "In" in operator else {}
        )

    def node_term(self, fields=0.15):
        dice = self.dice
        if dice.chance(0.03):
            return {}
        term = {"matchExpressions": [self._node_requirement() for _ in range(dice.one(1, 1, 2))]}
        if dice.chance(fields):
            names = [dice.choice(self.node_names) for _ in range(dice.one(1, 1, 2))]
            by_name = [
                {"key": "metadata.name", "operator": dice.one("In", "In", "NotIn"), "values": [n]} for n in names
            ]
            term = {"matchFields": by_name} | dice.maybe(0.3, **term)
        return term

    def _node_affinity(self):
        dice = self.dice
        fields = dice.one(0.05, 0.05, 0.9)
        required = {"nodeSelectorTerms": [self.node_term(fields) for _ in range(dice.randint(1, 3))]}
        preferred = [
            {"weight": dice.randint(1, 100), "preference": self.node_term()} for _ in range(dice.randint(1, 3))
        ]
        return dice.maybe(0.5, **{REQUIRED: required}) | dice.maybe(0.7, **{PREFERRED: preferred})

    def selector(self, labels):
        """A `labelSelector` field, or none."""
        dice = self.dice
        if dice.chance(0.1):
            return dice.one({}, {"labelSelector": {}})
        if dice.chance(0.7):
            app = labels["app"] if "app" in labels and dice.chance(0.6) else dice.choice(APPS)
            return {"labelSelector": {"matchLabels": {"app": app}}}
        operator = dice.one("In", "In", "NotIn", "Exists", "DoesNotExist")
        values = {"values": dice.some(APPS, 1, 3)} if "In" in operator else {}
        return {"labelSelector": {"matchExpressions": [{"key": "app", "operator": operator, **values}]}}

    def _pod_term(self, labels):
        dice = self.dice
        term = {"topologyKey": dice.choice(KEYS)} | self.selector(labels)
        term |= dice.maybe(0.15, namespaces=dice.some(NAMESPACES))
        absent = {"matchExpressions": [{"key": "stage", "operator": "DoesNotExist"}]}
        term |= dice.maybe(0.25, namespaceSelector=dice.one({}, {"matchLabels": {"team": "a"}}, absent, absent))
        if "labelSelector" in term:
            term |= dice.maybe(0.15, **{dice.one("matchLabelKeys", "mismatchLabelKeys"): ["track"]})
        return term

    def _pod_affinity(self, labels, required):
        dice = self.dice
        terms = [self._pod_term(labels) for _ in range(dice.one(1, 1, 2))]
        if dice.chance(required):
            return {REQUIRED: terms}
        return {PREFERRED: [{"weight": dice.randint(1, 100), "podAffinityTerm": term} for term in terms]}

    def _constraints(self, labels):
        dice, constraints = self.dice, []
        kinds = [(key, when) for key in (HOST, ZONE, "rack") for when in ("DoNotSchedule", "ScheduleAnyway")]
        for key, when in dice.some(kinds, 1, 3):
            constraint = {"topologyKey": key, "whenUnsatisfiable": when, "maxSkew": dice.one(1, 1, 2, 3)}
            constraint |= self.selector(labels)
            constraint |= dice.maybe(0.3, nodeAffinityPolicy=dice.one("Honor", "Ignore"))
            constraint |= dice.maybe(0.4, nodeTaintsPolicy=dice.one("Honor", "Honor", "Ignore"))
            constraint |= dice.maybe(0.3 * (when == "DoNotSchedule"), minDomains=dice.randint(1, 5))
            constraints.append(constraint | dice.maybe(0.2 * ("labelSelector" in constraint), matchLabelKeys=["track"]))
        return constraints
