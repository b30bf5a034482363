"""With a priority for each pod, the one best set of pods is found by taking them in turn."""

import random

import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver import api
from kubeplace.solver.options import Options
from tests.support.builders import cluster, node, pod, replicated

ROOM, RESIDENT = 160, 30
"""In tenths of a core, on each of two nodes."""


def fit_on_two_nodes(sizes, room):
    sums = {0}
    for size in sizes:
        sums |= {total + size for total in sums}
    return any(total <= room and sum(sizes) - total <= room for total in sums)


@pytest.mark.parametrize("goal", [Goal.SOLVE, Goal.FIT])
def test_no_number_of_lower_pods_outweighs_a_higher_one_among_200_priorities(goal):
    sizes = [140, *random.Random(0).choices(range(5, 110), k=199)]
    waiting = [pod(f"p{rank:03}", f"{size}00m", priority=1000 - rank) for rank, size in enumerate(sizes)]
    made = cluster(node("a", "16"), node("b", "16"), replicated("web", "ab", cpu=f"{RESIDENT}00m"), waiting)
    taken, room = ([RESIDENT] * 2, ROOM) if goal is Goal.FIT else ([], ROOM - RESIDENT)
    left = []
    for rank, size in enumerate(sizes):
        if fit_on_two_nodes([*taken, size], room):
            taken.append(size)
        else:
            left.append(f"default/p{rank:03}")
    assert [each.pod for each in api.solve(made, Options(goal=goal, work_limit=3)).pending] == left
