"""Help for typed objects: a misspelt or misplaced field would otherwise be ignored, and change the answer."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import filterfalse
from typing import Any

from kubeplace.model import objects as k8s
from kubeplace.model.errors import InputError
from kubeplace.model.objects import Model
from kubeplace.model.reading.fields import Raw, fields_of
from kubeplace.model.reading.sharing import content_key
from kubeplace.model.reading.unread_fields import COMPLETE, UNREAD_FIELDS
from kubeplace.model.reading.validation import closest
from kubeplace.model.requests import is_tracked

_RESOURCE_LISTS = ("requests", "limits", "allocatable", "capacity", "overhead", "podFixed")
_RESOURCES = ("cpu", "memory", "pods", "storage", "ephemeral-storage")
_LABEL = re.compile(r"[A-Za-z0-9._/-]+=(?:[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)?")
_DOUBTFUL = {
    "memory": (re.compile(r"[0-9.]{1,6}m|[1-9][0-9]{0,4}"), "is less than a megabyte. Did you mean {}Mi?"),
    "storage": (re.compile(r"[0-9.]{1,6}m"), "is less than a kilobyte. Did you mean {}Mi?"),
    "ephemeral-storage": (re.compile(r"[0-9.]{1,6}m"), "is less than a kilobyte. Did you mean {}Mi?"),
    "cpu": (re.compile(r"[0-9.]+[MG]i?"), "is millions of cores. Did you mean {}m?"),
}


class SpellingCheck:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    def doubts(self, model: type[Model], raw: Raw, where: str) -> list[str]:
        """Raises InputError for a mistake, and returns warnings. A pod spec that repeats is checked once."""
        return [f"{where}: {doubt}" for doubt in self._walk(model, model, raw, "", where)]

    def _walk(self, root: type[Model], model: type[Model], raw: Any, path: str, where: str) -> Iterator[str]:
        if isinstance(raw, list):
            for position, item in enumerate(raw):
                yield from self._walk(root, model, item, f"{path[:-1]}[{position}].", where)
        if not isinstance(raw, dict) or (model is k8s.PodSpec and self._repeats(raw)):
            return
        # A profile's default constraints take their selector from each pod.
        if (
            model is k8s.TopologySpreadConstraint
            and issubclass(root, k8s.KubeObject)
            and raw.get("labelSelector") is None
        ):
            yield f"{path}labelSelector is missing, so the constraint counts no pod"
        fields = fields_of(model)
        for key, value in raw.items():
            if key not in fields:
                if model in UNREAD_FIELDS and key not in UNREAD_FIELDS[model] and value is not None:
                    yield from _unknown(root, model, str(key), path, where)
            elif part := fields[key]:
                yield from self._walk(root, part, value, f"{path}{key}.", where)
            elif key in _RESOURCE_LISTS and isinstance(value, dict):
                yield from _resource_doubts(value, f"{path}{key}.", where)
            elif key in ("labels", "matchLabels", "nodeSelector") and isinstance(value, dict):
                labels = (f"{name}={text}" for name, text in value.items() if isinstance(text, str))
                yield from (
                    f"{path}{key}: {label!r} is not a valid label" for label in filterfalse(_LABEL.fullmatch, labels)
                )

    def _repeats(self, spec: Raw) -> bool:
        before = len(self._seen)
        self._seen.add(content_key(spec | {"nodeName": None}))
        return len(self._seen) == before


def _unknown(root: type[Model], model: type[Model], key: str, path: str, where: str) -> Iterator[str]:
    fields = fields_of(model)
    if not path and key.startswith(("x-", ".", "_")):
        return  # A place to keep YAML anchors.
    if homes := [home for home in _paths(root) if home.endswith(f".{key}") and not home.startswith(".status.cond")]:
        here = "." + re.sub(r"\[[0-9]+\]", "", path)
        home = min(homes, key=lambda other: len(set(other.split(".")) ^ set(here.split("."))))
        raise InputError(f"{where}: {path}{key} is at the wrong depth. Did you mean {home[1:]}?")
    meant = closest(key.replace("_", ""), [*fields, *UNREAD_FIELDS[model]], cutoff=0.75)
    meant = meant or next((field for field in fields if len(key) > 3 and field.startswith(key)), None)
    if meant in fields:
        raise InputError(f"{where}: {path}{key} is not a field. Did you mean {meant}?")
    if model in COMPLETE and meant is None:
        raise InputError(f"{where}: {path}{key} is not a field. Expected one of {', '.join(fields)}")
    yield f"{path}{key} is not a field, and is ignored" + (f". Did you mean {meant}?" if meant else "")


@cache
def _paths(model: type[Model]) -> list[str]:
    paths = []
    for field, part in fields_of(model).items():
        paths += [f".{field}", *(f".{field}{rest}" for rest in (_paths(part) if part else ()))]
    return paths


def _resource_doubts(amounts: Raw, path: str, where: str) -> Iterator[str]:
    for name, amount in amounts.items():
        if name in _DOUBTFUL and _DOUBTFUL[name][0].fullmatch(str(amount)):
            yield f"{path}{name}: {amount} " + _DOUBTFUL[name][1].format(str(amount).rstrip("mMGi"))
        elif name not in _RESOURCES and not is_tracked(name):
            if meant := "memory" if name == "mem" else closest(name, _RESOURCES, cutoff=0.75):
                raise InputError(f"{where}: {path}{name} is not a resource. Did you mean {meant}?")
            yield f"{path}{name} is ignored: an extended resource needs a domain, as in nvidia.com/gpu"
