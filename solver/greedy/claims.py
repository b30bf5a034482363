"""What a PersistentVolumeClaim is bound to, could be bound to, and where a volume could be made for it."""

from collections import defaultdict
from collections.abc import Mapping

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask, read_only
from kubeplace.model.objects import (
    BIND_COMPLETED,
    ClaimSpec,
    CSIStorageCapacity,
    NodeSelector,
    PersistentVolume,
    PersistentVolumeClaim,
    Requirement,
)
from kubeplace.model.selectors import matches
from kubeplace.solver.greedy.csi_migration import ZONE_KEYS, in_tree_disk, migrated_affinity, migrated_nodes
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.state import Reservation

SELECTED_NODE = "volume.kubernetes.io/selected-node"
Reservations = Mapping[str, Reservation]


def is_bound(claim: PersistentVolumeClaim) -> bool:
    return bool(claim.spec.volume_name) and BIND_COMPLETED in claim.metadata.annotations


def volume_name(claim: PersistentVolumeClaim, reservations: Reservations) -> str:
    """Empty if it has no volume yet. A claim for which Reserve chose a volume is as good as bound."""
    reserved = reservations.get(claim.key) if reservations else None
    return claim.spec.volume_name or (reserved and reserved.volume) or ""


def selected_node(cluster: Cluster, claim: PersistentVolumeClaim) -> int | None:
    """The node for which its volume is being made already: -1 if that node is gone, None if there is no such node."""
    name = claim.metadata.annotations.get(SELECTED_NODE)
    return None if name is None else cluster.node_index.get(name, -1)


def volume_reach(cluster: Cluster, volume: PersistentVolume) -> Mask:
    """The nodes for which the volume can be matched to a claim."""
    return cluster.node_lookup.node_selector(volume.spec.node_affinity.required, fields=False)


def bound_volume_reach(cluster: Cluster, volume: PersistentVolume) -> Mask:
    """The nodes that can use the volume once it is bound, which differ where an in-tree disk has been migrated."""
    disk = in_tree_disk(volume.spec, volume.metadata.labels)
    if disk is None or disk[0] not in ZONE_KEYS:
        return volume_reach(cluster, volume)
    migrated = migrated_affinity(volume, ZONE_KEYS[disk[0]])
    return _mixed_reach(cluster, disk[0], volume.spec.node_affinity.required, migrated)


@per_cluster
def _mixed_reach(cluster: Cluster, plugin: str, plain: NodeSelector | None, migrated: NodeSelector | None) -> Mask:
    lookup, nodes = cluster.node_lookup, migrated_nodes(cluster, plugin)
    return read_only(
        (nodes & lookup.node_selector(migrated, fields=False)) | (~nodes & lookup.node_selector(plain, fields=False))
    )


@per_cluster
def unbound_volumes(cluster: Cluster) -> dict[str, dict[str | None, list[PersistentVolume]]]:
    """By class, then by the waiting claim that they are kept for (None: any claim), smallest first."""
    found: dict[str, dict[str | None, list[PersistentVolume]]] = defaultdict(lambda: defaultdict(list))
    for volume in cluster.volumes.values():
        reference = volume.spec.claim_ref
        if volume.terminating:
            continue
        if reference is None:
            if volume.status.phase == "Available" or not (volume.status.phase or volume.metadata.uid):
                found[volume.storage_class][None].append(volume)
            continue
        claim = cluster.claims.get(f"{reference.namespace}/{reference.name}")
        if claim and not claim.spec.volume_name and reference.uid in ("", claim.metadata.uid):
            found[volume.storage_class][claim.key].append(volume)
    return {
        name: {key: sorted(volumes, key=lambda volume: volume.size) for key, volumes in by_claim.items()}
        for name, by_claim in found.items()
    }


def _suits(volume: PersistentVolume, spec: ClaimSpec) -> bool:
    return (
        volume.size >= spec.resources.requests.get("storage", 0)
        and volume.spec.volume_mode == spec.volume_mode
        and volume.spec.volume_attributes_class_name == spec.volume_attributes_class_name
    )


@per_cluster
def open_volumes(cluster: Cluster, storage_class: str, spec: ClaimSpec) -> list[PersistentVolume]:
    """The volumes that any claim with this class and spec could take, smallest first."""
    return [
        volume
        for volume in unbound_volumes(cluster).get(storage_class, {}).get(None, ())
        if _suits(volume, spec)
        and (spec.selector is None or matches(spec.selector, volume.metadata.labels))
        and set(spec.access_modes) <= set(volume.spec.access_modes)
    ]


def kept_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    """The volume whose claimRef names the claim. It shuts out all others, also on nodes that it does not reach."""
    kept = unbound_volumes(cluster).get(claim.storage_class, {}).get(claim.key, ())
    return next((volume for volume in kept if _suits(volume, claim.spec)), None)


def candidate_volumes(cluster: Cluster, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """The volumes that a delayed claim could take, in the order in which they are tried."""
    if selected_node(cluster, claim) is not None:
        return []
    kept = kept_volume(cluster, claim)
    return [kept] if kept else open_volumes(cluster, claim.storage_class, claim.spec)


@per_cluster
def provisioner_reach(cluster: Cluster, storage_class: str) -> Mask:
    """The nodes for which the class can make a volume, if it has the room."""
    found, lookup = cluster.storage_classes[storage_class], cluster.node_lookup
    if found.provisioner in ("", "kubernetes.io/no-provisioner"):
        return lookup.nowhere
    reach = lookup.nowhere if found.allowed_topologies else lookup.everywhere
    for term in found.allowed_topologies:
        mask = lookup.everywhere if term.match_label_expressions else lookup.nowhere
        for item in term.match_label_expressions:
            mask = mask & lookup.requirement(Requirement(key=item.key, operator="In", values=item.values))
        reach = reach | mask
    return read_only(reach)


def tracks_capacity(cluster: Cluster, storage_class: str) -> bool:
    driver = cluster.csi_drivers.get(cluster.storage_classes[storage_class].provisioner)
    return driver is not None and driver.spec.storage_capacity


def sufficient_capacities(cluster: Cluster, storage_class: str, size: int) -> list[CSIStorageCapacity]:
    def limit(item: CSIStorageCapacity) -> int:
        given = item.capacity if item.maximum_volume_size is None else item.maximum_volume_size
        return -1 if given is None else given

    capacities = cluster.storage_capacities.values()
    return [item for item in capacities if item.storage_class_name == storage_class and limit(item) >= size]


@per_cluster
def capacity_reach(cluster: Cluster, storage_class: str, size: int) -> Mask:
    """The nodes with room for one new volume of this size. Room is never summed over claims, nor used up."""
    if not size or not tracks_capacity(cluster, storage_class):
        return cluster.node_lookup.everywhere
    reach = cluster.node_lookup.nowhere.copy()
    for item in sufficient_capacities(cluster, storage_class, size):
        reach |= cluster.node_lookup.label_selector(item.node_topology)
    return read_only(reach)


def provisionable_nodes(cluster: Cluster, claim: PersistentVolumeClaim) -> Mask:
    """The nodes for which a volume can be made for a delayed claim."""
    reach = provisioner_reach(cluster, claim.storage_class) & capacity_reach(cluster, claim.storage_class, claim.size)
    selected = selected_node(cluster, claim)
    if selected is not None:
        allowed = selected >= 0 and reach[selected]
        reach[:] = False
        reach[selected : selected + 1] = allowed
    return reach
