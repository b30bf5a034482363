"""The problem while it is being translated. Each rule's translation reads the families and adds primitives."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.solver.options import Options
from kubeplace.solver.problem.arrays import NO_PODS, Integers, Mask, Pods
from kubeplace.solver.problem.classes import Family, sort_pods
from kubeplace.solver.problem.movable import Movability
from kubeplace.solver.problem.primitives import Exclusion, Rule, SharedUnit, Topology


class Resource(NamedTuple):
    """A column of the problem's `capacity`, `need`, `held` and `checked`."""

    name: str
    capacity: Integers
    need: Integers
    held: Integers
    checked: Mask


def pods_of(families: Iterable[Family]) -> Pods:
    return np.sort(np.concatenate([NO_PODS, *(family.members for family in dict.fromkeys(families))]))


class Draft:
    def __init__(self, cluster: Cluster, options: Options, movability: Movability) -> None:
        self.cluster, self.options, self.movability = cluster, options, movability
        self.version = options.scheduler.version_for(cluster)
        self.class_of, self.classes, self.families = sort_pods(cluster, options.scheduler, movability)
        self.is_free: Mask = movability.movable | movability.queued
        """By pod."""
        self.resources: list[Resource] = []
        self.rules: list[Rule] = []
        self.shared_units: list[SharedUnit] = []
        self.exact = True
        """A translation that is stricter than Kubernetes clears this."""
        self.mask_of = np.zeros(len(self.families), np.int64)
        """By family."""
        self.true_mask_of = self.mask_of.copy()
        """Without what `narrow` has taken away."""
        self.set_aside = np.zeros_like(cluster.allocatable)
        """Room, by node and resource, that the problem leaves unused although Kubernetes might not."""
        self.masks: list[Mask] = []
        self._mask_numbers: dict[bytes, int] = {}
        self._topologies: dict[tuple[str, bytes | None], Topology] = {}
        self._intern(np.ones(len(cluster.nodes), bool))
        self.each_node = Topology.of(np.arange(len(cluster.nodes)))
        self.whole_cluster = Topology.of(np.zeros(len(cluster.nodes), int))

    def _intern(self, mask: Mask) -> int:
        index = self._mask_numbers.setdefault(np.packbits(mask).tobytes(), len(self.masks))
        if index == len(self.masks):
            self.masks.append(mask)
        return index

    def eligible(self, family: Family) -> Mask:
        return self.masks[self.mask_of.item(family.index)]

    def restrict(self, family: Family, nodes: Mask) -> None:
        """The family's pods arrive only on these nodes."""
        index = family.index
        is_narrowed = self.mask_of[index] != self.true_mask_of[index]
        self.true_mask_of[index] = self._intern(self.masks[self.true_mask_of[index]] & nodes)
        self.mask_of[index] = self._intern(self.eligible(family) & nodes) if is_narrowed else self.true_mask_of[index]

    def narrow(self, family: Family, nodes: Mask) -> None:
        """Like `restrict`, where Kubernetes would allow more."""
        if (self.eligible(family) & ~nodes).any():
            self.mask_of[family.index] = self._intern(self.eligible(family) & nodes)
            self.exact = False

    def topology(self, key: str, eligible: bytes | None = None) -> Topology:
        """The domains of a node label, on all nodes or on those of a mask given as bytes."""
        if (key, eligible) not in self._topologies:
            domains = self.cluster.node_lookup.domains(key)
            if eligible is not None:
                domains = np.where(np.frombuffer(eligible, bool), domains, -1)
            self._topologies[key, eligible] = Topology.of(domains)
        return self._topologies[key, eligible]

    def add(self, rule: Rule) -> None:
        """Leaves out a rule that nothing can change and that holds."""
        home = self.cluster.node_of
        if self.is_free[rule.pods].any() or rule.broken(home, home):
            self.rules.append(rule)

    def exclude(self, label: str, topology: Topology, owners: Pods, others: Pods, audited: Pods = NO_PODS) -> None:
        rule = Exclusion(label, topology, owners, others, audited)
        if len(owners) and len(others) and len(rule.pods) > 1:
            self.add(rule)

    def applies(self, plugin: str, families: Iterable[Family]) -> bool:
        """Whether to apply a plugin's rule to these families, which is so if any that may be placed runs the plugin."""
        verdicts = {family.obeys(plugin) for family in families if family.free}
        self.exact &= len(verdicts) < 2
        return True in verdicts
