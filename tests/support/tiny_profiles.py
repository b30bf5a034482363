"""Scheduler configurations that between them use every argument of the score plugins."""

from dataclasses import replace

import numpy as np

from kubeplace.solver.greedy.config import Profile, SchedulerConfig, Strategy, scheduler_config_from
from kubeplace.solver.greedy.framework import FixedPlugin
from tests.support.tiny import GPU, HOST, ZONE


class CheapDisks(FixedPlugin):
    name = "CheapDisks"

    def node_scores(self, pod):
        wanted = "ssd" if pod.metadata.labels["tier"] == "front" else "hdd"
        return np.array([7 * (node.metadata.labels["disk"] == wanted) for node in self.cluster.nodes])


def _config(plugins=None, **arguments):
    profile = {"plugins": plugins or {}, "pluginConfig": [{"name": n, "args": a} for n, a in arguments.items()]}
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return scheduler_config_from(header | {"profiles": [profile]})


def _ratio(*points):
    shape = [{"utilization": utilization, "score": score} for utilization, score in points]
    return {"scoringStrategy": {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}}}


_RESOURCES = [{"name": "cpu", "weight": 3}, {"name": "memory", "weight": 1}, {"name": GPU, "weight": 5}]
_SOFT = {"whenUnsatisfiable": "ScheduleAnyway"}
_ON_SSD = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}
_LAX = Profile(name="other", strategy=Strategy.MOST_ALLOCATED, ignored_resources=frozenset({GPU}))
_SKIPPED = ("NodePorts", "TaintToleration", "InterPodAffinity", "PodTopologySpread")

PROFILES = {
    "default": SchedulerConfig(),
    "most-allocated": _config(NodeResourcesFit={"scoringStrategy": {"type": "MostAllocated"}}),
    "ratio": _config(NodeResourcesFit=_ratio((0, 1), (60, 10), (90, 3))),
    "gpu-weights": _config(
        NodeResourcesFit={"scoringStrategy": {"type": "LeastAllocated", "resources": _RESOURCES}},
        NodeResourcesBalancedAllocation={"resources": [{"name": name} for name in ("cpu", "memory", GPU)]},
    ),
    "plugin-weights": _config(
        plugins={
            "score": {
                "enabled": [{"name": "NodeResourcesFit", "weight": 9}, {"name": "ImageLocality", "weight": 4}],
                "disabled": [{"name": "NodeResourcesBalancedAllocation"}],
            }
        },
        InterPodAffinity={"hardPodAffinityWeight": 60},
    ),
    "own-defaults": _config(
        PodTopologySpread={
            "defaultingType": "List",
            "defaultConstraints": [_SOFT | {"topologyKey": key, "maxSkew": 1} for key in (HOST, ZONE)],
        },
        InterPodAffinity={"ignorePreferredTermsOfExistingPods": True},
        NodeAffinity={
            "addedAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 5, "preference": _ON_SSD}]}
        },
    ),
    "version-1.30": SchedulerConfig(version=(1, 30, 0)),
    "version-1.36": SchedulerConfig(version=(1, 36, 0)),
    "two-profiles": SchedulerConfig(
        (Profile(), replace(_LAX, filters=tuple(f for f in _LAX.filters if f not in _SKIPPED)))
    ),
    "user-plugin": SchedulerConfig().with_plugin(CheapDisks, 3),
}
