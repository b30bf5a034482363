"""An OrderedReady StatefulSet's new pods, where nothing but their ordinals tells them apart.

Such *twins* may be planned in any order and then renamed, which spares the search a chain of rules.
"""

from collections.abc import Hashable

from kubeplace.model.cluster import Cluster
from kubeplace.solver.greedy import claims
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.creation_order import predecessors
from kubeplace.solver.problem.arrays import Mask
from kubeplace.solver.problem.eviction_policy import EvictionPolicy


def find_twins(cluster: Cluster, config: SchedulerConfig, policy: EvictionPolicy, queued: Mask) -> list[list[int]]:
    """The pods of each such set, by ordinal."""
    chains: dict[int, list[int]] = {}
    for pod, awaited in predecessors(cluster).items():
        if queued[pod]:
            chains[pod] = chains.pop(awaited[0], [awaited[0]])
            chains[pod] += [*awaited[1:], pod]
    # A user's plugin may read a pod's name.
    if any(profile.custom for profile in config.profiles):
        return []
    return [pods for pods in chains.values() if _are_alike(cluster, policy, pods)]


def _are_alike(cluster: Cluster, policy: EvictionPolicy, chain: list[int]) -> bool:
    pods = [cluster.pods[index] for index in chain]
    if not all(pod.from_manifest for pod in pods):
        return False
    shared = set(pods[0].claim_keys).intersection(pods[1].claim_keys)

    def essence(key: str) -> Hashable:
        claim = cluster.claims.get(key)
        if key in shared or claim is None or claim.metadata.uid or policy.claim_users[key] > 1:
            return key
        is_open = claims.selected_node(cluster, claim) is None and claims.kept_volume(cluster, claim) is None
        return (claim.spec, claim.storage_class) if is_open and not claim.spec.volume_name else key

    differing = {key for key, _ in pods[0].metadata.labels.items() ^ pods[1].metadata.labels.items()}
    if policy.relabelling.reads(pods[0], differing):
        return False
    return len({tuple(map(essence, pod.claim_keys)) for pod in pods}) == 1
