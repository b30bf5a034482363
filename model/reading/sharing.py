"""Builds models so that equal parts are validated and stored once.

The pods of a workload differ in little but their names and nodes, and its old ReplicaSets in little but an image.
"""

import marshal
from collections import defaultdict
from typing import Any, TypeVar

from kubeplace.model.objects import (
    Affinity,
    Condition,
    Container,
    ContainerImage,
    ContainerStatus,
    Controller,
    KubeObject,
    Model,
    Node,
    ObjectMeta,
    OwnerReference,
    Pod,
    PodSpec,
    PodStatus,
    ResourceRequirements,
    Toleration,
    TopologySpreadConstraint,
    Volume,
)
from kubeplace.model.reading.fields import Raw, fields_of

Part = TypeVar("Part", bound=Model)

_CONTAINER = tuple(fields_of(Container))
_SOURCES = frozenset(fields_of(Volume)) - {"name"}
_POD_SPEC = tuple(f for f in fields_of(PodSpec) if f not in ("nodeName", "containers", "initContainers", "volumes"))
_SHARED_PARTS: dict[type[Model], dict[str, type[Model]]] = {
    ObjectMeta: {"ownerReferences": OwnerReference},
    Container: {"resources": ResourceRequirements},
    PodSpec: {
        "containers": Container,
        "initContainers": Container,
        "affinity": Affinity,
        "tolerations": Toleration,
        "topologySpreadConstraints": TopologySpreadConstraint,
    },
    PodStatus: {
        "conditions": Condition,
        "containerStatuses": ContainerStatus,
        "initContainerStatuses": ContainerStatus,
    },
}
_NO_FIELDS: set[str] = set()
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def content_key(raw: Raw) -> bytes:
    # Version 2 is the last whose output does not depend on which parts are the same object.
    return marshal.dumps(raw, 2)


class SharingBuilder:
    """On a null or a wrong type it raises ValueError, TypeError or AttributeError, without saying where."""

    def __init__(self) -> None:
        self._known: dict[type, dict[bytes, Any]] = defaultdict(dict)

    def build(self, model: type[KubeObject], raw: Raw, namespace: str) -> KubeObject:
        parts: Raw = {"metadata": self._metadata(raw["metadata"], namespace)}
        if model is Pod:
            parts["spec"] = self._pod_spec(raw["spec"])
            parts["status"] = self._pod_status(raw.get("status", {}))
        elif model is Controller and "spec" in (template := raw["spec"].get("template", {})):
            parts["spec"] = raw["spec"] | {"template": template | {"spec": self._pod_spec(template["spec"])}}
        elif model is Node and (images := raw.get("status", {}).get("images")):
            parts["status"] = raw["status"] | {"images": [self._shared(ContainerImage, item) for item in images]}
        return _validate(model, raw | parts)

    def _shared(self, model: type[Part], raw: Raw) -> Part:
        known, key = self._known[model], content_key(raw)
        found: Part | None = known.get(key)
        if found is None:
            raw = {field: value for field, value in raw.items() if value is not None}
            for field, part in _SHARED_PARTS.get(model, {}).items():
                if type(value := raw.get(field)) is list:
                    raw[field] = [self._shared(part, item) for item in value]
                elif type(value) is dict:
                    raw[field] = self._shared(part, value)
            found = known[key] = _validate(model, raw)
            # Which fields were given is of no use in these parts, and the set is a third of their memory.
            object.__setattr__(found, "__pydantic_fields_set__", _NO_FIELDS)
        return found

    def _metadata(self, raw: Raw, namespace: str) -> ObjectMeta:
        get = raw.get
        annotations = get("annotations")
        if annotations and _LAST_APPLIED in annotations:
            annotations = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
        common = {
            "namespace": namespace,
            "generation": get("generation"),
            "deletionTimestamp": get("deletionTimestamp"),
            "labels": get("labels"),
            "annotations": annotations,
            "ownerReferences": get("ownerReferences"),
        }
        created = get("creationTimestamp")
        return self._shared(ObjectMeta, common).replace(
            name=_text(raw["name"]),
            uid=_text(get("uid", "")),
            resource_version=_text(get("resourceVersion", "")),
            creation_timestamp=None if created is None else _text(created),
        )

    def _pod_spec(self, raw: Raw) -> PodSpec:
        common = {field: raw[field] for field in _POD_SPEC if field in raw}
        for field in ("containers", "initContainers"):
            if field in raw:
                common[field] = [
                    {name: item[name] for name in _CONTAINER if name in item} for item in _list(raw[field])
                ]
        if "volumes" in raw:
            common["volumes"] = [volume for item in _list(raw["volumes"]) if (volume := _volume(item))]
        spec = self._shared(PodSpec, common)
        return spec.replace(node_name=_text(raw["nodeName"])) if "nodeName" in raw else spec

    def _pod_status(self, raw: Raw) -> PodStatus:
        get = raw.get
        common = {
            "phase": get("phase"),
            "nominatedNodeName": get("nominatedNodeName"),
            "resourceClaimStatuses": get("resourceClaimStatuses"),
            "conditions": [
                {"type": c["type"], "status": c.get("status"), "reason": c.get("reason"), "message": c.get("message")}
                for c in _list(get("conditions", []))
            ],
        }
        for field in ("containerStatuses", "initContainerStatuses"):
            if field in raw:
                common[field] = [_container_status(item) for item in _list(raw[field])]
        status = self._shared(PodStatus, common)
        return status.replace(start_time=_text(raw["startTime"])) if "startTime" in raw else status


def _validate(model: type[Part], raw: Raw) -> Part:
    return model.model_validate(raw, by_alias=True, by_name=False)


def _text(value: Any) -> str:
    if not str.isascii(value):
        value.encode()  # JSON can spell half a surrogate pair, which cannot be written out again.
    text: str = value
    return text


def _list(value: object) -> list[Raw]:
    if type(value) is not list or not {dict}.issuperset(map(type, value)):
        raise TypeError("expected a list of maps")
    return value


def _volume(raw: Raw) -> Raw | None:
    """Config maps, secrets and tokens are dropped. A volume that names no source is an emptyDir."""
    if None in raw.values():
        raise TypeError("a null source")
    if len(raw) == 1 and "name" in raw:
        return raw | {"emptyDir": {}}
    return None if _SOURCES.isdisjoint(raw) else raw


def _container_status(raw: Raw) -> Raw:
    waiting = raw.get("state", {}).get("waiting")
    return {
        "name": raw.get("name"),
        "state": None if waiting is None else {"waiting": {"reason": waiting.get("reason", "")}},
        "resources": raw.get("resources"),
        "allocatedResources": raw.get("allocatedResources"),
    }
