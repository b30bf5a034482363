"""Applies what the user typed to a cluster: new workloads, changed ones, and nodes that do not exist yet."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubeplace.model import creation
from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import InputError
from kubeplace.model.objects import FROM_MANIFEST, Controller, KubeObject, Node, PersistentVolumeClaim, Pod, PodStatus
from kubeplace.model.workloads import reconcile
from kubeplace.model.workspace import Workspace


class Manifest(NamedTuple):
    controller: Controller
    before: Controller | None
    """The controller of the same name that came from a cluster."""


def apply_manifests(objects: list[KubeObject], manifests: list[Manifest]) -> tuple[list[KubeObject], list[str]]:
    """The objects once admission and the controllers have acted, and notes on the pods that they removed."""
    if not manifests and all(item.metadata.uid or item.kind == "SnapshotInfo" for item in objects):
        return objects, []
    manifests = [Manifest(_updated(*manifest), manifest.before) for manifest in manifests]
    space = Workspace(objects + [manifest.controller for manifest in manifests])
    for item in objects:
        if isinstance(item, Pod) and not item.metadata.uid:
            space.put(creation.admitted(item, space.admission))
            if not item.spec.node_name:
                space.put_missing(creation.ephemeral_claims(item, space.admission))
        elif isinstance(item, PersistentVolumeClaim) and not item.metadata.uid:
            space.put(space.admission.claim(item))

    deployments = {(m.controller.namespace, m.controller.name) for m in manifests if m.controller.kind == "Deployment"}
    # StatefulSets go first, since only their pods need particular names.
    for controller, before in sorted(manifests, key=lambda m: (m[0].kind != "StatefulSet", m[0].kind, m[0].key)):
        owner = controller.owner
        if not (owner and owner.kind == "Deployment" and (controller.namespace, owner.name) in deployments):
            reconcile(space, controller, before)

    typed_nodes = {node.name for node in space.nodes if not node.metadata.uid}
    if 0 < len(typed_nodes) < len(space.nodes):
        _start_daemons(space, typed_nodes)
    return space.finish(), space.notes


def with_replicas(cluster: Cluster, controller: Controller, replicas: int) -> Cluster:
    """The cluster with the workload scaled. New pods are Pending, and come after the others."""
    if controller.kind == "DaemonSet":
        raise InputError(f"DaemonSet {controller.key} runs one pod on each node, and has no replicas")
    size = {"parallelism": replicas, "completions": None} if controller.kind == "Job" else {"replicas": replicas}
    space = Workspace(cluster.objects)
    reconcile(space, controller.replace(spec=controller.spec.replace(**size)), controller)
    return Cluster(space.finish(), cluster.warnings)


def with_nodes(cluster: Cluster, nodes: Iterable[Node]) -> Cluster:
    """The cluster with more nodes, each running its DaemonSet pods. Both come after the others."""
    nodes = list(nodes)
    if taken := [node.name for node in nodes if node.name in cluster.node_index]:
        raise InputError(f"the cluster already has a node named {taken[0]}")
    space = Workspace(cluster.objects + list[KubeObject](nodes))
    _start_daemons(space, {node.name for node in nodes})
    return Cluster(space.objects.values(), cluster.warnings)


def _updated(controller: Controller, before: Controller | None) -> Controller:
    if before is None:
        return controller
    spec = controller.spec
    if "replicas" not in spec.model_fields_set:
        # The manifest leaves the count to an autoscaler.
        spec = spec.replace(replicas=before.spec.replicas)
    return before.replace(spec=spec)


def _start_daemons(space: Workspace, new_nodes: set[str]) -> None:
    """A node has its DaemonSet pods before anything else can use it."""
    pods = [item for item in space.objects.values() if isinstance(item, Pod)]
    daemons = [pod for pod in pods if pod.owner and pod.owner.kind == "DaemonSet" and not pod.finished]
    served = {(pod.namespace, pod.owner.name, creation.daemon_target(pod)) for pod in daemons if pod.owner}
    for name, template in list(_daemon_templates(space, daemons)):
        for node, runs in zip(space.nodes, creation.daemon_nodes(template.spec, space.node_lookup), strict=True):
            if runs and node.name in new_nodes and (template.namespace, name, node.name) not in served:
                pod = creation.pinned(template, node.name)
                pod = pod.replace(spec=pod.spec.replace(node_name=node.name), status=PodStatus(phase="Running"))
                space.add_pod(
                    creation.named(pod, next(space.free_names(pod.namespace, f"{name}-{node.name}", bare_first=True)))
                )


def _daemon_templates(space: Workspace, daemons: list[Pod]) -> Iterator[tuple[str, Pod]]:
    for item in space.objects.values():
        if isinstance(item, Controller) and item.kind == "DaemonSet" and not item.terminating:
            yield item.name, creation.prototype(item, space.admission)
    # Where the DaemonSet is missing from the input, one of its pods stands in for the template.
    samples = {(pod.namespace, pod.owner.name): pod for pod in daemons if pod.owner}
    for (namespace, name), pod in samples.items():
        if ("DaemonSet", f"{namespace}/{name}") not in space.objects:
            affinity = pod.spec.affinity.replace(node_affinity=pod.spec.affinity.node_affinity.replace(required=None))
            metadata = pod.metadata.replace(uid="", deletion_timestamp=None, annotations={FROM_MANIFEST: "true"})
            yield name, pod.replace(metadata=metadata, spec=pod.spec.replace(node_name="", affinity=affinity))
