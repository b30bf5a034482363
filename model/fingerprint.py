"""A digest of a cluster that does not depend on the files' format or the order of objects and keys."""

import hashlib
from collections.abc import Iterable

from kubeplace.model.objects import KubeObject, Model, ObjectMeta

_SHORT = 64


def fingerprint(objects: Iterable[KubeObject]) -> str:
    # Most parts are shared between objects. The objects stay alive meanwhile, so their ids are safe keys.
    known: dict[int, str] = {}

    def text(value: object) -> str:
        found = known.get(id(value))
        if found is None:
            if isinstance(value, Model):
                found = ",".join([text(part) for part in value.__dict__.values()])
            elif isinstance(value, tuple):
                found = ",".join([text(part) for part in value])
            elif isinstance(value, dict):
                found = repr(sorted(value.items()))
            else:
                return repr(value)
            found = known[id(value)] = f"({found})" if len(found) < _SHORT else _digest(found)
        return found

    def line(item: KubeObject) -> str:
        parts = [identity(part) if isinstance(part, ObjectMeta) else text(part) for part in item.__dict__.values()]
        return _digest(",".join(parts))

    def identity(metadata: ObjectMeta) -> str:
        """Leaves out what changes with every heartbeat."""
        rest = text(metadata.labels) + text(metadata.annotations) + text(metadata.owner_references)
        return repr((metadata.namespace, metadata.name, metadata.uid, metadata.deletion_timestamp, rest))

    return "sha256:" + hashlib.sha256("".join(sorted(map(line, objects))).encode()).hexdigest()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
