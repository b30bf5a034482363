"""What the kept nodes must supply between them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kubeplace.solver.problem.arrays import Floats, Integers, Mask
from kubeplace.solver.search.aggregate import NO_CAP, Aggregate

MOST_NODE_SETS = 40
MOST_DOMAINS = 8


@dataclass
class Cover:
    """The kept nodes' supply must reach the demand, times one plus the margin."""

    supply: Floats
    demand: float
    resource: int | slice | None = None
    """Those whose overloads speak for a wider margin. None where a margin has no meaning."""
    grain: float = 1.0
    """The least that a pod needs. Less room spares no move, and would keep a whole GPU node for nothing."""
    least_margin: float = 0.0
    """What failures have shown it to need, whatever the common margin."""

    def wanted(self, margins: Floats) -> float:
        """`margins` has one for each node."""
        if self.resource is None:
            return self.demand
        spare = self.demand * float(margins @ self.supply / self.supply.sum())
        return self.demand + max(spare // self.grain * self.grain, self.demand * self.least_margin)

    def surplus(self, kept: Mask) -> float:
        return float(self.supply[kept].sum() / self.demand - 1)


def necessary_covers(aggregate: Aggregate, placed: Integers) -> list[Cover]:
    """Every plan that places so many pods of each free class meets these."""
    covers = _for_pods(aggregate, placed) if placed.any() else []
    for nodes, floor in aggregate.problem.floors:
        usable = nodes & ~aggregate.problem.drained
        covers.append(Cover(usable * 1.0, min(floor, int(usable.sum()))))
    return [cover for cover in covers if cover.demand and cover.supply.any()]


def _for_pods(aggregate: Aggregate, placed: Integers) -> list[Cover]:
    """Each set of nodes to which some pods are confined needs their resources, and enough nodes for their caps."""
    confined = _confined(aggregate, placed)
    sets = np.array([np.frombuffer(nodes, bool) for nodes in confined])
    demands, covers = [], []
    for nodes, entries in zip(sets, confined.values(), strict=True):
        rows, counts = np.array(entries).T
        demands.append(counts @ aggregate.need[rows].astype(float))
        if (capped := aggregate.cap[rows] < NO_CAP).any():
            covers.append(Cover(nodes * 1.0, float(np.ceil(counts / aggregate.cap[rows])[capped].max())))
    covers = sorted(covers, key=lambda cover: cover.supply.sum() / cover.demand)[:MOST_NODE_SETS]
    demand = np.array(demands)
    pressure = (demand / (sets @ aggregate.room.astype(float)).clip(1)).max(axis=1)
    grains = np.where(aggregate.need > 0, aggregate.need, np.inf).min(axis=0)
    for nodes in [*sets[np.argsort(-pressure, kind="stable")[:MOST_NODE_SETS]], sets.any(axis=0)]:
        inside = demand[~(sets & ~nodes).any(axis=1)].sum(axis=0)
        covers += [
            Cover(
                aggregate.room[:, column] * nodes * 1.0, inside[column], aggregate.resource_of[column], grains[column]
            )
            for column in np.flatnonzero(inside).tolist()
        ]
    return covers


def _confined(aggregate: Aggregate, placed: Integers) -> dict[bytes, list[tuple[int, int]]]:
    """By set of nodes: pairs of a free class's row and how many of its pods must be in the set."""
    problem = aggregate.problem
    reach = [aggregate.reach[row].tobytes() for row in range(len(placed))]
    nodes_of = {kinds: np.frombuffer(kinds, bool)[aggregate.kind_of] for kinds in set(reach)}
    confined: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
    left = placed.copy()
    for rule in aggregate.spreads:
        if rule.low_is_zero or rule.topology.size > MOST_DOMAINS or not rule.counted_owns.all():
            continue
        classes, domains = np.unique(problem.class_of[rule.counted]), rule.topology.size
        row = int(np.searchsorted(aggregate.classes, classes[0]))
        homes = problem.home[rule.counted]
        are_counted = rule.topology.of_node[homes].min() >= 0 if rule.is_audited else homes.max() < 0
        if len(classes) == 1 and are_counted and problem.free[classes[0]] and left[row] == placed[row]:
            skew = rule.max_skew + rule.broken(problem.home, problem.home)
            if (each := -(((domains - 1) * skew - int(placed[row])) // domains)) > 0:
                left[row] -= each * domains
                for domain in range(domains):
                    nodes = nodes_of[reach[row]] & (rule.topology.of_node[:-1] == domain)
                    confined[nodes.tobytes()].append((row, each))
    rest: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
    for row in np.flatnonzero(left > 0).tolist():
        rest[reach[row]].append((row, int(left[row])))
    for kinds, entries in rest.items():
        confined[nodes_of[kinds].tobytes()] += entries
    return confined
