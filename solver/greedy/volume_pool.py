"""Matches claims to a storage class's unbound volumes, for all nodes at once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask
from kubeplace.model.objects import ClaimSpec, NodeSelector, PersistentVolumeClaim
from kubeplace.solver.greedy.claims import candidate_volumes, kept_volume, unbound_volumes, volume_reach
from kubeplace.solver.greedy.framework import Nodes, PerNode
from kubeplace.solver.greedy.memo import per_cluster


class VolumePool:
    """Nodes that reach the same volumes form a group, so zonal and local volumes both make few pairs with groups."""

    def __init__(self, cluster: Cluster, storage_class: str) -> None:
        by_claim = unbound_volumes(cluster).get(storage_class, {})
        self.volumes = sorted((volume for kept in by_claim.values() for volume in kept), key=lambda v: v.size)
        self.position = {volume.name: position for position, volume in enumerate(self.volumes)}
        self._suitable: dict[ClaimSpec, Mask] = {}

        by_affinity: dict[NodeSelector | None, list[int]] = defaultdict(list)
        for position, volume in enumerate(self.volumes):
            by_affinity[volume.spec.node_affinity.required].append(position)
        alike = list(by_affinity.values())
        reached: list[list[int]] = [[] for _ in cluster.nodes]
        for kind, positions in enumerate(alike):
            for node in np.flatnonzero(volume_reach(cluster, self.volumes[positions[0]])).tolist():
                reached[node].append(kind)
        groups: dict[tuple[int, ...], int] = {}
        self._group_of = np.array([groups.setdefault(tuple(kinds), len(groups)) for kinds in reached], dtype=np.int64)
        members = [sorted(position for kind in kinds for position in alike[kind]) for kinds in groups]
        sizes = [len(positions) for positions in members]
        self._pair_volume = np.array([position for positions in members for position in positions], dtype=np.int64)
        self._pair_group = np.repeat(np.arange(len(groups)), sizes)
        self._starts = np.cumsum([0, *sizes])

    def suitable(self, cluster: Cluster, claim: PersistentVolumeClaim) -> Mask:
        shared = kept_volume(cluster, claim) is None
        mask = self._suitable.get(claim.spec) if shared else None
        if mask is None:
            mask = np.zeros(len(self.volumes), dtype=np.bool_)
            mask[[self.position[volume.name] for volume in candidate_volumes(cluster, claim)]] = True
            if shared:
                self._suitable[claim.spec] = mask
        return mask

    def match(self, claims: Sequence[Mask], taken: Mask, nodes: Nodes) -> list[PerNode]:
        """For each claim in turn, the smallest suitable volume left on each node, or -1. There is no backtracking."""
        wanted = self._group_of[nodes]
        pairs = slice(self._starts[wanted], self._starts[wanted + 1]) if isinstance(nodes, int) else slice(None)
        volumes, groups = self._pair_volume[pairs], self._pair_group[pairs]
        free = ~taken[volumes]
        matched = []
        for suitable in claims:
            options = np.flatnonzero(free & suitable[volumes])
            first = options[np.diff(groups[options], prepend=-1) != 0]
            free[first] = False
            chosen = np.full(len(self._starts), -1)
            chosen[groups[first]] = volumes[first]
            matched.append(chosen[wanted])
        return matched


@per_cluster
def volume_pool(cluster: Cluster, storage_class: str) -> VolumePool:
    return VolumePool(cluster, storage_class)
