"""PodTopologySpread's soft constraints."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from kubeplace.model.lookup import Mask
from kubeplace.model.objects import HOSTNAME_LABEL
from kubeplace.solver.greedy.framework import MAX_SCORE
from kubeplace.solver.greedy.plugins import pod_topology_spread as plugin
from kubeplace.solver.problem.arrays import Floats, Integers, Placement
from kubeplace.solver.problem.primitives import Topology
from kubeplace.solver.problem.score.crowds import Crowd, Pull
from kubeplace.solver.problem.score.score import Preference
from kubeplace.solver.problem.score.subjects import Subject, Subjects

NAME = plugin.PodTopologySpread.name


class _Axis(NamedTuple):
    """What follows from a constraint and the pod's reach, whichever pods it counts."""

    topology: Topology
    has_key: Mask
    step: float
    """What one counted pod adds to the raw score."""
    domains: int


class SpreadScores:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects, self.cluster = subjects, subjects.cluster
        self._topologies: dict[Hashable, Topology] = {}
        self._axes: dict[Hashable, _Axis] = {}
        self._crowds: dict[Hashable, Crowd] = {}

    def constraints(self, subject: Subject) -> tuple[plugin.Spread, ...]:
        if NAME not in subject.profile.weights:
            return ()
        return tuple(plugin.spreads(self.cluster, subject.profile, subject.pod, hard=False))

    def translate(
        self, subject: Subject, soft: tuple[plugin.Spread, ...], reach: Integers
    ) -> tuple[list[Preference], list[Pull]]:
        """The normalisers are those that the pod meets after the rehearsal, and at least an even spread's."""
        if not soft:
            return [], []
        keys = tuple(spread.key for spread in soft) if soft[0].strict else ()
        scored = plugin.nodes_with_keys(self.cluster, keys)
        nodes = reach[scored[reach]] if keys else reach
        if not len(nodes):
            return [], []
        axes = [self._axis(subject, spread, keys, nodes) for spread in soft]
        crowds = [self._crowd(spread, axis.topology) for spread, axis in zip(soft, axes, strict=True)]

        def unrounded(nodes: Integers, placement: Placement | None = None) -> Floats:
            raw = np.zeros(len(nodes))
            for spread, axis, crowd in zip(soft, axes, crowds, strict=True):
                count = crowd.fixed_at(nodes) if placement is None else crowd.all_at(nodes, placement, subject.example)
                raw += (count * axis.step + (spread.max_skew - 1)) * axis.has_key[nodes]
            return raw

        raw = unrounded(nodes)
        low, high = raw.min(), raw.max()
        for axis, crowd in zip(axes, crowds, strict=True):
            others = crowd.others(subject.example) / axis.domains
            low, high = low + math.floor(others) * axis.step, high + math.ceil(others) * axis.step
        if self.subjects.rehearsal is not None:
            raw = unrounded(nodes, self.subjects.rehearsal)
            low, high = raw.min(), max(high, raw.max())
        low, high, weight = int(low + 0.5), int(high + 0.5), subject.profile.weights[NAME]

        def preference(nodes: Integers) -> Integers:
            points: Integers = plugin.normalise((unrounded(nodes) + 0.5).astype(np.int64), low, high)
            return weight * points * scored[nodes]

        per_raw = -weight * MAX_SCORE / max(high, 1)
        return [preference], [Pull(crowd, per_raw * axis.step) for axis, crowd in zip(axes, crowds, strict=True)]

    def _axis(self, subject: Subject, spread: plugin.Spread, keys: tuple[str, ...], nodes: Integers) -> _Axis:
        layout = (spread.key, spread.eligible_bytes, keys)
        key = (layout, int(self.subjects.problem.mask_of[subject.pod_class]))
        if key not in self._axes:
            has_key = plugin.nodes_with_keys(self.cluster, (spread.key,))
            if layout not in self._topologies:
                counted = spread.eligible & plugin.nodes_with_keys(self.cluster, keys or (spread.key,))
                self._topologies[layout] = Topology.of(np.where(counted, spread.domains(self.cluster), -1))
            topology = self._topologies[layout]
            domains = len(nodes) if spread.key == HOSTNAME_LABEL else max(1, topology.size)
            self._axes[key] = _Axis(topology, has_key, plugin.topology_weight(self.cluster, spread, nodes), domains)
        return self._axes[key]

    def _crowd(self, spread: plugin.Spread, topology: Topology) -> Crowd:
        key = (spread.namespace, spread.selector, topology)
        if key not in self._crowds:
            self._crowds[key] = Crowd(topology, *self.subjects.split(spread.counted_pods(self.cluster)))
        return self._crowds[key]
