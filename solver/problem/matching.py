"""The primitive that gives each claim a volume of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Mask, Placement, Pods


@dataclass(frozen=True, eq=False)
class Claim:
    users: Pods
    volumes: Integers
    """The rows of `Matching.reach` that could serve it."""
    provisionable: Mask
    """The nodes for which a new volume can be made. All users must then share that node."""


@dataclass(frozen=True, eq=False)
class Matching:
    """Each claim with a user that arrives takes a volume that reaches all such users, and no volume serves two."""

    label: str
    claims: tuple[Claim, ...]
    reach: Mask
    """Volumes by nodes."""

    @cached_property
    def pods(self) -> Pods:
        return np.unique(np.concatenate([claim.users for claim in self.claims]))

    def broken(self, placement: Placement, home: Placement) -> int:
        return 0

    def holds(self, placement: Placement, home: Placement) -> bool:
        return self.assign(placement, home) is not None

    def assign(self, placement: Placement, home: Placement) -> dict[int, int] | None:
        """The claim that takes each volume, or None if some claim must go without."""
        choices = {}
        for index, claim in enumerate(self.claims):
            nodes = np.unique(placement[claim.users][placement[claim.users] != home[claim.users]])
            if len(nodes) > 1 or not claim.provisionable[nodes].all():
                choices[index] = claim.volumes[self.reach[np.ix_(claim.volumes, nodes)].all(axis=1)].tolist()
        holder: dict[int, int] = {}
        return holder if all(_augment(claim, choices, holder) for claim in choices) else None

    def open_nodes(self, pod: int, placement: Placement) -> Mask:
        return np.ones(self.reach.shape[1], bool)


def _augment(start: int, choices: dict[int, list[int]], holder: dict[int, int]) -> bool:
    """Gives claim `start` a volume, shifting other claims along a shortest alternating path."""
    wanted_by: dict[int, tuple[int, int | None]] = {}
    queue: list[tuple[int, int | None]] = [(start, None)]
    for claim, held in queue:
        for volume in choices[claim]:
            if volume in wanted_by:
                continue
            wanted_by[volume] = claim, held
            if volume in holder:
                queue.append((holder[volume], volume))
                continue
            released: int | None = volume
            while released is not None:
                holder[released], released = wanted_by[released]
            return True
    return False
