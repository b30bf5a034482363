"""Runs one profile's plugins over a pod."""

from dataclasses import dataclass, field

from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import Check, Plugin, PodRejectedError, Rejection, Scorer
from kubeplace.solver.greedy.plugins.dynamic_resources import DynamicResources, resource_claims
from kubeplace.solver.greedy.plugins.scheduling_gates import gate_message
from kubeplace.solver.greedy.profile import Profile
from kubeplace.solver.greedy.registry import PLUGINS
from kubeplace.solver.greedy.state import ClusterState

PRE_ENQUEUE = "PreEnqueue"
"""Stands for the plugin in the rejection of a pod that never enters the queue."""


@dataclass(slots=True)
class Prepared:
    """What the plugins made of a pod."""

    checks: list[tuple[Plugin, Check]] = field(default_factory=list)
    rejection: Rejection | None = None
    """Set when no node is worth a look."""
    scorers: dict[str, Scorer] | None = None
    """Filled in when the pod is first scored."""

    def run(self, node: int) -> Rejection | None:
        """The first plugin that fails on the node supplies all the reasons."""
        for plugin, check in self.checks:
            if not check.passes(node):
                return self._rejection_by(plugin, check, node)
        return self.rejection

    def _rejection_by(self, plugin: Plugin, check: Check, node: int) -> Rejection:
        failed = [check]
        if plugin.reports_all:
            failed = [other for owner, other in self.checks if owner is plugin and not other.passes(node)]
        reasons = tuple(dict.fromkeys([item.reason_on(node) for item in failed]))
        return Rejection(plugin.name, reasons, all(item.resolvable_on(node) for item in failed))


class Pipeline:
    def __init__(self, state: ClusterState, profile: Profile) -> None:
        self.profile = profile
        self._cluster = state.cluster
        known = PLUGINS | {plugin.name: plugin for plugin in profile.custom}
        enabled = {*profile.filters, *profile.pre_filter_only, *profile.weights}
        self.plugins = {name: kind(state, profile) for name, kind in known.items() if name in enabled}
        self._pre_filters = [
            plugin for name, plugin in self.plugins.items() if name in profile.filters + profile.pre_filter_only
        ]

    def _held(self, pod: Pod) -> str | None:
        if self.profile.scheduling_gates and (message := gate_message(pod)):
            return message
        if pod.spec.resource_claims and DynamicResources.name in self.plugins:
            try:
                resource_claims(self._cluster, pod)
            except PodRejectedError as error:
                return str(error)
        return None

    def prepare(self, pod: Pod) -> Prepared:
        if held := self._held(pod):
            return Prepared(rejection=Rejection(PRE_ENQUEUE, (held,)))
        narrowing: list[tuple[Plugin, Check]] = []
        by_plugin: dict[str, list[tuple[Plugin, Check]]] = {}
        for plugin in self._pre_filters:
            try:
                checks = plugin.checks(pod)
            except PodRejectedError as error:
                return Prepared(rejection=Rejection(plugin.name, (str(error),)))
            for check in checks:
                (narrowing if check.narrows else by_plugin.setdefault(plugin.name, [])).append((plugin, check))
        return Prepared(narrowing + [pair for name in self.profile.filters for pair in by_plugin.get(name, ())])

    def scorers(self, pod: Pod) -> dict[str, Scorer]:
        return {name: scorer for name in self.profile.weights if (scorer := self.plugins[name].scorer(pod))}
