"""A cluster's objects while manifests add to them and remove from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count

from kubeplace.model.creation import ephemeral_claims
from kubeplace.model.defaults import Admission
from kubeplace.model.errors import InputError
from kubeplace.model.lookup import NodeLookup, PodLookup
from kubeplace.model.objects import KINDS, Controller, KubeObject, Node, Pod, PodDisruptionBudget

MAX_CREATED = 1_000_000
"""Pods and claims that the manifests of one input may create."""


class Workspace:
    def __init__(self, objects: Iterable[KubeObject]) -> None:
        self.objects = {(item.kind, item.key): item for item in objects}
        self.admission = Admission(self.objects.values())
        self.nodes = sorted((item for item in self.objects.values() if isinstance(item, Node)), key=lambda n: n.name)
        self.node_lookup = NodeLookup(self.nodes, {node.name: index for index, node in enumerate(self.nodes)})
        self.notes: list[str] = []
        self._touched: list[Pod] = []
        self._created = 0

    def put(self, item: KubeObject) -> None:
        self.objects[item.kind, item.key] = item

    def put_missing(self, items: Iterable[KubeObject]) -> None:
        for item in items:
            self.objects.setdefault((item.kind, item.key), item)

    def reserve(self, amount: int, controller: Controller) -> None:
        """Counts objects against the limit before they are made."""
        self._created += amount
        if self._created > MAX_CREATED:
            raise InputError(
                f"{controller.kind} {controller.key}: too many replicas: "
                f"manifests may create {MAX_CREATED:,} pods and claims in all"
            )

    def add_pod(self, pod: Pod) -> None:
        self.put(pod)
        self._touched.append(pod)
        for claim in ephemeral_claims(pod, self.admission):
            self.put(claim)

    def remove_pods(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            del self.objects["Pod", pod.key]
            self._touched.append(pod)

    def free_names(self, namespace: str, stem: str, *, bare_first: bool = False) -> Iterator[str]:
        names = (stem if bare_first and number == 0 else f"{stem}-{number}" for number in count())
        return (name for name in names if ("Pod", f"{namespace}/{name}") not in self.objects)

    @cached_property
    def _children(self) -> dict[tuple[str, str, str], list[KubeObject]]:
        children: dict[tuple[str, str, str], list[KubeObject]] = defaultdict(list)
        for item in sorted(self.objects.values(), key=lambda item: item.key):
            owner = item.owner
            if owner is None and isinstance(item, Pod):
                children[item.namespace, "", ""].append(item)
            elif owner and owner.kind in KINDS and KINDS[owner.kind].in_group(owner.api_version):
                children[item.namespace, owner.kind, owner.name].append(item)
        return children

    def children(self, namespace: str, kind: str, name: str) -> list[KubeObject]:
        """What an owner had before any manifest was applied, and still has."""
        found = self._children.get((namespace, kind, name), [])
        return [item for item in found if self.objects.get((item.kind, item.key)) is item]

    def pods_of(self, controller: Controller) -> list[Pod]:
        owned = self.children(controller.namespace, controller.kind, controller.name)
        return [item for item in owned if isinstance(item, Pod)]

    @cached_property
    def _strays(self) -> tuple[list[Pod], PodLookup]:
        """Pods that have no owner, or whose ReplicaSet is missing."""
        pods = [
            pod
            for (namespace, kind, name), children in self._children.items()
            if not kind or (kind == "ReplicaSet" and (kind, f"{namespace}/{name}") not in self.objects)
            for pod in children
            if isinstance(pod, Pod)
        ]
        return pods, PodLookup(pods)

    def strays_matching(self, controller: Controller) -> list[Pod]:
        pods, lookup = self._strays
        found: list[Pod] = [pods[index] for index in lookup.matching(controller.spec.selector, controller.namespace)]
        return [pod for pod in found if pod is self.objects.get(("Pod", pod.key))]

    def finish(self) -> list[KubeObject]:
        """A budget's status is stale once its pods have changed, so it is left to be worked out from the spec."""
        touched = PodLookup(self._touched)
        for budget in [item for item in self.objects.values() if isinstance(item, PodDisruptionBudget)]:
            if budget.metadata.uid and len(touched.matching(budget.spec.selector, budget.namespace)):
                self.put(budget.replace(status=None))
        return list(self.objects.values())
