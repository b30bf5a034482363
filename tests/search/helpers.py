"""Problems and contexts for the parts of the search."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kubeplace.model.generator import PRICES, generate
from kubeplace.model.plan import Goal
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.options import Options
from kubeplace.solver.problem.movable import movability
from kubeplace.solver.problem.score import build_score
from kubeplace.solver.problem.translate import translate
from kubeplace.solver.search.budget import Budget, Clock
from kubeplace.solver.search.context import Context

POOL = ThreadPoolExecutor(2)


def work(amount):
    return Budget(Clock(counts_work=True), 0.0, amount)


def generated(nodes, **story):
    return cluster_from_objects(generate(nodes, **story))


def context_for(cluster, goal, **options):
    options = Options(goal=Goal(goal), **options)
    problem = translate(cluster, options, movability(cluster, options))
    return Context(problem, build_score(cluster, options, problem), np.random.default_rng(0), POOL, 2, lambda *_: None)


def priced(goal, **options):
    return Options(goal=Goal(goal), prices=PRICES, **options)
