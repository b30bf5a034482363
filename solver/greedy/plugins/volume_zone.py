"""A volume's zone and region labels must agree with the node's."""

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask, read_only
from kubeplace.model.objects import ZONE_LABEL, PersistentVolume, Pod, Requirement
from kubeplace.solver.greedy.claims import volume_name
from kubeplace.solver.greedy.csi_migration import BETA_REGION_LABEL, BETA_ZONE_LABEL, REGION_LABEL
from kubeplace.solver.greedy.framework import Check, Plugin, PodRejectedError, fixed_checks
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.plugins.volume_restrictions import named_claims

_SUCCESSORS = {BETA_ZONE_LABEL: ZONE_LABEL, BETA_REGION_LABEL: REGION_LABEL}
_KEYS = (*_SUCCESSORS, *_SUCCESSORS.values())


@per_cluster
def _reach(cluster: Cluster, labels: tuple[str | None, ...]) -> Mask:
    lookup = cluster.node_lookup
    reach = unlabelled = lookup.everywhere
    for key, label in zip(_KEYS, labels, strict=True):
        lacks_key = lookup.domains(key) < 0
        unlabelled = unlabelled & lacks_key
        values = tuple(value.strip() for value in (label or "").split("__"))
        if all(values):
            listed = lookup.requirement(Requirement(key=key, operator="In", values=values))
            if key in _SUCCESSORS:
                listed |= lacks_key & lookup.requirement(
                    Requirement(key=_SUCCESSORS[key], operator="In", values=values)
                )
            reach = reach & listed
    return read_only(reach | unlabelled)


def zone_reach(cluster: Cluster, volume: PersistentVolume) -> Mask:
    """A node with no zone or region label at all passes."""
    return _reach(cluster, tuple(map(volume.metadata.labels.get, _KEYS)))


class VolumeZone(Plugin):
    name = "VolumeZone"

    def checks(self, pod: Pod) -> list[Check]:
        checks = []
        for key in named_claims(pod):
            claim = self.cluster.claims.get(key)
            if claim is None:
                raise PodRejectedError(f'persistentvolumeclaim "{key.partition("/")[2]}" not found')
            if name := volume_name(claim, self.state.reservations):
                if name not in self.cluster.volumes:
                    raise PodRejectedError(f'persistentvolume "{name}" not found')
                reach = zone_reach(self.cluster, self.cluster.volumes[name])
                checks += fixed_checks("node(s) had no available volume zone", reach)
            elif not claim.storage_class:
                raise PodRejectedError("PersistentVolumeClaim had no pv name and storageClass name")
            elif claim.storage_class not in self.cluster.storage_classes:
                raise PodRejectedError(f'storageclass.storage.k8s.io "{claim.storage_class}" not found')
            elif not self.cluster.is_delayed(claim):
                raise PodRejectedError("PersistentVolume had no name")
        return checks
