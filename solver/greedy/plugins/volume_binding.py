"""Bound volumes must reach the node, and each waiting claim must find a volume there or have one made."""

from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask
from kubeplace.model.objects import PersistentVolumeClaim, Pod
from kubeplace.solver.greedy import claims as rules
from kubeplace.solver.greedy.csi_migration import migrated_nodes, untranslatable
from kubeplace.solver.greedy.framework import Check, Nodes, PerNode, Plugin, PodRejectedError, Scorer, fixed_checks
from kubeplace.solver.greedy.plugins.node_resources_fit import shape_table
from kubeplace.solver.greedy.state import ClusterState, Reservation
from kubeplace.solver.greedy.tally import own_domains
from kubeplace.solver.greedy.volume_pool import volume_pool
from kubeplace.solver.greedy.volume_score import capacity_scores

NEW_WORDING_FROM = (1, 33, 0)
OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
OLD_OUT_OF_REACH = "node(s) had volume node affinity conflict"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_ROOM = "node(s) did not have enough free storage"
VOLUME_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"


def pod_claims(cluster: Cluster, pod: Pod) -> list[PersistentVolumeClaim]:
    """In the order of its volumes. Each is bound or delayed: any other raises PodRejectedError."""
    found = []
    for volume in pod.spec.volumes:
        name = pod.claim_name(volume)
        if name is None:
            continue
        claim = cluster.claims.get(f"{pod.namespace}/{name}")
        if claim is None and volume.ephemeral:
            raise PodRejectedError(
                f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
            )
        if claim is None:
            raise PodRejectedError(f'persistentvolumeclaim "{name}" not found')
        if claim.status.phase == "Lost":
            raise PodRejectedError(
                f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.spec.volume_name}"'
            )
        if claim.terminating:
            raise PodRejectedError(f'persistentvolumeclaim "{name}" is being deleted')
        if volume.ephemeral and (claim.owner is None or claim.owner.uid != pod.metadata.uid):
            raise PodRejectedError(f"PVC {claim.key} was not created for pod {pod.key} (pod is not owner)")
        found.append(claim)
    if not all(rules.is_bound(claim) or cluster.is_delayed(claim) for claim in found):
        raise PodRejectedError("pod has unbound immediate PersistentVolumeClaims")
    return found


def taken_volumes(state: ClusterState, storage_class: str) -> Mask:
    """Over the class's pool, the volumes that Reserve has given away."""
    if storage_class not in state.taken_volumes:
        size = len(volume_pool(state.cluster, storage_class).volumes)
        state.taken_volumes[storage_class] = np.zeros(size, dtype=np.bool_)
    return state.taken_volumes[storage_class]


def set_reservation(state: ClusterState, key: str, reservation: Reservation | None) -> None:
    """Records what a claim was given, or with None gives it back."""
    volume = (reservation or state.reservations[key]).volume
    if volume is not None:
        storage_class = state.cluster.volumes[volume].storage_class
        position = volume_pool(state.cluster, storage_class).position[volume]
        taken_volumes(state, storage_class)[position] = reservation is not None
    if reservation is None:
        del state.reservations[key]
    else:
        state.reservations[key] = reservation


class _Waiting(NamedTuple):
    claim: PersistentVolumeClaim
    selected: int | None
    suitable: Mask | None
    """Over its class's pool. None if no volume suits it."""
    provisioner_reach: Mask
    capacity_reach: Mask


class WaitingClaims:
    """A pod's claims that have no volume yet: those with a selected node first, then the smallest first."""

    def __init__(self, state: ClusterState, claims: list[PersistentVolumeClaim]) -> None:
        self._state = state
        cluster, waiting = state.cluster, []
        for claim in claims:
            reserved, name = state.reservations.get(claim.key), claim.storage_class
            selected = reserved.node if reserved else rules.selected_node(cluster, claim)
            matches = selected is None and rules.candidate_volumes(cluster, claim)
            suitable = volume_pool(cluster, name).suitable(cluster, claim) if matches else None
            reach = rules.provisioner_reach(cluster, name), rules.capacity_reach(cluster, name, claim.size)
            waiting.append(_Waiting(claim, selected, suitable, *reach))
        self.waiting = sorted(waiting, key=lambda item: -1 if item.selected is not None else item.claim.size)

    def matched(self, nodes: Nodes) -> list[PerNode]:
        """For each claim, its volume on each node as a position in its class's pool, or -1."""
        by_class: dict[str, dict[int, Mask]] = {}
        for index, item in enumerate(self.waiting):
            if item.suitable is not None:
                by_class.setdefault(item.claim.storage_class, {})[index] = item.suitable
        matched: dict[int, PerNode] = {}
        for name, claims in by_class.items():
            pool, taken = volume_pool(self._state.cluster, name), taken_volumes(self._state, name)
            matched.update(zip(claims, pool.match(list(claims.values()), taken, nodes), strict=True))
        return [matched.get(index, -1) for index in range(len(self.waiting))]

    def verdict(self, nodes: Nodes) -> tuple[PerNode, PerNode]:
        """Whether all claims get a volume, and whether there is room. Only the first claim that fails is blamed."""
        served: PerNode = np.True_
        has_room: PerNode = np.True_
        for item in self.waiting:
            if item.selected is not None:
                served = served & (own_domains(self._state.cluster)[nodes] == item.selected)
        for item, volume in zip(self.waiting, self.matched(nodes), strict=True):
            served = served & (~has_room | (volume >= 0) | item.provisioner_reach[nodes])
            has_room = has_room & (~served | (volume >= 0) | item.capacity_reach[nodes])
        return served, has_room

    def checks(self) -> list[Check]:
        checks = [Check(NO_VOLUME, lambda nodes: self.verdict(nodes)[0])]
        if not all(item.capacity_reach.all() for item in self.waiting):
            checks.append(Check(NO_ROOM, lambda nodes: self.verdict(nodes)[1]))
        return checks

    def reservations(self, node: int) -> dict[str, Reservation]:
        """What Reserve settles on this node."""
        settled = {}
        for item, position in zip(self.waiting, self.matched(node), strict=True):
            if item.selected is None:
                pool = volume_pool(self._state.cluster, item.claim.storage_class) if position >= 0 else None
                settled[item.claim.key] = Reservation(pool.volumes[position].name if pool else None, node)
        return settled


def reservations_for(state: ClusterState, pod: Pod, node: int) -> dict[str, Reservation]:
    claims = filter(None, map(state.cluster.claims.get, dict.fromkeys(pod.claim_keys)))
    waiting = [c for c in claims if state.cluster.is_delayed(c) and c.key not in state.reservations]
    return WaitingClaims(state, waiting).reservations(node) if waiting else {}


class VolumeBinding(Plugin):
    name = "VolumeBinding"
    reports_all = True

    def checks(self, pod: Pod) -> list[Check]:
        claims = pod_claims(self.cluster, pod)
        if not claims:
            return []
        names = (rules.volume_name(claim, self.state.reservations) for claim in claims)
        checks, waiting = self._bound_checks([name for name in names if name]), self._waiting(claims)
        return checks + waiting.checks() if waiting else checks

    def scorer(self, pod: Pod) -> Scorer | None:
        if not self.profile.volume_shape:
            return None
        table = shape_table(self.cluster, self.profile.volume_shape)
        waiting = self._waiting(pod_claims(self.cluster, pod))
        if waiting is None:
            return lambda nodes: 0
        claims = [item.claim for item in waiting.waiting]
        return lambda nodes: capacity_scores(
            self.cluster, table, list(zip(claims, waiting.matched(nodes), strict=True)), nodes
        )

    def _waiting(self, claims: list[PersistentVolumeClaim]) -> WaitingClaims | None:
        waiting = [claim for claim in claims if not rules.volume_name(claim, self.state.reservations)]
        return WaitingClaims(self.state, waiting) if waiting else None

    def _bound_checks(self, names: list[str]) -> list[Check]:
        reason = OUT_OF_REACH if self.state.version >= NEW_WORDING_FROM else OLD_OUT_OF_REACH
        checks: list[Check] = []
        reached = self.cluster.node_lookup.everywhere
        for name in names:
            volume = self.cluster.volumes.get(name)
            if volume is None:
                # Volumes are tested up to the first failure, so only nodes that got this far hear of it.
                return checks + fixed_checks(VOLUME_MISSING, ~reached)
            fault = untranslatable(volume.spec)
            # An error on one node fails the pod on all.
            if fault and (migrated_nodes(self.cluster, fault[0]).any() or not self.state.oversights):
                raise PodRejectedError(f"could not translate pv: {fault[1]}")
            reach = rules.bound_volume_reach(self.cluster, volume)
            checks += fixed_checks(reason, reach)
            reached = reached & reach
        return checks
