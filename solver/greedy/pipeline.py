"""Runs one profile's plugins over a pod."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import Check, Plugin, PodRejectedError, Rejection, Scorer
from kubeplace.solver.greedy.plugins.dynamic_resources import DynamicResources, resource_claims
from kubeplace.solver.greedy.plugins.node_resources_fit import NodeResourcesFit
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


class _Shared(NamedTuple):
    """The checks on either side of NodeResourcesFit's."""

    before: list[tuple[Plugin, Check]]
    after: list[tuple[Plugin, Check]]


class Pipeline:
    def __init__(self, state: ClusterState, profile: Profile) -> None:
        self.profile = profile
        self._state, self._cluster = state, state.cluster
        known = PLUGINS | {plugin.name: plugin for plugin in profile.custom}
        enabled = {*profile.filters, *profile.pre_filter_only, *profile.weights}
        self.plugins = {name: kind(state, profile) for name, kind in known.items() if name in enabled}
        fit = self.plugins.get(NodeResourcesFit.name)
        self._fit = fit if type(fit) is NodeResourcesFit and fit.name in profile.filters else None
        running = profile.filters + profile.pre_filter_only
        self._pre_filters = [
            plugin for name, plugin in self.plugins.items() if name in running and plugin is not self._fit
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

    def prepare(self, pod: Pod, family: Hashable) -> Prepared:
        """Pods with the same `family` share the checks of every filter but NodeResourcesFit."""
        shared: _Shared | None = self._state.prepared.get((_Shared, family))
        if shared is None:
            made = self._share(pod)
            if isinstance(made, Rejection):
                return Prepared(rejection=made)
            shared = self._state.prepared[_Shared, family] = made
        fit = self._fit
        own = [(fit, check) for check in fit.checks(pod)] if fit else []
        return Prepared(shared.before + own + shared.after)

    def _share(self, pod: Pod) -> _Shared | Rejection:
        if held := self._held(pod):
            return Rejection(PRE_ENQUEUE, (held,))
        shared = _Shared([], [])
        by_plugin: dict[str, list[tuple[Plugin, Check]]] = {}
        for plugin in self._pre_filters:
            try:
                checks = plugin.checks(pod)
            except PodRejectedError as error:
                return Rejection(plugin.name, (str(error),))
            for check in checks:
                (shared.before if check.narrows else by_plugin.setdefault(plugin.name, [])).append((plugin, check))
        side = shared.before
        for name in self.profile.filters:
            side += by_plugin.get(name, ())
            side = shared.after if name == NodeResourcesFit.name else side
        return shared

    def scorers(self, pod: Pod) -> dict[str, Scorer]:
        return {name: scorer for name in self.profile.weights if (scorer := self.plugins[name].scorer(pod))}
