"""The problem as the flat arrays that compiled code can read."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from kubeplace.solver.problem.arrays import Floats, Integers, Mask, among, number
from kubeplace.solver.problem.primitives import Exclusion, OneWay, Presence, Spread, Topology
from kubeplace.solver.problem.problem import Measure, Problem


class Kind(IntEnum):
    EXCLUSION = 0
    SPREAD = 1
    CAP = 2
    """A spread whose minimum is always zero."""
    PRESENCE = 3
    ONE_WAY = 4


# A class's roles in a rule, as bits.
OWNER, COUNTED = 1, 2
# The columns of `Tables.rules`.
KIND, TOPOLOGY, OFFSET, DOMAINS, LIMIT = range(5)


class Tables(NamedTuple):
    """What never changes. The node one past the last stands for "no node"."""

    class_of: Integers
    home: Integers
    size: Floats
    """Row 2c is what class c takes where it arrives, and row 2c + 1 what it takes at home."""
    scale: Floats
    """By resource: one over a typical pod's need."""
    move_cost: Floats
    level: Integers
    daemon: Mask
    mask_of: Integers
    masks: Mask
    first_role: Integers
    """Class c has the rows of `roles` from `first_role[c]` up to `first_role[c + 1]`."""
    roles: Integers
    """Pairs of a rule and role bits."""
    rules: Integers
    domain_of: Integers
    """Topologies by nodes."""
    is_settled: Mask
    """By domain of each rule: a counted pod is there today."""
    strict_returns: bool
    """Going home must break no rule, even one that is broken today."""


class Flattened:
    """The tables, and what relates them to the problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.resources = _scarce_resources(problem)
        self.movable = problem.free.copy()
        """By class. Pods under a primitive that the kernel lacks stay as they are."""
        self.spreads: dict[int, Spread] = {}
        """By row of `Tables.rules`."""
        self._topologies: dict[Topology, int] = {}
        self._rules: list[tuple[int, int, int, int, int]] = []
        self._roles: list[tuple[int, int, int]] = []
        self._is_settled: list[Mask] = [np.zeros(0, bool)]
        self._wide: list[list[int]] = []
        self.counter_count = 0
        for rule in problem.rules:
            if not problem.free[problem.class_of[rule.pods]].any():
                continue
            match rule:
                case Exclusion():
                    self._add(Kind.EXCLUSION, rule.topology, rule.owners, rule.others, 0)
                case Spread():
                    self.spreads[len(self._rules)] = rule
                    kind = Kind.CAP if rule.low_is_zero else Kind.SPREAD
                    self._add(kind, rule.topology, rule.owners, rule.counted, rule.max_skew)
                case Presence():
                    for topology in rule.topologies:
                        self._add(Kind.PRESENCE, topology, rule.owners, rule.partners, int(rule.owners_are_partners))
                case OneWay():
                    self._add(Kind.ONE_WAY, rule.topology, rule.pods, rule.pods, 0)
                case _:
                    self.movable[problem.class_of[rule.pods]] = False
        self.team = self._teams()
        """By class: -1, or a number that it shares with all classes tied to it by rules that span nodes."""
        self.tables = self._tables()

    def _add(self, kind: Kind, topology: Topology, owners: Integers, counted: Integers, limit: int) -> None:
        problem, row = self.problem, len(self._rules)
        index = self._topologies.setdefault(topology, len(self._topologies))
        self._rules.append((kind, index, self.counter_count, topology.size, limit))
        self.counter_count += topology.size
        self._is_settled.append(topology.count(problem.home[counted])[:-1] > 0)
        owning, counting = (set(problem.class_of[pods].tolist()) for pods in (owners, counted))
        classes = sorted(owning | counting)
        self._roles += [(c, row, OWNER * (c in owning) + COUNTED * (c in counting)) for c in classes]
        if kind is Kind.SPREAD or not topology.is_per_node:
            self._wide.append([c for c in classes if problem.free[c]])

    def _teams(self) -> Integers:
        leader: dict[int, int] = {}

        def find(pod_class: int) -> int:
            while (parent := leader.setdefault(pod_class, pod_class)) != pod_class:
                leader[pod_class] = pod_class = leader[parent]
            return pod_class

        for classes in self._wide:
            for pod_class in classes:
                leader[find(pod_class)] = find(classes[0])
        team = np.full(len(self.problem.free), -1, np.int64)
        team[list(leader)] = number(find(pod_class) for pod_class in list(leader))
        return team

    def _tables(self) -> Tables:
        problem, class_count = self.problem, len(self.problem.free)
        size = np.stack([problem.need, problem.held], axis=1).astype(float)
        for unit in problem.shared_units:
            # Counting it for each user errs on the safe side.
            size[np.unique(problem.class_of[unit.users]), :, unit.resource] += 1
        size = np.ascontiguousarray(size[:, :, self.resources])
        needs = size[problem.class_of[problem.free_pods], 0]
        roles = np.array(sorted(self._roles), np.int64).reshape(-1, 3)
        domains = [topology.of_node for topology in self._topologies]
        return Tables(
            class_of=problem.class_of.astype(np.int64),
            home=np.where(problem.home < 0, problem.node_count, problem.home).astype(np.int64),
            size=size.reshape(2 * class_count, len(self.resources)),
            scale=np.maximum(1, np.count_nonzero(needs, axis=0)) / np.maximum(1, needs.sum(axis=0)),
            move_cost=np.where(problem.running, 1 + problem.reluctance / 200, 0.0),
            level=problem.level.astype(np.int64),
            daemon=problem.daemon.copy(),
            mask_of=problem.mask_of.astype(np.int64),
            masks=problem.masks.copy(),
            first_role=np.searchsorted(roles[:, 0], np.arange(class_count + 1)).astype(np.int64),
            roles=np.ascontiguousarray(roles[:, 1:]),
            rules=np.array(self._rules, np.int64).reshape(-1, 5),
            domain_of=np.array(domains, np.int64).reshape(-1, problem.node_count + 1),
            is_settled=np.concatenate(self._is_settled),
            strict_returns=problem.measures(Measure.BROKEN),
        )


def _scarce_resources(problem: Problem) -> Integers:
    """Those that some free class needs, less each that runs out only after the first, cpu, has."""
    need, capacity = problem.need[problem.free], problem.capacity
    shared = np.array(sorted({unit.resource for unit in problem.shared_units}), int)
    needed = problem.checked[problem.free].any(axis=0) | among(np.arange(len(problem.resources)), shared)
    if len(need) and not len(shared) and problem.checked[problem.free, 0].all():
        most_cpu = np.maximum(capacity[:, 0], problem.load_today[:, 0])
        most_load = np.outer(most_cpu, (need / problem.held[problem.free, :1].clip(1)).max(axis=0))
        needed[1:] &= (most_load > problem.room)[:, 1:].any(axis=0)
    return np.flatnonzero(needed)
