"""The decision variables: how many pods of each class stay on, or arrive at, each node."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from kubeplace.solver.cpsat.model import ZERO, Model, Sum
from kubeplace.solver.problem.arrays import Integers, Placement, Pods
from kubeplace.solver.problem.primitives import Topology
from kubeplace.solver.problem.problem import Problem


@dataclass(slots=True)
class Cell:
    """The pods of one class on one node, of those that the model decides."""

    pod_class: int
    node: int
    stay: Sum
    arrive: Sum
    count: Sum


class Part(Enum):
    ALL = auto()
    STAYED = auto()
    ARRIVED = auto()


@dataclass
class Tally:
    """Pods by domain: a constant for those outside the model, plus terms for those inside."""

    outside: Integers
    terms: dict[int, list[Sum]] = field(default_factory=lambda: defaultdict(list))

    def __getitem__(self, domain: int) -> Sum:
        return Sum.of(self.terms.get(domain, ()), int(self.outside[domain]))

    def domains(self) -> list[int]:
        """Those that can hold a pod."""
        return sorted({*self.terms, *np.flatnonzero(self.outside).tolist()})


class Variables:
    """Lets `pods` choose among `nodes`, which include their present ones. Every other pod stays as in `placement`.

    `placement` is canonical, and is the hint. With `relaxed`, rules whose effect depends on the order of moves are
    loosened until every valid plan satisfies them, so that an optimum is a bound.
    """

    def __init__(
        self, problem: Problem, placement: Placement, pods: Pods, nodes: Integers, *, relaxed: bool = False
    ) -> None:
        self.model = Model()
        self.problem, self.placement, self.pods, self.nodes, self.relaxed = problem, placement, pods, nodes, relaxed
        self.outside = placement.copy()
        """The placement without the model's pods."""
        self.outside[pods] = -1
        self.outside_load = problem.private_load(self.outside)
        self.sizes: dict[int, int] = dict(sorted(Counter(problem.class_of[pods].tolist()).items()))
        """The number of the model's pods in each of its classes."""
        self.of_class = {pod_class: self._cells(pod_class, size) for pod_class, size in self.sizes.items()}
        self.on_node: dict[int, list[Cell]] = {node: [] for node in nodes.tolist()}
        for cells in self.of_class.values():
            for cell in cells:
                self.on_node[cell.node].append(cell)

    def _cells(self, pod_class: int, size: int) -> list[Cell]:
        problem, nodes = self.problem, self.nodes
        members = problem.members[pod_class]
        today, outside, hinted = (
            np.bincount(placement[members] + 1, minlength=problem.node_count + 1)[nodes + 1]
            for placement in (problem.home, self.outside, self.placement)
        )
        most_staying = np.clip(today - outside, 0, size)
        most_arriving = np.where(problem.eligible(pod_class)[nodes], size, 0)
        for resource in np.flatnonzero(problem.checked[pod_class]):
            room = problem.capacity[nodes, resource] - self.outside_load[nodes, resource]
            need = problem.need[pod_class, resource]
            most_arriving = np.clip(room // need if need else size * (room >= 0), 0, most_arriving)
        cells = []
        for node, staying, arriving, hint in zip(
            nodes.tolist(), most_staying.tolist(), most_arriving.tolist(), (hinted - outside).tolist(), strict=True
        ):
            if not staying:
                if arriving:
                    arrive = self.model.integer(0, arriving, hint)
                    cells.append(Cell(pod_class, node, ZERO, arrive, arrive))
                continue
            stay = self.model.integer(0, staying, hint)
            arrive = self.model.integer(0, min(arriving, size - staying), hint - staying)
            # Like pods never trade places, so one arrives only where none of its class leaves.
            self.model.at_least(stay, staying, when=[self.model.exceeds(arrive)])
            cells.append(Cell(pod_class, node, stay, arrive, stay + arrive))
        return cells

    def tally(self, pods: Pods, topology: Topology, part: Part = Part.ALL) -> Tally:
        """Counts `pods`, which make up whole classes, in each domain."""
        nodes = self.outside[pods]
        if part is not Part.ALL:
            nodes = nodes[(nodes == self.problem.home[pods]) == (part is Part.STAYED)]
        tally = Tally(topology.count(nodes))
        for pod_class in sorted(self.sizes.keys() & set(self.problem.class_of[pods].tolist())):
            for cell in self.of_class[pod_class]:
                term = cell.count if part is Part.ALL else cell.stay if part is Part.STAYED else cell.arrive
                if term.high and (domain := int(topology.of_node[cell.node])) >= 0:
                    tally.terms[domain].append(term)
        return tally

    def differ_from(self, placement: Placement) -> None:
        """Rules out one solution."""
        counts = Counter(zip(self.problem.class_of[self.pods].tolist(), placement[self.pods].tolist(), strict=True))
        differences = []
        for cells in self.of_class.values():
            for cell in cells:
                count = counts[cell.pod_class, cell.node]
                differences += [self.model.exceeds(cell.count, count), ~self.model.exceeds(cell.count, count - 1)]
        self.model.at_least(Sum.of(differences), 1)

    def read(self, value: Callable[[Sum], int]) -> Placement:
        """The canonical placement of a solution."""
        placement = self.outside.copy()
        classes = self.problem.class_of[self.pods]
        for pod_class, cells in self.of_class.items():
            nodes = [cell.node for cell in cells for _ in range(value(cell.count))]
            placement[self.pods[classes == pod_class][: len(nodes)]] = nodes
        return self.problem.canonical(placement)
