"""Digests that do not depend on the files' format, or on the order of objects and keys."""

import hashlib
from collections.abc import Iterable
from typing import Any

from kubeplace.model.collector import collector_paused
from kubeplace.model.objects import KubeObject, Model, ObjectMeta

_SHORT = 200
_SCALARS = frozenset((str, int, bool))


def fingerprint(objects: Iterable[KubeObject]) -> str:
    known: dict[int, str] = {}
    with collector_paused():
        lines = sorted([_text(item, known) for item in objects])
    return "sha256:" + hashlib.sha256("".join(lines).encode()).hexdigest()


def digest(value: Model) -> str:
    return _hashed(_text(value, {}))


def _text(value: Any, known: dict[int, str]) -> str:
    """`known` holds the texts of shared parts by id, which is safe while the objects are alive."""
    kind = type(value)
    if kind is dict:
        text = repr(sorted(value.items()))
    else:
        if kind is ObjectMeta:
            # The resource version changes with every heartbeat.
            parts = (value.__dict__ | {"resource_version": ""}).values()
        else:
            parts = value if kind is tuple else value.__dict__.values()
        text = ",".join(
            [
                repr(part) if not part or type(part) in _SCALARS else known.get(id(part)) or _text(part, known)
                for part in parts
            ]
        )
    text = known[id(value)] = f"({text})" if len(text) < _SHORT else _hashed(text)
    return text


def _hashed(text: str) -> str:
    return hashlib.blake2s(text.encode(), digest_size=16).hexdigest()
