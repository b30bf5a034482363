"""percentageOfNodesToScore: in a large cluster kube-scheduler stops once it has found enough feasible nodes."""

from itertools import zip_longest

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Mask
from kubeplace.model.objects import ZONE_LABEL
from kubeplace.solver.greedy.csi_migration import BETA_REGION_LABEL, BETA_ZONE_LABEL, REGION_LABEL
from kubeplace.solver.greedy.framework import ALL_NODES, Integers
from kubeplace.solver.greedy.pipeline import Prepared
from kubeplace.solver.greedy.profile import Profile

FEWEST_NODES = 100


def node_order(cluster: Cluster) -> Integers:
    """One node from each zone in rotation."""
    zones: dict[tuple[str, str], list[int]] = {}
    for index, node in enumerate(cluster.nodes):
        labels = node.metadata.labels
        region = labels.get(BETA_REGION_LABEL, labels.get(REGION_LABEL, ""))
        zones.setdefault((region, labels.get(BETA_ZONE_LABEL, labels.get(ZONE_LABEL, ""))), []).append(index)
    return np.array([node for turn in zip_longest(*zones.values()) for node in turn if node is not None], np.int64)


def nodes_wanted(profile: Profile, candidates: int) -> int:
    if not profile.weights:
        return 1
    if candidates < FEWEST_NODES:
        return candidates
    percentage = profile.percentage_of_nodes_to_score or max(5, 50 - candidates // 125)
    return max(FEWEST_NODES, candidates * percentage // 100)


class Sampler:
    """Each scan starts where the last one stopped, whatever its profile. It mirrors `parallelism: 1`."""

    def __init__(self, cluster: Cluster) -> None:
        self._order = node_order(cluster)
        self._cursor = 0

    def sample(self, profile: Profile, prepared: Prepared, feasible: Mask, nominated: int | None) -> Integers:
        """`nominated` is a node that was tried first, and failed."""
        candidates = self._order
        for _, check in prepared.checks:
            if check.narrows:
                candidates = candidates[check.passes(ALL_NODES)[candidates]]
        if not len(candidates):
            return candidates
        scan = np.roll(candidates, -self._cursor)
        found, wanted = np.flatnonzero(feasible[scan]), nodes_wanted(profile, len(candidates))
        # The scan ends at the first feasible node too many.
        seen = scan[: found[wanted]] if len(found) > wanted else scan
        kept, rejected = scan[found[:wanted]], seen[~feasible[seen]]
        passed_over = len(rejected) + (nominated is not None and nominated not in rejected)
        self._cursor = (self._cursor + len(kept) + passed_over) % len(self._order)
        return kept
