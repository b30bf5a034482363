"""Which plugins run at each extension point, once a profile's lists are merged with the defaults."""

from collections.abc import Collection, Mapping

from kubeplace.model.errors import InputError
from kubeplace.solver.greedy.configuration.schema import ExtensionPoint, PluginSet
from kubeplace.solver.greedy.profile import DEFAULT_WEIGHTS

_FILTERS = ("preFilter", "filter")
_SCORES = ("preScore", "score")
BUILT_IN: dict[str, tuple[str, ...]] = {
    "SchedulingGates": ("preEnqueue",),
    "PrioritySort": ("queueSort",),
    "NodeUnschedulable": ("filter",),
    "NodeName": ("filter",),
    "TaintToleration": ("filter", *_SCORES),
    "NodeAffinity": _FILTERS + _SCORES,
    "NodePorts": _FILTERS,
    "NodeResourcesFit": _FILTERS + _SCORES,
    "VolumeRestrictions": _FILTERS,
    "NodeVolumeLimits": _FILTERS,
    "VolumeBinding": (*_FILTERS, *_SCORES, "reserve", "preBind"),
    "VolumeZone": _FILTERS,
    "PodTopologySpread": _FILTERS + _SCORES,
    "InterPodAffinity": _FILTERS + _SCORES,
    "DynamicResources": ("preEnqueue", *_FILTERS, "postFilter", "score", "reserve", "preBind"),
    "DefaultPreemption": ("preEnqueue", "postFilter"),
    "NodeResourcesBalancedAllocation": _SCORES,
    "ImageLocality": ("score",),
    "DefaultBinder": ("bind",),
}
"""The default multiPoint list, with the points that each plugin implements."""
_NEEDS_PRE_FILTER = frozenset(BUILT_IN) - {
    "NodeUnschedulable",
    "NodeName",
    "TaintToleration",
    "NodeAffinity",
    "NodeVolumeLimits",
    "VolumeZone",
}
_NEEDS_PRE_SCORE = frozenset({"TaintToleration", "PodTopologySpread", "InterPodAffinity"})


class ExtensionPoints:
    def __init__(self, sets: Mapping[ExtensionPoint, PluginSet], custom: Collection[str], where: str) -> None:
        """Every enabled plugin must be built in or among `custom`."""
        self._sets = sets
        self._points = BUILT_IN | dict.fromkeys(custom, _FILTERS + _SCORES)
        given = sets.get("multiPoint", PluginSet())
        dropped = {entry.name for entry in given.disabled}
        self._multi = {name: DEFAULT_WEIGHTS.get(name, 0) for name in BUILT_IN if not dropped & {name, "*"}}
        self._multi |= {entry.name: entry.weight for entry in given.enabled}
        self._validate(where)

    def at(self, point: ExtensionPoint) -> dict[str, int]:
        """The plugins in order, with their weights. A weight that is not given is 1, not the default weight."""
        given = self._sets.get(point, PluginSet())
        own, dropped = {entry.name: entry.weight for entry in given.enabled}, {entry.name for entry in given.disabled}
        inherited = {n: w for n, w in self._multi.items() if point in self._points[n] and not dropped & {n, "*"}}
        merged = {name: weight for name, weight in own.items() if name in inherited}
        merged |= {name: weight for name, weight in inherited.items() if name not in own} | own
        return {name: weight or 1 for name, weight in merged.items()}

    def _validate(self, where: str) -> None:
        for point, given in self._sets.items():
            names = [entry.name for entry in given.enabled]
            for name in names:
                if names.count(name) > 1:
                    raise InputError(f"{where}: {name} is enabled twice at {point}")
                if point != "multiPoint" and point not in self._points[name]:
                    raise InputError(f"{where}: {name} does not run at {point}")
        if not self.at("queueSort") or not self.at("bind"):
            raise InputError(f"{where}: kube-scheduler does not start without PrioritySort and DefaultBinder")
        stages: list[tuple[ExtensionPoint, ExtensionPoint, frozenset[str]]] = [
            ("filter", "preFilter", _NEEDS_PRE_FILTER),
            ("score", "preScore", _NEEDS_PRE_SCORE),
        ]
        for point, before, needs in stages:
            for name in sorted(needs.intersection(self.at(point)).difference(self.at(before))):
                raise InputError(f"{where}: {name} is on at {point} but off at {before}, so it would fail every pod")
