"""Nodes that do not exist yet: copies of present ones, or of manifests, each with its DaemonSet pods."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import InputError, examples
from kubeplace.model.manifests import with_nodes
from kubeplace.model.objects import HOSTNAME_LABEL, KINDS, ZONE_LABEL, CSINode, KubeObject, Node, ObjectMeta, Taint
from kubeplace.model.plan import Plan
from kubeplace.model.reading import cluster_from_objects, decode_files
from kubeplace.model.reading.fields import Raw
from kubeplace.solver.problem.annotations import keep_reason

MOST_SPARE_NODES = 5000
PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/",
    "kubeplace",
)
"""Taints that tell of one node's state, which a new node like it would not have."""

Model = tuple[Node, CSINode | None]


def spare_objects(cluster: Cluster, spare: Mapping[str, int]) -> list[KubeObject]:
    """The Nodes on offer, and their CSINodes. Each key is a node's name, an instance type or a manifest file."""
    if sum(spare.values()) > MOST_SPARE_NODES:
        raise InputError(f"--spare offers more than {MOST_SPARE_NODES:,} nodes")
    objects: list[KubeObject] = []
    names = (name for number in itertools.count(1) if (name := f"spare-{number}") not in cluster.node_index)
    for text, count in spare.items():
        for node, csi_node in itertools.islice(itertools.cycle(_models(cluster, text)), count):
            objects += _copy(node, csi_node, next(names))
    return objects


def with_spare(cluster: Cluster, objects: list[KubeObject]) -> Cluster:
    """The cluster with those of the nodes that it lacks, each running its DaemonSet pods."""
    objects = [item for item in objects if item.name not in cluster.node_index]
    if not objects:
        return cluster
    grown = with_nodes(cluster, [item for item in objects if isinstance(item, Node)])
    return grown.derive(add=[item for item in objects if isinstance(item, CSINode)])


def with_added_nodes(cluster: Cluster, plan: Plan) -> Cluster:
    """The cluster on which the plan's first wave starts."""
    raw = [item for added in plan.added_nodes for item in added.objects if item.get("kind") in ("Node", "CSINode")]
    return with_spare(cluster, cluster_from_objects(raw).objects) if raw else cluster


def manifests(cluster: Cluster, name: str) -> list[Raw]:
    """A node of the cluster with its CSINode and its pods, as Kubernetes objects."""
    node = cluster.node_index[name]
    objects: list[KubeObject | None] = [cluster.nodes[node], cluster.csi_nodes.get(name)]
    objects += [cluster.pods[pod] for pod in (cluster.node_of == node).nonzero()[0]]
    return [
        {"apiVersion": KINDS[item.kind].api_version}
        | item.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        for item in objects
        if item
    ]


def _models(cluster: Cluster, text: str) -> list[Model]:
    """An instance type is offered in each of its zones in turn."""
    if text in cluster.node_index:
        return [(cluster.nodes[cluster.node_index[text]], cluster.csi_nodes.get(text))]
    of_type = [node for node in cluster.nodes if (node.instance_type or "").lower() == text.lower()]
    if of_type:
        # The last one in each zone wins: an ordinary worker, with as few taints as any.
        of_type.sort(key=lambda node: (keep_reason(node) is None, -len(_lasting_taints(node))))
        by_zone = {node.metadata.labels.get(ZONE_LABEL, ""): node for node in of_type}
        return [(by_zone[zone], cluster.csi_nodes.get(by_zone[zone].name)) for zone in sorted(by_zone)]
    if not Path(text).exists():
        types = examples(sorted({node.instance_type for node in cluster.nodes if node.instance_type}), 10)
        raise InputError(f"--spare: {text!r} is no node, file or instance type. The cluster's types: {types or 'none'}")
    objects = decode_files([text])
    csi_nodes = {item.name: item for item in objects if isinstance(item, CSINode)}
    models: list[Model] = [(item, csi_nodes.get(item.name)) for item in objects if isinstance(item, Node)]
    if not models:
        raise InputError(f"--spare: {text} holds no Node")
    return models


def _lasting_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.spec.taints if not taint.key.startswith(PASSING_TAINTS))


def _copy(node: Node, csi_node: CSINode | None, name: str) -> Iterator[KubeObject]:
    # Storage drivers repeat the host's name in labels of their own. A copy must not reach the original's local disks.
    identity = {node.name, node.metadata.labels.get(HOSTNAME_LABEL)}
    labels = {
        key: name if value in identity and not key.endswith("/instance-type") else value
        for key, value in node.metadata.labels.items()
    }
    yield node.replace(
        metadata=ObjectMeta(name=name, labels=labels | {HOSTNAME_LABEL: name}),
        spec=node.spec.replace(taints=_lasting_taints(node), unschedulable=False),
        status=node.status.replace(conditions=(), images=()),
    )
    if csi_node:
        yield csi_node.replace(metadata=ObjectMeta(name=name))
