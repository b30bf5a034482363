"""InterPodAffinity's score: a pod's own preferred terms, and the terms of the pods that it may join."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import MAX_SCORE
from kubeplace.solver.greedy.plugins import inter_pod_affinity as plugin
from kubeplace.solver.problem.arrays import Integers, Pods, group
from kubeplace.solver.problem.primitives import Topology
from kubeplace.solver.problem.score.crowds import Crowd, Pull
from kubeplace.solver.problem.score.score import Preference
from kubeplace.solver.problem.score.subjects import Subject, Subjects

NAME = plugin.InterPodAffinity.name

Ties = tuple[tuple[Crowd, int], ...]
"""Crowds, each with what one of its pods adds to the raw score."""


class AffinityScores:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects, self.cluster = subjects, subjects.cluster
        self._topologies: dict[str, Topology] = {}
        self._crowds: dict[tuple[str, bytes], Crowd] = {}
        self._matched: dict[plugin.Term, Crowd] = {}
        self._met: dict[int, list[tuple[Crowd, int, int]]] = defaultdict(list)
        """By class: the carriers of each term that matches it, with their summed weights and times required."""
        for (term, preferred, required), carriers in self._carried().items():
            crowd = self._crowd(term.key, np.sort(np.concatenate(carriers)))
            for pod_class in set(subjects.problem.class_of[subjects.split(term.pods(self.cluster))[1]].tolist()):
                self._met[pod_class].append((crowd, preferred, required))

    def _carried(self) -> dict[tuple[plugin.Term, int, int], list[Pods]]:
        carried = defaultdict(list)
        for pod, pods in self._alike():
            affinity = pod.spec.affinity
            if (
                affinity.pod_affinity.preferred
                or affinity.pod_anti_affinity.preferred
                or affinity.pod_affinity.required
            ):
                required = Counter(plugin.existing_term(self.cluster, pod, t) for t in affinity.pod_affinity.required)
                preferred: Counter[plugin.Term] = Counter()
                for term, weight in plugin.preferred_terms(pod):
                    preferred[plugin.existing_term(self.cluster, pod, term)] += weight
                for resolved in {**preferred, **required}:
                    carried[resolved, preferred[resolved], required[resolved]].append(pods)
        return carried

    def _alike(self) -> Iterator[tuple[Pod, Pods]]:
        """Every pod that has or may get a node, in groups with one example."""
        problem = self.subjects.problem
        for classes, subject in self.subjects.families:
            yield subject.pod, np.concatenate([problem.members[pod_class] for pod_class in classes])
        fixed = np.flatnonzero(problem.fixed_placement >= 0)
        families, numbers = np.unique(self.cluster.family_of[fixed], return_inverse=True)
        for positions in group(numbers, len(families)):
            yield self.cluster.pods[fixed[positions[0]]], fixed[positions]

    def _crowd(self, key: str, pods: Pods) -> Crowd:
        """A term that selects its own carriers finds the same crowd from both sides."""
        if key not in self._topologies:
            self._topologies[key] = Topology.of(self.cluster.node_lookup.domains(key))
        identity = (key, pods.astype(np.int32).tobytes())
        if identity not in self._crowds:
            self._crowds[identity] = Crowd(self._topologies[key], *self.subjects.split(pods))
        return self._crowds[identity]

    def ties(self, subject: Subject) -> Ties:
        profile, own = subject.profile, plugin.preferred_terms(subject.pod)
        met = self._met.get(subject.pod_class, ())
        if NAME not in profile.weights or not (own or (met and not profile.ignore_preferred_terms_of_existing_pods)):
            return ()
        weights: Counter[Crowd] = Counter()
        for given, weight in own:
            term = plugin.incoming_term(self.cluster, self.subjects.version, subject.pod, given)
            if term not in self._matched:
                self._matched[term] = self._crowd(term.key, term.pods(self.cluster))
            weights[self._matched[term]] += weight
        for crowd, preferred, required in met:
            weights[crowd] += preferred + required * profile.hard_pod_affinity_weight
        return tuple((crowd, weight) for crowd, weight in weights.items() if weight and crowd.topology.size)

    def translate(self, subject: Subject, ties: Ties, reach: Integers) -> tuple[list[Preference], list[Pull]]:
        """The plugin stretches any range of raw scores to 0..100.

        That range is taken as the widest of the fixed pods', the rehearsal's, and the least that a free crowd makes:
        pods that repel end one apart, and pods that attract are no thinner than an even spread.
        """
        if not ties:
            return [], []

        def raw(nodes: Integers) -> Integers:
            return np.zeros(len(nodes), np.int64) + sum(weight * crowd.fixed_at(nodes) for crowd, weight in ties)

        free_range = 0
        for crowd, weight in ties:
            if others := crowd.others(subject.example):
                free_range = max(free_range, weight * math.ceil(others / crowd.topology.size), -weight)
        if free_range and (rehearsal := self.subjects.rehearsal) is not None:
            rehearsed = [weight * crowd.all_at(reach, rehearsal, subject.example) for crowd, weight in ties]
            free_range = max(free_range, int(np.ptp(np.sum(rehearsed, axis=0))))
        fixed = raw(reach)
        low = int(fixed.min())
        high, plugin_weight = max(int(fixed.max()), low + free_range), subject.profile.weights[NAME]

        def preference(nodes: Integers) -> Integers:
            return plugin_weight * plugin.normalise(raw(nodes).clip(low, high), low, high)

        per_raw = plugin_weight * MAX_SCORE / max(high - low, 1)
        return [preference], [Pull(crowd, per_raw * weight) for crowd, weight in ties]
