"""The placement problem, free of Kubernetes and of any solver."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Mask, Placement, Pods, group, rank_within, sum_rows
from kubeplace.solver.problem.primitives import Rule, SharedUnit, Topology


class Measure(Enum):
    """What a tier minimises."""

    UNDRAINED = auto()
    """Pods still on nodes that must end empty."""
    PENDING = auto()
    BROKEN = auto()
    COST = auto()
    """The price of the nodes kept, plus `move_price` for each move."""
    MOVES = auto()
    RELUCTANCE = auto()
    SCORE = auto()
    """The score, negated, plus `move_points` for each moved pod's weight."""


class Tier(NamedTuple):
    measure: Measure
    level: int = 0
    """For PENDING, the rank of the priority that it counts; 0 is the highest."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Every pod of the cluster is here, in a class of interchangeable pods. Only `free` classes may change nodes."""

    home: Placement
    class_of: Integers

    # By class.
    free: Mask
    running: Mask
    """These must end on a node. The other classes are Pending today."""
    daemon: Mask
    """These keep no node from being freed."""
    level: Integers
    """The priority rank of a free Pending class, else -1."""
    reluctance: Integers
    misplaced: Integers
    """The rules that each of its pods breaks by being on its home node."""
    mask_of: Integers
    """The row of `masks` that says where its pods may arrive."""

    # By class and resource.
    need: Integers
    """What a pod takes where it arrives."""
    held: Integers
    """What it takes at home."""
    checked: Mask
    """Its arrival demands that the node's load of this resource ends within capacity."""

    # By node.
    capacity: Integers
    masks: Mask
    price: Integers
    always_kept: Mask
    """Never freed. The search treats a drained one as gone, since it takes no pod."""
    drained: Mask

    resources: tuple[str, ...]
    rules: tuple[Rule, ...] = ()
    shared_units: tuple[SharedUnit, ...] = ()
    floors: tuple[tuple[Mask, int], ...] = ()
    """Sets of nodes, each with the number of them that must be kept."""

    tiers: tuple[Tier, ...] = ()
    max_moves: int | None = None
    move_price: int = 0
    move_points: float = 0.0
    price_scale: float = 1.0
    """`price` units in one unit of the user's prices."""
    loosened: "Problem | None" = None
    """Where some rule is stricter here than in Kubernetes: the problem without such rules, for bounds."""

    @property
    def exact(self) -> bool:
        return self.loosened is None

    @property
    def node_count(self) -> int:
        return len(self.capacity)

    @cached_property
    def each_node(self) -> Topology:
        return Topology.of(np.arange(self.node_count))

    @cached_property
    def members(self) -> list[Pods]:
        return group(self.class_of, len(self.free))

    @cached_property
    def example(self) -> Pods:
        """One pod of each class."""
        return np.unique(self.class_of, return_index=True)[1]

    @cached_property
    def free_pods(self) -> Pods:
        return np.flatnonzero(self.free[self.class_of])

    @cached_property
    def movable(self) -> Mask:
        """By pod: it runs today, and may move."""
        movable: Mask = (self.free & self.running)[self.class_of]
        return movable

    @cached_property
    def rules_of(self) -> list[list[int]]:
        """For each class, the indices of the rules that read it."""
        return self._by_class([rule.pods for rule in self.rules])

    @cached_property
    def shared_units_of(self) -> list[list[int]]:
        return self._by_class([unit.users for unit in self.shared_units])

    def _by_class(self, readers: list[Pods]) -> list[list[int]]:
        indices: list[list[int]] = [[] for _ in self.free]
        for index, pods in enumerate(readers):
            for pod_class in set(self.class_of[pods].tolist()):
                indices[pod_class].append(index)
        return indices

    def measures(self, measure: Measure) -> bool:
        return any(tier.measure is measure for tier in self.tiers)

    def eligible(self, pod_class: int) -> Mask:
        mask: Mask = self.masks[self.mask_of[pod_class]]
        return mask

    def forbidding(self, pods: Pods, nodes: Integers) -> "Problem":
        """The problem in which no pod like one of these arrives on that pod's node."""
        classes, rows = np.unique(self.class_of[pods], return_inverse=True)
        masks, mask_of = self.masks[self.mask_of[classes]], self.mask_of.copy()
        masks[rows[nodes >= 0], nodes[nodes >= 0]] = False
        mask_of[classes] = len(self.masks) + np.arange(len(classes))
        return replace(self, masks=np.vstack([self.masks, masks]), mask_of=mask_of, loosened=self.loosened or self)

    def moved(self, placement: Placement) -> Mask:
        moved: Mask = (placement != self.home) & (self.home >= 0)
        return moved

    def private_load(self, placement: Placement) -> Integers:
        """Nodes by resources, without shared units. Pods with no node count nothing."""
        placed = np.flatnonzero(placement >= 0)
        classes, at_home = self.class_of[placed], placement[placed] == self.home[placed]
        taken = np.where(at_home[:, None], self.held[classes], self.need[classes])
        return sum_rows(placement[placed], taken, self.node_count)

    @cached_property
    def least_need(self) -> Integers:
        """What a pod takes at least, of the resources that limit it, whether it stays or arrives."""
        least: Integers = np.minimum(self.need, self.held) * self.checked
        return least

    @cached_property
    def load_today(self) -> Integers:
        load = self.private_load(self.home)
        for unit in self.shared_units:
            load[np.setdiff1d(self.home[unit.users], [-1]), unit.resource] += 1
        return load

    @cached_property
    def fixed_placement(self) -> Placement:
        """Only the pods that cannot move."""
        return np.where(self.free[self.class_of], np.int32(-1), self.home)

    @cached_property
    def room(self) -> Integers:
        """The capacity that pods which cannot move leave; negative where they exceed it."""
        return self.capacity - self.private_load(self.fixed_placement)

    def occupied(self, placement: Placement) -> Mask:
        """The nodes that cannot be freed, floors aside."""
        occupied = self.always_kept & ~self.drained
        occupied[placement[(placement >= 0) & ~self.daemon[self.class_of]]] = True
        return occupied

    def kept(self, placement: Placement) -> Mask:
        """The occupied nodes, and empty ones that bring each floor up to its number.

        Those are taken by price for each floor that they serve, which is the cheapest way unless floors overlap.
        """
        kept = self.occupied(placement)
        while short := [(nodes, lack) for nodes, floor in self.floors if (lack := floor - (nodes & kept).sum()) > 0]:
            served = np.sum([nodes for nodes, _ in short], axis=0)
            empty = np.flatnonzero((served > 0) & ~kept & ~self.drained)
            if not len(empty):
                break
            empty = empty[np.argsort(self.price[empty] / served[empty], kind="stable")]
            until_one_is_met = min(np.searchsorted(np.cumsum(nodes[empty]), lack) for nodes, lack in short)
            kept[empty[: until_one_is_met + 1]] = True
        return kept

    @cached_property
    def floors_overlap(self) -> bool:
        return bool(np.any(np.sum([nodes for nodes, _ in self.floors], axis=0) > 1))

    def canonical(self, placement: Placement) -> Placement:
        """The same number of each class on each node, with as many pods as possible at home."""
        away = np.flatnonzero(placement != self.home)
        cells = self.class_of[away] * (self.node_count + 1) + 1
        # The k-th pod to leave a cell and the k-th to enter it cancel.
        left, entered = (
            cell * len(away) + rank_within(cell) for cell in (cells + self.home[away], cells + placement[away])
        )
        returns, cancelled = np.isin(left, entered), np.isin(entered, left)
        result = self.home.copy()
        movers, sources = away[~returns], away[~cancelled]
        movers, sources = (pods[np.argsort(self.class_of[pods], kind="stable")] for pods in (movers, sources))
        result[movers] = placement[sources]
        return result
