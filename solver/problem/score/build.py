"""From the score plugins to a `Score`."""

from collections import Counter, defaultdict
from collections.abc import Hashable

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.solver.options import Options
from kubeplace.solver.problem.arrays import Integers, group
from kubeplace.solver.problem.problem import Problem
from kubeplace.solver.problem.score.affinity import AffinityScores
from kubeplace.solver.problem.score.crowds import Crowd, Pull
from kubeplace.solver.problem.score.loads import FULL
from kubeplace.solver.problem.score.nodes import node_preferences, node_taste
from kubeplace.solver.problem.score.pairs import Pairs
from kubeplace.solver.problem.score.resources import ResourceScores
from kubeplace.solver.problem.score.score import Preference, Score, Terms
from kubeplace.solver.problem.score.spread import SpreadScores
from kubeplace.solver.problem.score.subjects import Subjects

USUAL_WEIGHTS = 100
"""Heavier plugins get coarser points, so that the sums stay within 64 bits."""


def build_score(cluster: Cluster, options: Options, problem: Problem) -> Score:
    subjects = Subjects(cluster, options.scheduler, problem)
    resources = ResourceScores(subjects)
    weight = resources.weights()
    heaviest = max((w for profile in options.scheduler.profiles for w in profile.weights.values()), default=1)
    point = max(1, FULL * USUAL_WEIGHTS // max(heaviest, USUAL_WEIGHTS))

    def make_terms() -> Terms:
        taste_of, tastes, pulls = _tastes(subjects)
        pairs = _pairs(problem, weight, point, taste_of, pulls)
        return Terms(resources.points, taste_of, tastes, resources.loads(weight, point), pairs)

    return Score(problem, weight, point, make_terms)


def _tastes(subjects: Subjects) -> tuple[Integers, list[list[Preference]], list[list[Pull]]]:
    """Classes that differ in their requests only are translated once."""
    problem, spread, affinity = subjects.problem, SpreadScores(subjects), AffinityScores(subjects)
    taste_of = np.full(len(problem.free), -1, np.int64)
    numbers: dict[Hashable, int] = {}
    tastes: list[list[Preference]] = []
    pulls: list[list[Pull]] = []
    for classes, subject in subjects.families:
        soft, ties = spread.constraints(subject), affinity.ties(subject)
        key = (subject.profile.name, int(problem.mask_of[subject.pod_class]), node_taste(subject), soft, ties)
        taste_of[classes] = number = numbers.setdefault(key, len(numbers))
        if number == len(tastes):
            reach = subjects.reach(subject)
            spreading, spread_pulls = spread.translate(subject, soft, reach)
            joining, affinity_pulls = affinity.translate(subject, ties, reach)
            tastes.append(node_preferences(subjects, subject, reach) + spreading + joining)
            pulls.append(spread_pulls + affinity_pulls)
    return taste_of, tastes, pulls


def _pairs(problem: Problem, weight: Integers, point: int, taste_of: Integers, pulls: list[list[Pull]]) -> list[Pairs]:
    steps: dict[Crowd, Counter[int]] = defaultdict(Counter)
    for taste, taste_pulls in enumerate(pulls):
        for crowd, points in taste_pulls:
            steps[crowd][taste] += round(points * point)
    taste_of_pod = taste_of[problem.class_of]
    pods_of = group(taste_of_pod, len(pulls))
    pairs = []
    for crowd, step_of in steps.items():
        readers = np.concatenate([pods_of[taste] for taste in step_of])
        rates = np.repeat(list(step_of.values()), [len(pods_of[taste]) for taste in step_of])
        if len(crowd.free) and (len(readers) > 1 or crowd.others(readers[0])):
            order = np.argsort(readers)
            # At its own weight, a large pod would drag small ones to where they score badly themselves.
            rates = rates * np.minimum(weight[problem.class_of[readers]], weight[problem.class_of[crowd.free]].max())
            pairs.append(Pairs(crowd.topology, readers[order], rates[order], crowd.free))
    return pairs
