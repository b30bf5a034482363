"""KubeSchedulerConfiguration as kube-scheduler decodes it: strictly, so that a misspelt field is an error."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from kubeplace.model.objects import Model

Percent = Annotated[int, Field(ge=0, le=100, strict=True)]
Count = Annotated[int, Field(ge=0, lt=2**31, strict=True)]
ExtensionPoint = Literal[
    "multiPoint",
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
]


class Strict(Model):
    model_config = ConfigDict(extra="forbid")


class PluginEntry(Strict):
    name: str
    weight: Count = 0


class PluginSet(Strict):
    enabled: tuple[PluginEntry, ...] = ()
    disabled: tuple[PluginEntry, ...] = ()


class PluginConfig(Strict):
    name: str
    args: dict[str, Any] = Field(default_factory=dict)


class ProfileDocument(Strict):
    scheduler_name: str | None = None
    percentage_of_nodes_to_score: Percent | None = None
    plugins: dict[ExtensionPoint, PluginSet] = Field(default_factory=dict)
    plugin_config: tuple[PluginConfig, ...] = ()


class Extender(Model):
    url_prefix: str = ""


class Configuration(Strict):
    api_version: Literal["kubescheduler.config.k8s.io/v1"]
    kind: Literal["KubeSchedulerConfiguration"]
    percentage_of_nodes_to_score: Percent = 0
    profiles: tuple[ProfileDocument, ...] = ()
    extenders: tuple[Extender, ...] = ()

    # These decide no placement.
    parallelism: Any = None
    leader_election: Any = None
    client_connection: Any = None
    enable_profiling: Any = None
    enable_contention_profiling: Any = None
    pod_initial_backoff_seconds: Any = None
    pod_max_backoff_seconds: Any = None
    delay_cache_until_active: Any = None
