"""From files to a cluster."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import KINDS, Pod


def _clean(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _clean(part) for key, part in value.items() if part is not None}
    return [_clean(part) for part in value] if isinstance(value, list) else value


def cluster_from_objects(objects: Iterable[dict[str, Any]]) -> Cluster:
    found = []
    for raw in map(_clean, objects):
        if kind := KINDS.get(raw["kind"]):
            if kind.model.namespaced:
                raw["metadata"].setdefault("namespace", "default")
            if raw["kind"] == "ReplicationController" and "selector" in raw["spec"]:
                raw["spec"]["selector"] = {"matchLabels": raw["spec"]["selector"]}
            found.append(kind.model.model_validate(raw))
    found.sort(key=lambda item: item.key)
    admission = Cluster(found).admission
    return Cluster(
        item.replace(spec=admission.pod_spec(item.spec, item.namespace, item.metadata.labels))
        if isinstance(item, Pod) and not item.metadata.uid
        else item
        for item in found
    )


def load(paths: Iterable[str | Path]) -> Cluster:
    objects = []
    for path in map(Path, paths):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for document in [json.loads(data)] if ".json" in path.name else yaml.load_all(data, yaml.CSafeLoader):
            objects += document.get("items", [document])
    return cluster_from_objects(objects)
