"""Prefers nodes that hold the pod's images, the more so the larger and the more widespread the images are."""

import numpy as np

from kubeplace.model.cluster import Cluster, Version
from kubeplace.model.lookup import read_only
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import MAX_SCORE, Integers, Plugin, Scorer
from kubeplace.solver.greedy.memo import per_cluster

LEAST_BYTES = 23 * 2**20
MOST_BYTES_PER_IMAGE = 1000 * 2**20
COUNTS_IMAGE_VOLUMES_FROM = (1, 36, 0)
IMAGE_VOLUMES_RAISE_THE_CAP_FROM = (1, 37, 0)


@per_cluster
def _images(cluster: Cluster) -> dict[str, tuple[int, list[int]]]:
    """By name, the size on the first node that has the image, and all nodes that have it."""
    images: dict[str, tuple[int, list[int]]] = {}
    for index, node in enumerate(cluster.nodes):
        for image in node.status.images:
            for name in image.names:
                nodes = images.setdefault(name, (image.size_bytes, []))[1]
                if index not in nodes[-1:]:
                    nodes.append(index)
    return images


@per_cluster
def _scores(cluster: Cluster, names: tuple[str, ...], count: int) -> Integers:
    held = np.zeros(len(cluster.nodes), dtype=np.int64)
    for name in names:
        size, nodes = _images(cluster)[name]
        held[nodes] += int(float(size) * (len(nodes) / len(cluster.nodes)))
    most = MOST_BYTES_PER_IMAGE * max(count, 1)
    return read_only(MAX_SCORE * (held.clip(LEAST_BYTES, most) - LEAST_BYTES) // (most - LEAST_BYTES))


def image_scores(cluster: Cluster, version: Version, pod: Pod) -> Integers | None:
    """None when no node has any of the images, so that all score 0."""
    known = _images(cluster)
    if not known:
        return None
    images = [container.image for container in (*pod.spec.init_containers, *pod.spec.containers)]
    containers = len(images)
    if version >= COUNTS_IMAGE_VOLUMES_FROM:
        images += [volume.image.reference for volume in pod.spec.volumes if volume.image]
    tagged = (image if image.rfind(":") > image.rfind("/") else f"{image}:latest" for image in images)
    names = tuple(name for name in tagged if name in known)
    count = len(images) if version >= IMAGE_VOLUMES_RAISE_THE_CAP_FROM else containers
    return _scores(cluster, names, count) if names else None


class ImageLocality(Plugin):
    name = "ImageLocality"

    def scorer(self, pod: Pod) -> Scorer:
        scores = image_scores(self.cluster, self.state.version, pod)
        return (lambda nodes: 0) if scores is None else scores.__getitem__
