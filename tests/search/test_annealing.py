import numpy as np
import pytest

from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import broken_rules
from kubeplace.solver.search.annealing.annealer import Annealer
from kubeplace.solver.search.annealing.schedule import heat_at
from kubeplace.solver.search.annealing.tables import Flattened
from tests.search.helpers import POOL, context_for, generated
from tests.support.builders import HOST, REQUIRED, cluster, node, replicated

HOT = heat_at(0.0, 100)._replace(temperature=3.0, push_share=0.1)


def stirred(context, threads):
    """An annealer after rounds so hot that most pods leave home."""
    problem = context.problem
    annealer = Annealer(Flattened(problem), problem.home, context.rng)
    annealer.insert(problem.free_pods[problem.home[problem.free_pods] < 0])
    for _ in range(6):
        annealer.run(HOT, 20, POOL, threads)
    return annealer


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("story", "goal"), [("slack", "consolidate"), ("jammed", "fit"), ("skewed", "repair")])
def test_the_kernel_keeps_every_rule_but_capacity_as_the_evaluator_sees_it(story, goal, threads):
    for seed in range(3):
        context = context_for(generated(24, story=story, density=1, seed=seed), goal)
        problem, annealer = context.problem, stirred(context, threads)
        state = State(problem, annealer.placement)
        assert annealer.moves > 0.2 * problem.movable.sum()
        assert set(state.faults()) <= set(problem.resources)
        assert not (state.overloaded().any(axis=1) & ~annealer.overloaded()).any()
        assert broken_rules(problem, annealer.placement) <= broken_rules(problem, problem.home)


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_share_the_move_limit(threads):
    annealer = stirred(context_for(generated(24), "balance", max_moves=9), threads)
    assert 0 < annealer.moves <= 9


def test_pods_that_want_their_own_company_found_no_second_node():
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "pack"}}}
    pack = replicated("pack", ["a"] * 8, cpu="500m", affinity={"podAffinity": {REQUIRED: [term]}})
    others = replicated("web", list("bbccdd"), cpu="1500m")
    context = context_for(cluster([node(name) for name in "abcd"], pack, others), "consolidate")
    for _ in range(5):
        assert set(State(context.problem, stirred(context, 1).placement).faults()) <= set(context.problem.resources)


def test_threads_give_the_same_placement_each_time():
    first, second = (stirred(context_for(generated(24, density=1), "balance"), 2) for _ in range(2))
    assert np.array_equal(first.placement, second.placement)
