"""The rules that tie pods to one another, each with its direct evaluator.

A rule judges an end state against `home`, the placement of today. A pod has *arrived* if it has a node and that is not
its home. Rules bind arrivals only, as the scheduler's filters do: what is broken today may stay so, but gets no worse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Mask, Placement, Pods, among
from kubeplace.solver.problem.matching import Matching


@dataclass(frozen=True, eq=False)
class Topology:
    """Sorts nodes into domains. Rules over the same domains share one instance."""

    of_node: Integers
    """Each node's domain, or -1. One more entry, also -1, answers for pods without a node."""
    size: int

    @staticmethod
    def of(domains: Integers) -> "Topology":
        """Renumbers the domains so that each has a node."""
        values, numbers = np.unique(np.append(domains, -1), return_inverse=True)
        return Topology((numbers - 1).astype(np.int32), len(values) - 1)

    @cached_property
    def is_per_node(self) -> bool:
        return self.size == np.count_nonzero(self.of_node >= 0)

    def count(self, nodes: Integers) -> Integers:
        """How many of `nodes` lie in each domain. One more entry, zero, answers for domain -1."""
        counts = np.bincount(self.of_node[nodes] % (self.size + 1), minlength=self.size + 1)
        counts[-1] = 0
        return counts

    def around(self, nodes: Integers) -> Integers:
        """For each node of the cluster, how many of `nodes` share its domain."""
        return self.count(nodes)[self.of_node[:-1]]


@dataclass(frozen=True, eq=False)
class Exclusion:
    """No owner shares a domain with one of the others. A pod may be on both sides, and never repels itself."""

    label: str
    topology: Topology
    owners: Pods
    others: Pods
    audited: Pods
    """The owners for which a clash counts as a broken rule."""

    @cached_property
    def pods(self) -> Pods:
        return np.union1d(self.owners, self.others)

    def clashing(self, pods: Pods, opposite: Pods, placement: Placement) -> Mask:
        neighbours = self.topology.count(placement[opposite])[self.topology.of_node[placement[pods]]]
        return neighbours > among(pods, opposite)

    def broken(self, placement: Placement, home: Placement) -> int:
        return int(self.clashing(self.audited, self.others, placement).sum())

    def holds(self, placement: Placement, home: Placement) -> bool:
        return not any(
            self.clashing(side[placement[side] != home[side]], opposite, placement).any()
            for side, opposite in ((self.owners, self.others), (self.others, self.owners))
        )

    def open_nodes(self, pod: int, placement: Placement) -> Mask:
        sides = ((self.owners, self.others), (self.others, self.owners))
        repelling = np.concatenate([opposite for side, opposite in sides if pod in side])
        clear: Mask = self.topology.around(placement[repelling[repelling != pod]]) == 0
        return clear


@dataclass(frozen=True, eq=False)
class Spread:
    """An owner arrives only in a domain that ends within `max_skew` counted pods of the emptiest one."""

    label: str
    topology: Topology
    owners: Pods
    counted: Pods
    max_skew: int
    low_is_zero: bool
    """The minimum is zero whatever happens: there are too few domains, or too few pods to fill them."""
    is_audited: bool
    """An owner runs today, so skew beyond `max_skew` counts as broken."""

    @cached_property
    def pods(self) -> Pods:
        return np.union1d(self.owners, self.counted)

    @cached_property
    def counted_owns(self) -> Mask:
        return among(self.counted, self.owners)

    def low(self, nodes: Integers) -> int:
        return 0 if self.low_is_zero else int(self.topology.count(nodes)[:-1].min())

    def broken(self, placement: Placement, home: Placement) -> int:
        if not self.is_audited:
            return 0
        nodes = placement[self.counted]
        # Placing a Pending pod that does not carry the rule never breaks it.
        high = int(self.topology.count(nodes[self.counted_owns | (home[self.counted] >= 0)]).max())
        return max(0, high - self.low(nodes) - self.max_skew)

    def holds(self, placement: Placement, home: Placement) -> bool:
        nodes = placement[self.counted]
        entered = placement[self.owners][placement[self.owners] != home[self.owners]]
        # Counted pods that do not carry the rule can arrive after those that do.
        present = self.topology.count(nodes[self.counted_owns | (nodes == home[self.counted])])
        if (present[self.topology.of_node[entered]] > self.low(nodes) + self.max_skew).any():
            return False
        excess = self.broken(placement, home)
        return excess == 0 or excess <= self.broken(home, home)

    def open_nodes(self, pod: int, placement: Placement) -> Mask:
        if pod not in self.owners:
            return np.ones(len(self.topology.of_node) - 1, bool)
        nodes = placement[self.counted[self.counted != pod]]
        return self.topology.around(nodes) + (pod in self.counted) <= self.low(nodes) + self.max_skew


@dataclass(frozen=True, eq=False)
class Presence:
    """In each topology, an owner shares its domain with a partner other than itself."""

    label: str
    topologies: tuple[Topology, ...]
    owners: Pods
    partners: Pods
    owners_are_partners: bool
    """Then the first of them may go anywhere, or none ever could."""
    audited: Pods

    @cached_property
    def pods(self) -> Pods:
        return np.union1d(self.owners, self.partners)

    @cached_property
    def anywhere(self) -> Topology:
        """One domain of the nodes on which a partner is seen at all."""
        seen = np.any([topology.of_node[:-1] >= 0 for topology in self.topologies], axis=0)
        return Topology.of(np.where(seen, 0, -1))

    def satisfied(self, pods: Pods, placement: Placement, home: Placement) -> Mask:
        nodes, partners = placement[pods], placement[self.partners]
        joined, labelled = np.ones(len(pods), bool), np.ones(len(pods), bool)
        for topology in self.topologies:
            joined &= topology.count(partners)[topology.of_node[nodes]] > self.owners_are_partners
            labelled &= topology.of_node[nodes] >= 0
        if not self.owners_are_partners:
            return joined
        alone: Mask = self.anywhere.count(partners[home[self.partners] >= 0]).sum() <= (home[pods] >= 0)
        return joined | (labelled & alone)

    def broken(self, placement: Placement, home: Placement) -> int:
        return int((~self.satisfied(self.audited, placement, home)).sum())

    def holds(self, placement: Placement, home: Placement) -> bool:
        arrived = self.owners[placement[self.owners] != home[self.owners]]
        bound = np.concatenate([arrived, self.audited[self.satisfied(self.audited, home, home)]])
        return bool(self.satisfied(bound, placement, home).all()) and self._can_start(arrived, placement, home)

    def _can_start(self, arrived: Pods, placement: Placement, home: Placement) -> bool:
        """Owners cannot all wait for one another: only one domain can be founded, and only if no partner stays."""
        stayers = home[self.partners][placement[self.partners] == home[self.partners]]
        foundings = int(self.owners_are_partners and not self.anywhere.count(stayers).any())
        leaders = np.concatenate([home[self.partners], placement[self.partners[~among(self.partners, self.owners)]]])
        return all(
            np.count_nonzero(topology.count(placement[arrived])[topology.count(leaders) == 0]) <= foundings
            for topology in self.topologies
        )

    def open_nodes(self, pod: int, placement: Placement) -> Mask:
        nodes = placement[self.partners[self.partners != pod]]
        if pod not in self.owners or (self.owners_are_partners and not self.anywhere.count(nodes).any()):
            return np.ones(len(self.anywhere.of_node) - 1, bool)
        joined: Mask = np.min([topology.around(nodes) for topology in self.topologies], axis=0) > 0
        return joined


@dataclass(frozen=True, eq=False)
class OneWay:
    """No domain both gains pods of one class and loses pods of another. Pods that traded domains under a tight spread
    or exclusion would have to be evicted together. Kubernetes has no such rule, so no proof may use it."""

    label: str
    topology: Topology
    pods: Pods
    classes: Integers
    """Beside `pods`, numbered from 0."""

    def broken(self, placement: Placement, home: Placement) -> int:
        return 0

    def holds(self, placement: Placement, home: Placement) -> bool:
        flow = np.zeros((self.classes.max() + 1, self.topology.size + 1), np.int64)
        for nodes, sign in ((placement, 1), (home, -1)):
            np.add.at(flow, (self.classes, self.topology.of_node[nodes[self.pods]]), sign)
        return not ((flow.max(axis=0) > 0) & (flow.min(axis=0) < 0))[:-1].any()

    def open_nodes(self, pod: int, placement: Placement) -> Mask:
        return np.ones(len(self.topology.of_node) - 1, bool)


@dataclass(frozen=True, eq=False)
class SharedUnit:
    """One unit of a resource, which its users need once for each node, however many of them are there."""

    resource: int
    users: Pods


Rule: TypeAlias = Exclusion | Spread | Presence | Matching | OneWay
"""Each has `pods` (all that it reads), `holds`, `broken`, and `open_nodes`, a quick guess at where one pod could go."""
