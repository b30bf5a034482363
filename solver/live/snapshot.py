"""Lists every kind that kubeplace reads."""

import json
from dataclasses import dataclass
from functools import partial

from kubeplace.model.objects import API_KINDS, KINDS, Pod
from kubeplace.model.reading.reduce import reduce_object
from kubeplace.solver.live.client import Client, Json, Resource
from kubeplace.solver.live.errors import Refused

FORBIDDEN = "forbidden"
_CAUSES = {403: FORBIDDEN, 404: "not served"}


@dataclass(frozen=True)
class Snapshot:
    objects: list[Json]
    unread_kinds: dict[str, str]
    pods_version: str
    """The resourceVersion from which a watch continues the list of pods."""

    def to_json(self) -> str:
        """A List with one object on each line."""
        items = ",\n".join(json.dumps(item, separators=(",", ":")) for item in self.objects)
        return f'{{"apiVersion":"v1","kind":"List","items":[\n{items}\n]}}\n'


def resource_of(kind: str) -> Resource:
    return Resource(API_KINDS[kind].api_version, API_KINDS[kind].plural)


def _reduced(kind: str, item: Json) -> Json:
    return reduce_object({"kind": kind, **item})


def parse_pod(item: Json) -> Pod:
    return Pod.model_validate(_reduced("Pod", item))


def take_snapshot(client: Client) -> Snapshot:
    unread: dict[str, str] = {}

    def read(kind: str) -> list[Json]:
        try:
            return client.list_all(resource_of(kind), partial(_reduced, kind))[0]
        except Refused as refusal:
            if kind == "Node" or refusal.status not in _CAUSES:
                raise
            unread[kind] = _CAUSES[refusal.status]
            return []

    # Pods come first: whatever a pod refers to is older than it, and so is in the later lists.
    pods, version = client.list_all(resource_of("Pod"), partial(_reduced, "Pod"))
    others = [item for items in client.each(read, [kind for kind in API_KINDS if kind != "Pod"]) for item in items]
    unread = dict(sorted(unread.items()))
    info = {
        "apiVersion": KINDS["SnapshotInfo"].api_version,
        "kind": "SnapshotInfo",
        "metadata": {"name": "snapshot"},
        "unreadKinds": unread,
    }
    return Snapshot([info, *others, *pods], unread, version)
