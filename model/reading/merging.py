"""One object for each kind and name, where several files give it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from kubeplace.model import objects as k8s
from kubeplace.model.errors import examples
from kubeplace.model.manifests import Manifest
from kubeplace.model.objects import Controller, KubeObject

Identity = tuple[str, str]


@dataclass
class Merged:
    """Objects from a cluster and typed ones are kept apart, so that a manifest may come before its snapshot."""

    live: dict[Identity, KubeObject] = field(default_factory=dict)
    typed: dict[Identity, KubeObject] = field(default_factory=dict)
    _conflicts: list[str] = field(default_factory=list)

    def add(self, objects: Iterable[KubeObject]) -> None:
        for item in objects:
            identity = item.kind, item.key
            if isinstance(item, k8s.SnapshotInfo) and isinstance(info := self.typed.get(identity), k8s.SnapshotInfo):
                self.typed[identity] = item.replace(unread_kinds=info.unread_kinds | item.unread_kinds)
            elif not item.metadata.uid:
                if self.typed.get(identity, item) != item:
                    self._conflicts.append(" ".join(identity))
                self.typed[identity] = item
            elif _respecifies(item, self.live.get(identity)):
                self.typed[identity] = item
            else:
                self.live[identity] = item

    @property
    def warnings(self) -> list[str]:
        if not self._conflicts:
            return []
        return [f"given twice with different content, and the last is used: {examples(self._conflicts)}"]

    def resolve(self) -> tuple[list[KubeObject], list[Manifest]]:
        """The objects, and the controllers that are still to be applied to them."""
        objects = dict(self.live)
        manifests = []
        for identity, item in self.typed.items():
            live = self.live.get(identity)
            if isinstance(item, Controller):
                manifests.append(Manifest(item, live if isinstance(live, Controller) else None))
            else:
                objects[identity] = _applied(item, live) if live else item
        return list(objects.values()), manifests


def _respecifies(item: KubeObject, earlier: KubeObject | None) -> bool:
    """An exported controller that someone has edited is a manifest, though it has a uid."""
    return isinstance(item, Controller) and isinstance(earlier, Controller) and item.spec != earlier.spec


def _applied(typed: KubeObject, live: KubeObject) -> KubeObject:
    """What is there after `kubectl apply` of the typed object."""
    if isinstance(typed, k8s.PersistentVolume | k8s.PersistentVolumeClaim | k8s.ResourceClaim):
        return live  # Applying it again does not undo its binding.
    if isinstance(typed, k8s.Pod):
        return typed
    old, new = live.metadata, typed.metadata
    metadata = old.replace(labels=old.labels | new.labels, annotations=old.annotations | new.annotations)
    if isinstance(typed, k8s.PodDisruptionBudget) and isinstance(live, k8s.PodDisruptionBudget):
        return live if typed.spec == live.spec else typed
    if isinstance(typed, k8s.Node) and isinstance(live, k8s.Node):
        spec = live.spec.replace(**{name: getattr(typed.spec, name) for name in typed.spec.model_fields_set})
        status = live.status.replace(allocatable=live.status.allocatable | typed.status.allocatable)
        return live.replace(metadata=metadata, spec=spec, status=status)
    return typed.replace(metadata=metadata)
