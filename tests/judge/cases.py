"""Small generated clusters, dense with rules, each with a goal and limits of its own."""

from random import Random

from kubeplace.model.generator import PRICES, generate
from kubeplace.model.plan import Goal
from kubeplace.solver.options import Options

SCENARIOS = (
    ("slack", Goal.CONSOLIDATE),
    ("jammed", Goal.FIT),
    ("skewed", Goal.REPAIR),
    ("skewed", Goal.BALANCE),
    ("batch", Goal.SOLVE),
    ("skewed", Goal.CONSOLIDATE),
    ("jammed", Goal.BALANCE),
    ("jammed", Goal.CONSOLIDATE),
)


def generated_case(seed, time_limit):
    """The objects and the options of case number `seed`."""
    rng = Random(seed)
    story, goal = SCENARIOS[seed % len(SCENARIOS)]
    nodes = rng.randint(6, 16)
    objects = generate(
        nodes,
        story=story,
        pods=nodes * rng.randint(7, 12),
        distinct=rng.random() < 0.2,
        density=rng.choice((0.3, 0.6, 1.0)),
        seed=seed,
    )
    options = Options(
        goal=goal,
        prices=PRICES,
        move_cost=rng.choice((None, 0.0)),
        allow=frozenset(rng.choice(((), ("unready", "jobs", "local-data", "single-replica")))),
        # Without this a wave holds ten evictions at most, which seldom puts a budget to the test.
        max_wave_evictions=rng.choice((None, 1_000)),
        time_limit=time_limit,
        seed=seed,
    )
    return objects, options
