"""The hard rules that tie a pod to other pods, as the reference reads them."""

from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.plugins.inter_pod_affinity import Term, existing_term, incoming_term, partners
from kubeplace.solver.greedy.plugins.pod_topology_spread import Spread, spreads
from kubeplace.solver.problem.arrays import NO_PODS, Pods


class Ties(NamedTuple):
    spreads: tuple[Spread, ...] = ()
    affinity: tuple[Term, ...] = ()
    anti_affinity: tuple[Term, ...] = ()
    one_sided: tuple[Term, ...] = ()
    """Anti-affinity terms that reach further when the pod arrives than once it runs."""

    def awaited(self, cluster: Cluster) -> Pods:
        """The pods whose coming or going, before or after this one, can decide whether the filters pass it."""
        parts = [spread.counted_pods(cluster) for spread in self.spreads]
        parts += [term.pods(cluster) for term in self.one_sided]
        if self.affinity:
            parts.append(partners(cluster, self.affinity))
        return np.unique(np.concatenate(parts)) if parts else NO_PODS


class TieReader:
    """Reads each family of pods once, leaving out the rules whose filter its profile turns off."""

    def __init__(self, cluster: Cluster, config: SchedulerConfig) -> None:
        self._cluster, self._config = cluster, config
        self._by_family: dict[int, Ties] = {}

    def today(self, pod: int) -> Ties:
        return self._cached(self._cluster.shape_of.item(pod), self._cluster.pods[pod])

    def on_arrival(self, pod: int) -> Ties:
        """Those of a Pending pod, or of a running pod's replacement."""
        if self._cluster.node_of.item(pod) < 0:
            return self.today(pod)
        return self._cached(self._cluster.replacement_shape(pod), self._cluster.replacement(pod))

    def _cached(self, shape: int, pod: Pod) -> Ties:
        family = self._cluster.family(shape)
        if family not in self._by_family:
            self._by_family[family] = self._read(pod)
        return self._by_family[family]

    def _read(self, pod: Pod) -> Ties:
        cluster, profile = self._cluster, self._config.profile_for(pod)
        if profile is None:
            return Ties()
        hard = tuple(spreads(cluster, profile, pod, hard=True)) if "PodTopologySpread" in profile.filters else ()
        near, apart = pod.spec.affinity.pod_affinity.required, pod.spec.affinity.pod_anti_affinity.required
        if not (near or apart) or "InterPodAffinity" not in profile.filters:
            return Ties(hard)
        version = self._config.version_for(cluster)
        running = tuple(dict.fromkeys(existing_term(cluster, pod, term) for term in apart))
        arriving = [incoming_term(cluster, version, pod, term) for term in apart]
        affinity = tuple(incoming_term(cluster, version, pod, term) for term in near)
        return Ties(hard, affinity, running, tuple(term for term in arriving if term not in running))
