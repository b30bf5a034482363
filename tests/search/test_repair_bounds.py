"""Bounds on broken rules, and on the moves that mend the rest."""

import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver.problem.tiers import broken_rules
from kubeplace.solver.search.bounds import fewest_broken, fewest_repair_moves
from tests.search.helpers import context_for
from tests.support.builders import ZONE, cluster, node, replicated, spread
from tests.support.tiny import Recipe
from tests.support.tiny_brute_force import endings, is_valid
from tests.support.tiny_cases import Case, seeds


@pytest.mark.parametrize("seed", seeds(60))
def test_no_valid_plan_mends_more_or_moves_less(seed):
    rules = ("spread", "spread", "node-selector", "bound-volume", "local-volume")
    case = Case.make(seed, Recipe(nodes=3, pending=seed % 2, running=4, bare=1, workloads=2, rules=rules), Goal.REPAIR)
    problem = case.problem
    for ending in (ending for ending in endings(case) if is_valid(case, ending)):
        assert fewest_broken(problem) <= broken_rules(problem, ending.placement)
        assert fewest_repair_moves(problem, ending.placement) <= len(ending.evicted)


def test_skew_lasts_where_the_empty_zone_has_no_node_for_the_pods():
    nodes = [node("a", zone="a"), node("b", zone="b"), node("c", zone="c", unschedulable=True)]
    pods = replicated("web", "aaaaab", topologySpreadConstraints=[spread("web", ZONE)])
    problem = context_for(cluster(nodes, pods), "repair").problem
    three_and_three = problem.home.copy()
    three_and_three[:2] = 1
    assert (broken_rules(problem, problem.home), fewest_broken(problem)) == (4, 2)
    assert fewest_repair_moves(problem, three_and_three) == 2
