import random

import pytest

from kubeplace.solver.cpsat.objective import Objectives
from kubeplace.solver.cpsat.solving import Effort, minimise
from kubeplace.solver.cpsat.variables import Variables
from kubeplace.solver.problem.problem import Measure, Tier
from kubeplace.solver.problem.state import State
from kubeplace.solver.problem.tiers import standing
from kubeplace.solver.search.fillings.refill import refill, suitable_items
from kubeplace.solver.search.knowledge import Knowledge
from kubeplace.solver.search.packing import Packer
from tests.search.helpers import context_for, work
from tests.support.builders import HOST, REQUIRED, cluster, node, replicated


def crumbs(seed):
    """Large pods are Pending because each node's free room is small."""
    rng, free = random.Random(seed), {f"n{index}": 8 for index in range(8)}
    workloads = []
    for name, size in enumerate([3, 2, 2, 1]):
        nodes = rng.sample([name for name, room in free.items() if room > size], 5)
        for chosen in nodes:
            free[chosen] -= size
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": f"w{name}"}}}
        apart = {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}} if name == 1 else {}
        workloads.append(replicated(f"w{name}", nodes, cpu=str(size), **apart))
    return cluster([node(name, "8") for name in free], workloads, replicated("big", [None] * 3, cpu="7"))


def whole_optimum(context):
    problem = context.problem
    variables = Variables(problem, problem.home, problem.free_pods, problem.each_node.of_node[:-1])
    objectives, values = Objectives(variables, context.score), []
    for tier in (Tier(Measure.PENDING), Tier(Measure.MOVES)):
        outcome = minimise(variables.model, objective := objectives.of(tier), Effort(20, repeatable=True))
        assert outcome.is_proved
        values.append(outcome.value(objective))
        variables.model.at_most(objective, values[-1])
    return tuple(values)


@pytest.mark.parametrize("seed", range(6))
def test_fillings_reach_the_whole_model_s_optimum_and_bound_its_moves(seed):
    context = context_for(crumbs(seed), "fit")
    packer, knowledge = Packer(context, context.problem.home), Knowledge(context, work(1))
    refill(packer, suitable_items(packer), knowledge, work(20))
    pending, moves = whole_optimum(context)
    assert not State(context.problem, packer.best).faults()
    assert standing(context.problem, packer.best)[:2] == (pending, moves)
    assert 0 < knowledge.fewest_moves[pending] <= moves
