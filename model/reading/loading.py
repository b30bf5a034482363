"""From files, or parsed objects, to a cluster."""

import os
from collections.abc import Iterable
from pathlib import Path

from kubeplace.model.cluster import Cluster
from kubeplace.model.collector import collector_paused
from kubeplace.model.errors import InputError
from kubeplace.model.manifests import apply_manifests
from kubeplace.model.objects import KubeObject
from kubeplace.model.reading.decoding import Decoder
from kubeplace.model.reading.documents import DUMP_COMMAND
from kubeplace.model.reading.fields import Raw
from kubeplace.model.reading.gaps import gap_warnings
from kubeplace.model.reading.merging import Merged
from kubeplace.model.reading.sources import STDIN, files_in, read_text, source_name
from kubeplace.model.reading.typed import completed

_MAX_DOUBTS = 10


def load(paths: Iterable[str | Path]) -> Cluster:
    """Reads any mix of JSON, YAML, gzip of either, folders, and `-` for standard input."""
    with collector_paused():
        decoder = Decoder()
        return _assemble(_decode(paths, decoder), decoder.warnings)


def cluster_from_objects(objects: Iterable[Raw]) -> Cluster:
    """The same for objects that are parsed already. They are not changed."""
    with collector_paused():
        decoder = Decoder()
        decoded = [completed(item, "input") for item in decoder.documents(list(objects), "input")]
        decoder.pages.check_complete()
        return _assemble(decoded, decoder.warnings)


def decode_files(paths: Iterable[str | Path]) -> list[KubeObject]:
    """The objects as the files give them, with no manifest expanded."""
    return _decode(paths, Decoder())


def _decode(paths: Iterable[str | Path], decoder: Decoder) -> list[KubeObject]:
    given = [paths] if isinstance(paths, str | Path) else list(paths)
    objects: list[KubeObject] = []
    for path in given:
        in_folder = str(path) != STDIN and os.path.isdir(path)
        files: list[str | Path] = [*files_in(Path(path))] if in_folder else [path]
        if not files:
            raise InputError(f"{path}: the folder holds no .json, .yaml or .yml file")
        for file in files:
            source = source_name(file)
            objects += [completed(item, source) for item in decoder.text(read_text(file), source, in_folder=in_folder)]
    decoder.pages.check_complete()
    if not objects:
        names = ", ".join(map(source_name, given))
        raise InputError(f"{names}: no nodes, pods or workloads found. To get them: {DUMP_COMMAND}")
    return objects


def _assemble(objects: list[KubeObject], doubts: list[str]) -> Cluster:
    merged = Merged()
    merged.add(objects)
    objects, notes = apply_manifests(*merged.resolve())
    # This is the order in which the API server lists them, and it makes the result independent of the files' order.
    cluster = Cluster(sorted(objects, key=lambda item: item.key))
    doubts = list(dict.fromkeys(doubts))
    if len(doubts) > _MAX_DOUBTS:
        doubts[_MAX_DOUBTS:] = [f"and {len(doubts) - _MAX_DOUBTS:,} more doubts about single objects"]
    cluster.warnings += doubts + merged.warnings + notes + gap_warnings(cluster)
    return cluster
