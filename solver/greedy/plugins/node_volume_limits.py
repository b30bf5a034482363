"""A CSI driver can attach only so many volumes to a node."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import PersistentVolumeClaim, Pod
from kubeplace.solver.greedy.claims import Reservations, volume_name
from kubeplace.solver.greedy.csi_migration import DRIVERS, PORTWORX, in_tree_disk, migrated_nodes, untranslatable
from kubeplace.solver.greedy.framework import Check, Integers, Nodes, PerNode, Plugin, PodRejectedError
from kubeplace.solver.greedy.memo import per_cluster
from kubeplace.solver.greedy.state import ClusterState, Tracker
from kubeplace.solver.greedy.tally import Tally, own_domains

UNLIMITED = 2**40
COUNTS_ATTACHMENTS_FROM = (1, 32, 0)


class Attachable(NamedTuple):
    driver: str
    handle: str


@per_cluster
def attach_limits(cluster: Cluster) -> dict[str, Integers]:
    """For each driver that some node limits, each node's limit or UNLIMITED."""
    limits: dict[str, Integers] = {}
    for name, csi_node in cluster.csi_nodes.items():
        for driver in csi_node.spec.drivers if name in cluster.node_index else ():
            if driver.allocatable.count is not None:
                if driver.name not in limits:
                    limits[driver.name] = np.full(len(cluster.nodes), UNLIMITED)
                limits[driver.name][cluster.node_index[name]] = driver.allocatable.count
    return limits


@per_cluster
def attachments(cluster: Cluster) -> set[tuple[Attachable, int]]:
    """The volumes that a VolumeAttachment holds on a node. Each takes a slot with or without a pod."""
    found = set()
    for attachment in cluster.volume_attachments.values():
        spec = attachment.spec
        volume = cluster.volumes.get(spec.source.persistent_volume_name)
        if volume and volume.spec.csi and spec.node_name in cluster.node_index:
            found.add((Attachable(spec.attacher, volume.spec.csi.volume_handle), cluster.node_index[spec.node_name]))
    return found


def _claimed(cluster: Cluster, claim: PersistentVolumeClaim, reservations: Reservations) -> tuple[str, str] | None:
    """The driver or in-tree plugin, and the handle."""
    volume = cluster.volumes.get(volume_name(claim, reservations))
    if volume is None:
        storage_class = cluster.storage_classes.get(claim.storage_class)
        return (storage_class.provisioner, f"claim {claim.key}") if storage_class else None
    csi = volume.spec.csi
    return (csi.driver, csi.volume_handle) if csi else in_tree_disk(volume.spec, volume.metadata.labels)


def attachable_volumes(cluster: Cluster, pod: Pod, reservations: Reservations | None = None) -> dict[Attachable, bool]:
    """The pod's volumes of drivers with limits. True marks one that counts only on `migrated_nodes` for PORTWORX."""
    limits, found = attach_limits(cluster), {}
    for volume in pod.spec.volumes if limits else ():
        if name := pod.claim_name(volume):
            claim = cluster.claims.get(f"{pod.namespace}/{name}")
            disk = _claimed(cluster, claim, reservations or {}) if claim else None
        else:
            disk = in_tree_disk(volume, {})
        if disk is not None and (driver := DRIVERS.get(disk[0], disk[0])) in limits:
            found[Attachable(driver, disk[1])] = disk[0] == PORTWORX
    return found


class _Attached(Tracker):
    def __init__(self, state: ClusterState) -> None:
        super().__init__(state)
        nodes = own_domains(state.cluster)
        self.users: dict[Attachable, Tally] = defaultdict(lambda: Tally(nodes))
        self.used: dict[str, Integers] = defaultdict(lambda: np.zeros(len(nodes), dtype=np.int64))
        """For each driver, the distinct volumes on each node that a pod or a VolumeAttachment holds."""
        self._attachments = attachments(state.cluster) if state.version >= COUNTS_ATTACHMENTS_FROM else set()
        self._held: dict[int, list[Attachable]] = {}
        for volume, node in self._attachments:
            self.used[volume.driver][node] += 1

    def update(self, pod: int, node: int, change: int) -> None:
        state = self.state
        if change > 0 and (volumes := attachable_volumes(state.cluster, state.pods[pod], state.reservations)):
            migrated = migrated_nodes(state.cluster, PORTWORX)[node]
            self._held[pod] = [volume for volume, portworx in volumes.items() if migrated or not portworx]
        for volume in self._held.get(pod, ()) if change > 0 else self._held.pop(pod, ()):
            users = self.users[volume]
            before = users.at(node)
            users.add(node, change)
            if 0 in (before, before + change) and (volume, node) not in self._attachments:
                self.used[volume.driver][node] += change


class NodeVolumeLimits(Plugin):
    name = "NodeVolumeLimits"

    def checks(self, pod: Pod) -> list[Check]:
        for inline in pod.spec.volumes:
            # An error on one node fails the pod on all.
            if (fault := untranslatable(inline)) and (self.cluster.csi_nodes or not self.state.oversights):
                raise PodRejectedError(f"converting volume({inline.name}) from inline to csi: {fault[1]}")
        by_driver: dict[str, dict[Attachable, bool]] = defaultdict(dict)
        for volume, portworx in attachable_volumes(self.cluster, pod, self.state.reservations).items():
            by_driver[volume.driver][volume] = portworx
        return [self._check(driver, volumes) for driver, volumes in by_driver.items()]

    def _check(self, driver: str, volumes: dict[Attachable, bool]) -> Check:
        attached, migrated = self.state.tracker(_Attached), migrated_nodes(self.cluster, PORTWORX)
        used, limit = attached.used[driver], attach_limits(self.cluster)[driver]
        parts = [(attached.users[volume], portworx) for volume, portworx in volumes.items()]

        def passes(nodes: Nodes) -> PerNode:
            # A volume that only a VolumeAttachment holds is both used and new, so it counts twice, as upstream.
            new = sum(users.is_zero(nodes) & (migrated[nodes] if portworx else True) for users, portworx in parts)
            return (new == 0) | (used[nodes] + new <= limit[nodes])

        return Check("node(s) exceed max volume count", passes, resolvable=True)
