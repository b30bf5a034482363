"""A cluster's objects, indexed."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kubeplace.model import objects as k8s
from kubeplace.model.collector import collector_paused
from kubeplace.model.creation import ephemeral_claim
from kubeplace.model.defaults import Admission
from kubeplace.model.fingerprint import fingerprint
from kubeplace.model.lookup import Indices, NodeLookup, PodLookup, read_only
from kubeplace.model.objects import Controller, KubeObject, LabelSelector, Node, Pod
from kubeplace.model.replacement import Succession
from kubeplace.model.requests import Requests, RequestTable, is_tracked
from kubeplace.model.selectors import matches
from kubeplace.model.shapes import Shapes

DEFAULT_VERSION = (1, 34, 3)
OLDEST_VERSION = (1, 30, 0)

Object = TypeVar("Object", bound=KubeObject)
Version = tuple[int, int, int]


def parse_version(text: str) -> Version | None:
    found = re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?", text)
    return (int(found[1]), int(found[2]), int(found[3] or 0)) if found else None


class Cluster:
    """Treat it as immutable. Nodes and pods are known by their index; other kinds are in dicts by `key`."""

    def __init__(self, objects: Iterable[KubeObject], warnings: Iterable[str] = ()) -> None:
        self.objects = list(objects)
        self.warnings = list(warnings)
        self._by_type: dict[type, list[Any]] = defaultdict(list)
        for item in self.objects:
            self._by_type[type(item)].append(item)

        self.nodes: list[Node] = self._by_type[Node]
        self.node_index = {node.name: index for index, node in enumerate(self.nodes)}
        self.pods: list[Pod] = []
        self.ignored_pods: list[Pod] = []
        """Finished pods, and those bound to a node that is not in the input. Only budgets count them."""
        for pod in self._by_type[Pod]:
            name = pod.spec.node_name
            (self.ignored_pods if pod.finished or (name and name not in self.node_index) else self.pods).append(pod)
        self.pod_index = {pod.key: index for index, pod in enumerate(self.pods)}
        self.node_of: Indices = read_only(
            np.array([self.node_index.get(pod.spec.node_name, -1) for pod in self.pods], dtype=np.int32)
        )

        self.namespaces = self._by_key(k8s.Namespace)
        self.services = self._by_key(k8s.Service)
        self.budgets = self._by_key(k8s.PodDisruptionBudget)
        self.claims = self._by_key(k8s.PersistentVolumeClaim)
        """`replacement` adds the new claims of the pods that it returns."""
        self.volumes = self._by_key(k8s.PersistentVolume)
        self.storage_classes = self._by_key(k8s.StorageClass)
        self.csi_nodes = self._by_key(k8s.CSINode)
        self.csi_drivers = self._by_key(k8s.CSIDriver)
        self.storage_capacities = self._by_key(k8s.CSIStorageCapacity)
        self.volume_attachments = self._by_key(k8s.VolumeAttachment)
        self.resource_claims = self._by_key(k8s.ResourceClaim)
        self.controllers: dict[tuple[str, str], Controller] = {(c.kind, c.key): c for c in self._by_type[Controller]}
        """By kind and key."""
        self.unread_kinds: dict[str, str] = {
            kind: cause for info in self._by_type[k8s.SnapshotInfo] for kind, cause in info.unread_kinds.items()
        }
        """Kinds that the snapshot could not list, each with the cause. Their absence proves nothing."""

        self._shapes = Shapes()
        self._replacements: dict[int, Pod] = {}
        self._replacement_shapes: dict[int, int] = {}
        self._spec_changes: dict[int, dict[str, Any]] = {}
        self._successions: dict[int, Succession | None] = {}

    def _by_key(self, model: type[Object]) -> dict[str, Object]:
        return {item.key: item for item in self._by_type[model]}

    def derive(self, *, add: Iterable[KubeObject] = (), remove: Iterable[KubeObject] = ()) -> "Cluster":
        """Another cluster. An added object replaces its namesake in place, or else goes last."""
        objects = {(item.kind, item.key): item for item in self.objects}
        for item in remove:
            del objects[item.kind, item.key]
        objects.update(((item.kind, item.key), item) for item in add)
        return Cluster(objects.values(), self.warnings)

    def with_taints(self, nodes: Iterable[int], taints: Iterable[k8s.Taint]) -> "Cluster":
        """Another cluster with more taints on some nodes. Unlike `derive`, it shares all that is known of the pods."""
        other, taints = copy.copy(self), tuple(taints)
        other.nodes = list(self.nodes)
        for index in nodes:
            node = self.nodes[index]
            other.nodes[index] = node.replace(spec=node.spec.replace(taints=node.spec.taints + taints))
        other.objects = [item for item in self.objects if type(item) is not Node] + list[KubeObject](other.nodes)
        for shared in ("shape_of", "requested", "allocatable", "resources", "pod_lookup", "_request_table"):
            vars(other)[shared] = getattr(self, shared)
        for stale in ("node_lookup", "fingerprint"):
            vars(other).pop(stale, None)
        return other

    @cached_property
    def kubelet_version(self) -> Version | None:
        """The newest among the nodes, since no kubelet may be newer than the control plane."""
        texts = {node.status.node_info.kubelet_version for node in self.nodes}
        return max(filter(None, map(parse_version, texts)), default=None)

    @property
    def version(self) -> Version:
        """The Kubernetes version whose rules apply."""
        return max(self.kubelet_version or DEFAULT_VERSION, OLDEST_VERSION)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.objects)

    @cached_property
    def admission(self) -> Admission:
        kinds = (k8s.PriorityClass, k8s.RuntimeClass, k8s.LimitRange, k8s.StorageClass)
        return Admission(item for kind in kinds for item in self._by_type[kind])

    @cached_property
    def node_lookup(self) -> NodeLookup:
        return NodeLookup(self.nodes, self.node_index)

    @cached_property
    def pod_lookup(self) -> PodLookup:
        return PodLookup(self.pods)

    @cached_property
    def namespace_labels(self) -> dict[str, dict[str, str]]:
        """For every namespace that is in the input or holds a pod. The API server gives each its name as a label."""
        labels: dict[str, dict[str, str]] = {pod.metadata.namespace: {} for pod in self.pods} | {
            name: namespace.metadata.labels for name, namespace in self.namespaces.items()
        }
        return {name: given | {"kubernetes.io/metadata.name": name} for name, given in labels.items()}

    def namespaces_matching(self, selector: LabelSelector | None) -> frozenset[str]:
        return frozenset(name for name, labels in self.namespace_labels.items() if matches(selector, labels))

    @cached_property
    def resources(self) -> tuple[str, ...]:
        """The columns of every resource vector: cpu, memory, pods, then the others that anything names."""
        names: set[str] = set()
        for node in self.nodes:
            names.update(node.status.allocatable)
        templates = [controller.spec.template.spec for controller in self.controllers.values()]
        for spec in [pod.spec for pod in self.pods] + templates:
            names.update(spec.overhead, spec.resources.requests, spec.resources.limits)
            for item in spec.containers + spec.init_containers:
                names.update(item.resources.requests, item.resources.limits)
        for runtime_class in self.admission.runtime_classes.values():
            names.update(runtime_class.overhead.pod_fixed)
        for limit_range in self._by_type[k8s.LimitRange]:
            for limit in limit_range.spec.limits:
                names.update(limit.max, limit.min, limit.default, limit.default_request)
        first = ("cpu", "memory", "pods")
        return (*first, *sorted(filter(is_tracked, names.difference(first))))

    @cached_property
    def _request_table(self) -> RequestTable:
        table = RequestTable(self.resources)
        table.remember(self.pods[index] for index in np.unique(self.shape_of, return_index=True)[1].tolist())
        return table

    @cached_property
    def allocatable(self) -> NDArray[np.int64]:
        """Nodes by resources: millicores for cpu, else whole units."""
        rows = [self._request_table.row(node.status.allocatable, f"Node {node.name}") for node in self.nodes]
        return read_only(np.array(rows, dtype=np.int64).reshape(len(rows), len(self.resources)))

    def requests(self, pod: Pod) -> Requests:
        return self._request_table.requests(pod)

    @cached_property
    def requested(self) -> NDArray[np.int64]:
        """Pods by resources: what each pod takes from its node (`Requests.counted`)."""
        _, first, shape = np.unique(self.shape_of, return_index=True, return_inverse=True)
        rows = [self.requests(self.pods[index]).counted for index in first.tolist()]
        return read_only(np.array(rows, dtype=np.int64).reshape(len(rows), len(self.resources))[shape])

    @cached_property
    def shape_of(self) -> Indices:
        """Pods with the same number are interchangeable for every filter, score and selector. Numbers start at 0."""
        with collector_paused():
            return read_only(np.array(list(map(self._shapes.number, self.pods)), np.int32))

    @cached_property
    def family_of(self) -> Indices:
        """Pods with the same number differ at most in their requests and limits. Numbers start at 0."""
        shapes = self.shape_of
        return read_only(np.array(self._shapes.family, np.int32)[shapes])

    def family(self, shape: int) -> int:
        return self._shapes.family[shape]

    def replacement_shape(self, pod: int) -> int:
        """The shape of the pod's replacement, numbered with `shape_of`."""
        shape, successor = self.shape_of.item(pod), self.replacement(pod)
        if successor is self.pods[pod]:
            return shape
        if shape not in self._replacement_shapes:
            self._replacement_shapes[shape] = self._shapes.number(successor)
        return self._replacement_shapes[shape]

    def owner_of(self, item: KubeObject) -> Controller | None:
        """The object's controlling owner, if it is a built-in controller and in the input."""
        owner = item.owner
        if owner is None:
            return None
        found = self.controllers.get((owner.kind, f"{item.metadata.namespace}/{owner.name}"))
        if found is None or not k8s.KINDS[owner.kind].in_group(owner.api_version):
            return None
        # A namesake with another uid was created later, and will not replace this object.
        return None if owner.uid and found.metadata.uid and owner.uid != found.metadata.uid else found

    def controller_of(self, pod: int) -> Controller | None:
        return self.owner_of(self.pods[pod])

    def replacement(self, pod: int) -> Pod:
        """What the controller creates once the pod is evicted. It is the same object where nothing differs."""
        found = self._replacements.get(pod)
        if found is None:
            found = self._replacements[pod] = self._replacement(pod)
        return found

    def _replacement(self, index: int) -> Pod:
        pod, shape = self.pods[index], self.shape_of.item(index)
        if shape not in self._spec_changes:
            family = self.family(shape)
            if family not in self._successions:
                self._successions[family] = self._succession(pod)
            succession = self._successions[family]
            changes = self._spec_changes[shape] = succession.spec_changes(pod) if succession else {}
            # Only such a pod has a shape to itself, as a claim that is named after it requires.
            if pod.has_ephemeral_volume:
                changes["volumes"] = tuple(self._renewed(pod, v) for v in changes.get("volumes", pod.spec.volumes))
        changes = self._spec_changes[shape]
        if not changes:
            return pod
        status = pod.status.replace(container_statuses=(), init_container_statuses=())
        return pod.replace(spec=pod.spec.replace(**changes), status=status)

    def _renewed(self, pod: Pod, volume: k8s.Volume) -> k8s.Volume:
        """An ephemeral volume's claim goes with its pod. The next gets a key of its own, from a name that no real
        volume can have. If it is bound before its pod is scheduled, the old claim is all that is known of it."""
        renamed = volume.replace(name=f"{volume.name} (new)")
        claim = ephemeral_claim(pod, renamed, self.admission)
        if claim is None or not self.is_delayed(claim):
            return volume
        self.claims[claim.key] = claim
        return renamed

    def is_delayed(self, claim: k8s.PersistentVolumeClaim) -> bool:
        """Whether the claim waits for its first consumer."""
        found = None if claim.spec.volume_name else self.storage_classes.get(claim.storage_class)
        return found is not None and found.volume_binding_mode == "WaitForFirstConsumer"

    def _succession(self, pod: Pod) -> Succession | None:
        controller = self.owner_of(pod)
        # A DaemonSet adds to its template for each node, and its pods never move.
        if controller is None or controller.kind == "DaemonSet" or not controller.spec.template.spec.containers:
            return None
        template = self.admission.pod_spec(controller.spec.template.spec, pod.namespace, pod.metadata.labels)
        return Succession(pod, template, {claim.metadata.name for claim in controller.spec.volume_claim_templates})
