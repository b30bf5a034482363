"""The scheduler configurations that the differential test runs under."""

from tests.support.builders import HOST, REQUIRED, ZONE, node_selector

GPU = "example.com/gpu"
FPGA = "acme.io/fpga"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def _profile(name="default-scheduler", plugins=None, **arguments):
    config = [{"name": plugin, "args": args} for plugin, args in arguments.items()]
    return {"schedulerName": name, "plugins": plugins or {}, "pluginConfig": config}


def _named(*names, **weights):
    return [{"name": name} for name in names] + [{"name": name, "weight": weight} for name, weight in weights.items()]


def _shape(*points):
    return [{"utilization": utilization, "score": score} for utilization, score in points]


def _constraint(key, skew, when, **fields):
    return {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": when, **fields}


_PACKING = _profile(
    plugins={"score": {"enabled": _named(NodeResourcesFit=5)}},
    NodeResourcesFit={
        "scoringStrategy": {"type": "MostAllocated", "resources": _named("memory", "pods", cpu=2, **{GPU: 5})},
        "ignoredResourceGroups": ["acme.io"],
    },
    NodeResourcesBalancedAllocation={"resources": _named("cpu", "memory", GPU, "ephemeral-storage")},
)
_RATIO = _profile(
    NodeResourcesFit={
        "scoringStrategy": {
            "type": "RequestedToCapacityRatio",
            "resources": _named("cpu", memory=3, **{"ephemeral-storage": 2, FPGA: 4}),
            "requestedToCapacityRatio": {"shape": _shape((10, 0), (45, 10), (77, 3), (90, 0))},
        },
        "ignoredResources": [GPU, "cpu"],
    },
    NodeResourcesBalancedAllocation={"resources": _named(GPU, "cpu")},
    InterPodAffinity={"hardPodAffinityWeight": 0},
)
_DEFAULTS = _profile(
    PodTopologySpread={
        "defaultingType": "List",
        "defaultConstraints": [
            _constraint(ZONE, 2, "DoNotSchedule", nodeTaintsPolicy="Honor"),
            _constraint("rack", 1, "ScheduleAnyway"),
            _constraint(HOST, 2, "ScheduleAnyway"),
        ],
    },
    InterPodAffinity={"hardPodAffinityWeight": 37},
    NodeAffinity={
        "addedAffinity": {
            REQUIRED: node_selector("rack", "r0", operator="NotIn"),
            PREFERRED: [{"weight": 13, "preference": node_selector("pool", "a")["nodeSelectorTerms"][0]}],
        }
    },
)
_REORDERED = _profile(
    plugins={
        "multiPoint": {"enabled": _named("TaintToleration", ImageLocality=7), "disabled": _named("NodeUnschedulable")},
        "filter": {
            "enabled": _named("InterPodAffinity", "NodeResourcesFit"),
            "disabled": _named("NodeAffinity", "VolumeZone"),
        },
        "score": {"enabled": _named("PodTopologySpread"), "disabled": _named("NodeResourcesBalancedAllocation")},
    },
    InterPodAffinity={"ignorePreferredTermsOfExistingPods": True},
    PodTopologySpread={"defaultingType": "List"},
)
_SPARSE = _profile(
    "sparse",
    plugins={
        "multiPoint": {"disabled": _named("DynamicResources", "TaintToleration")},
        "score": {"disabled": _named("*"), "enabled": _named(NodeAffinity=4, NodeResourcesFit=2)},
    },
)
_PATIENT = _profile(
    "patient",
    plugins={
        "postFilter": {"disabled": _named("DefaultPreemption")},
        "multiPoint": {"disabled": _named("VolumeBinding")},
    },
    NodeResourcesFit={"scoringStrategy": {"type": "LeastAllocated", "resources": _named("example.com/absent")}},
    NodeResourcesBalancedAllocation={"resources": _named(GPU)},
)

CONFIGURATIONS = {
    "default": {},
    "most-allocated": {"profiles": [_PACKING]},
    "capacity-ratio": {"profiles": [_RATIO]},
    "pod-defaults": {"profiles": [_DEFAULTS]},
    "three-profiles": {"profiles": [_REORDERED, _SPARSE, _PATIENT]},
    "storage-scoring": {"profiles": [_profile(VolumeBinding={"shape": _shape((0, 9), (60, 2), (100, 10))})]},
    # With more than one worker, which nodes are sampled is a race.
    "sampling": {"percentageOfNodesToScore": 0, "parallelism": 1},
}


def document(name):
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return header | {"percentageOfNodesToScore": 100} | CONFIGURATIONS[name]
