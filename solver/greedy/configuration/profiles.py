"""Builds the profiles that a KubeSchedulerConfiguration describes."""

from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

from kubeplace.model.errors import InputError
from kubeplace.model.objects import DEFAULT_SCHEDULER
from kubeplace.model.reading.spelling import SpellingCheck
from kubeplace.model.reading.validation import closest, validate
from kubeplace.solver.greedy.configuration.arguments import ARGUMENTS
from kubeplace.solver.greedy.configuration.extension_points import BUILT_IN, ExtensionPoints
from kubeplace.solver.greedy.configuration.schema import Configuration, ProfileDocument
from kubeplace.solver.greedy.framework import Plugin
from kubeplace.solver.greedy.profile import Profile

ENTRY_POINTS = "kubeplace.plugins"


def read_profiles(raw: Mapping[str, Any], where: str, plugins: Sequence[type[Plugin]]) -> tuple[Profile, ...]:
    if raw.get("kind") != "KubeSchedulerConfiguration":
        raise InputError(f"{where}: expected `kind: KubeSchedulerConfiguration`")
    configuration = validate(Configuration, raw, where)
    if configuration.extenders:
        raise InputError(
            f"{where}: kubeplace cannot ask the extender {configuration.extenders[0].url_prefix}, which may reject "
            "nodes. Write its rule as a plugin, or take it out of the file to go without it"
        )
    documents = configuration.profiles or (ProfileDocument(),)
    names = [document.scheduler_name for document in documents]
    if len(names) > 1 and (not all(names) or len(set(names)) < len(names)):
        raise InputError(f"{where}: each of several profiles needs a schedulerName of its own")
    given = {plugin.name: plugin for plugin in plugins}
    return tuple(_profile(document, configuration, given, where) for document in documents)


def _custom_plugin(name: str, given: Mapping[str, type[Plugin]], where: str) -> type[Plugin]:
    if name in given:
        return given[name]
    for entry in metadata.entry_points(group=ENTRY_POINTS, name=name):
        plugin = entry.load()
        if not (isinstance(plugin, type) and issubclass(plugin, Plugin) and getattr(plugin, "name", None) == name):
            raise InputError(f"{where}: the entry point {entry.value} is not a Plugin named {name}")
        return plugin
    meant = closest(name, BUILT_IN)
    advice = (
        f"Did you mean {meant}?" if meant else "Install a kubeplace plugin of that name, or take it out of the file"
    )
    raise InputError(f"{where}: unknown plugin {name}. {advice}")


def _settings(document: ProfileDocument, custom: Mapping[str, type[Plugin]], where: str) -> dict[str, Any]:
    by_name = {config.name: config.args for config in document.plugin_config}
    if len(by_name) < len(document.plugin_config):
        raise InputError(f"{where}: pluginConfig lists a plugin twice")
    settings: dict[str, Any] = {"arguments": {name: args for name, args in by_name.items() if name in custom}}
    for name, args in by_name.items():
        if name in ARGUMENTS:
            settings |= validate(ARGUMENTS[name], args, f"{where}: {name}").settings()
            # Constraints and affinity are the cluster's models, which pass over fields that they do not know.
            for doubt in SpellingCheck().doubts(ARGUMENTS[name], args, f"{where}: {name}"):
                raise InputError(doubt)
    return settings


def _profile(
    document: ProfileDocument, configuration: Configuration, given: Mapping[str, type[Plugin]], where: str
) -> Profile:
    name = document.scheduler_name or DEFAULT_SCHEDULER
    where = f"{where}: profile {name}"
    enabled = [entry.name for plugins in document.plugins.values() for entry in plugins.enabled]
    named = dict.fromkeys(enabled + [config.name for config in document.plugin_config])
    custom = {plugin: _custom_plugin(plugin, given, where) for plugin in named if plugin not in BUILT_IN}
    points = ExtensionPoints(document.plugins, custom, where)
    settings = _settings(document, custom, where)

    filters, weights = points.at("filter"), points.at("score")
    # This score ranks the devices of claims that are still to be allocated.
    weights.pop("DynamicResources", None)
    if not settings.get("volume_shape"):
        weights.pop("VolumeBinding", None)
    percentage = document.percentage_of_nodes_to_score
    return Profile(
        name=name,
        filters=tuple(filters),
        pre_filter_only=tuple(plugin for plugin in points.at("preFilter") if plugin not in filters),
        weights=weights,
        custom=tuple(plugin for plugin in custom.values() if plugin.name in enabled),
        scheduling_gates="SchedulingGates" in points.at("preEnqueue"),
        preemption="DefaultPreemption" in points.at("postFilter"),
        claim_deallocation="DynamicResources" in points.at("postFilter"),
        percentage_of_nodes_to_score=configuration.percentage_of_nodes_to_score if percentage is None else percentage,
        **settings,
    )
