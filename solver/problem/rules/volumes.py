"""VolumeBinding's waiting claims become matchings, and NodeVolumeLimits a capacity for each driver."""

from collections import defaultdict

import numpy as np

from kubeplace.model.objects import PersistentVolume
from kubeplace.solver.greedy import claims as claim_rules
from kubeplace.solver.greedy.plugins import node_volume_limits as limits
from kubeplace.solver.greedy.plugins.node_volume_limits import Attachable
from kubeplace.solver.problem.arrays import Integers, Mask
from kubeplace.solver.problem.classes import Family
from kubeplace.solver.problem.draft import Draft, Resource, pods_of
from kubeplace.solver.problem.matching import Claim, Matching
from kubeplace.solver.problem.primitives import SharedUnit


def translate_waiting_claims(draft: Draft) -> None:
    cluster = draft.cluster
    users: dict[str, list[Family]] = defaultdict(list)
    for family in draft.families:
        if family.free and family.obeys("VolumeBinding"):
            for key in family.arriving.claim_keys:
                if key in cluster.claims and cluster.is_delayed(cluster.claims[key]):
                    users[key].append(family)

    claims: dict[str, list[Claim]] = defaultdict(list)
    volumes: dict[str, dict[str, int]] = defaultdict(dict)
    reach_of = _Reach(draft)
    for key, families in users.items():
        claim, pods = cluster.claims[key], pods_of(families)
        candidates = claim_rules.candidate_volumes(cluster, claim)
        provisionable = claim_rules.provisionable_nodes(cluster, claim)
        for family in families:
            draft.restrict(family, provisionable | reach_of.any_of(candidates))
        # A claim of one pod needs no matching where a volume can always be made for it.
        if len(pods) > 1 or (draft.eligible(families[0]) & ~provisionable).any():
            pool = claim.storage_class if candidates else key
            rows = [volumes[pool].setdefault(volume.name, len(volumes[pool])) for volume in candidates]
            claims[pool].append(Claim(pods, np.array(rows, np.int64), provisionable))
    for pool, waiting in claims.items():
        reach = [claim_rules.volume_reach(cluster, cluster.volumes[name]) for name in volumes[pool]]
        label = f"the unbound volumes of storage class {pool}" if reach else f"the volume to be made for claim {pool}"
        draft.add(Matching(label, tuple(waiting), np.array(reach, bool).reshape(len(reach), len(cluster.nodes))))


class _Reach:
    """Like claims share one list of candidates, so its reach is worked out once."""

    def __init__(self, draft: Draft) -> None:
        self._cluster = draft.cluster
        self._known: dict[tuple[str, ...], Mask] = {(): draft.cluster.node_lookup.nowhere}

    def any_of(self, volumes: list[PersistentVolume]) -> Mask:
        names = tuple(volume.name for volume in volumes)
        if names not in self._known:
            self._known[names] = np.any([claim_rules.volume_reach(self._cluster, item) for item in volumes], axis=0)
        return self._known[names]


def translate_attach_limits(draft: Draft) -> None:
    cluster = draft.cluster
    users: dict[str, dict[Attachable, list[Family]]] = defaultdict(lambda: defaultdict(list))
    counted_on_some_nodes_only = False
    only_live: set[Attachable] = set()
    only_arriving: set[Attachable] = set()
    for family in draft.families:
        live = arriving = limits.attachable_volumes(cluster, family.live)
        if family.arriving.spec.volumes is not family.live.spec.volumes:
            arriving = limits.attachable_volumes(cluster, family.arriving)
            only_live |= live.keys() - arriving.keys()
            only_arriving |= arriving.keys() - live.keys()
        for volume, is_partial in (live | arriving).items():
            users[volume.driver][volume].append(family)
            counted_on_some_nodes_only |= is_partial
    attachments = limits.attachments(cluster) if draft.version >= limits.COUNTS_ATTACHMENTS_FROM else set()
    for driver, by_volume in users.items():
        limit = limits.attach_limits(cluster)[driver]
        attached = {(volume, node) for volume, node in attachments if volume.driver == driver}
        everyone = [family for families in by_volume.values() for family in families]
        if len(by_volume) + len(attached) > limit.min() and draft.applies("NodeVolumeLimits", everyone):
            draft.exact &= not counted_on_some_nodes_only
            _limit_driver(draft, driver, limit, by_volume, attached, only_live, only_arriving)


def _limit_driver(
    draft: Draft,
    driver: str,
    limit: Integers,
    users: dict[Attachable, list[Family]],
    attached: set[tuple[Attachable, int]],
    only_live: set[Attachable],
    only_arriving: set[Attachable],
) -> None:
    """An attachment takes a slot for good. So does a volume that only unmovable pods use."""
    need, held = np.zeros((2, len(draft.classes.example)), np.int64)
    taken, with_attachment = set(attached), {volume for volume, _ in attached}
    for volume, families in users.items():
        pods = pods_of(families)
        homes = {(volume, node) for node in draft.cluster.node_of[pods].tolist() if node >= 0}
        if not draft.is_free[pods].any():
            taken |= homes
        elif len(pods) > 1:
            draft.shared_units.append(SharedUnit(len(draft.resources), pods))
            draft.exact &= volume not in only_live and volume not in only_arriving
        else:
            need[draft.class_of[pods[0]]] += volume not in only_live
            held[draft.class_of[pods[0]]] += volume not in only_arriving and not homes & attached
        # Where a pod meets its volume's attachment, the scheduler counts two only for a moment.
        if volume in with_attachment and draft.is_free[pods].any():
            draft.exact &= len(pods) == 1 and bool(homes & attached)
    capacity = limit - np.bincount([node for _, node in taken], minlength=len(limit))
    draft.resources.append(Resource(f"volumes of {driver}", capacity, need, held, need > 0))
