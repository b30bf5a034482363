"""What the view from afar rules out, against brute force."""

import numpy as np
import pytest

from kubeplace.model.generator import PRICES
from kubeplace.model.plan import Goal
from kubeplace.solver.search.aggregate import Aggregate
from kubeplace.solver.search.knowledge import Knowledge
from kubeplace.solver.search.node_choice import NodeChooser
from tests.search.helpers import context_for, work
from tests.support.builders import cluster, node, replicated, spread
from tests.support.tiny import Recipe
from tests.support.tiny_brute_force import endings, is_valid
from tests.support.tiny_cases import Case, seeds

GPU = "nvidia.com/gpu"


@pytest.mark.parametrize("seed", seeds(40))
def test_no_valid_plan_puts_more_of_a_class_on_a_node_than_its_cap(seed):
    recipe = Recipe(nodes=3, pending=seed % 3, running=4 - seed % 3, bare=1, workloads=2, rules=("spread",), cpus=(6,))
    case = Case.make(seed, recipe, Goal.CONSOLIDATE)
    aggregate = Aggregate(case.problem.loosened or case.problem)
    for ending in (ending for ending in endings(case) if is_valid(case, ending)):
        for pod_class, cap in zip(aggregate.classes, aggregate.cap, strict=True):
            nodes = ending.placement[case.problem.members[pod_class]]
            assert np.bincount(nodes[nodes >= 0], minlength=1).max() <= cap


@pytest.mark.parametrize(("replicas", "cap"), [(3, 1), (4, 2), (6, 2), (7, 3)])
def test_a_spread_over_zones_caps_each_node(replicas, cap):
    nodes = [node(f"n{index}", zone="abc"[index % 3]) for index in range(9)]
    homes = [f"n{index}" for index in range(replicas)]
    pods = replicated("web", homes, topologySpreadConstraints=[spread("web")])
    assert context_for(cluster(nodes, pods), "consolidate").aggregate.cap.tolist() == [cap]


@pytest.mark.parametrize("move_cost", [0, 1])
def test_no_gpu_node_is_kept_as_a_margin_for_pods_that_fit_exactly(move_cost):
    labels = {"node.kubernetes.io/instance-type": "gpu-16"}
    nodes = [node(f"gpu-{index}", extra={GPU: 4}, labels=labels) for index in range(4)]
    pods = replicated("train", [f"gpu-{index}" for index in range(4)], extra={GPU: 2})
    context = context_for(cluster(nodes, pods), "consolidate", prices=PRICES, move_cost=move_cost)
    chooser = NodeChooser(context, Knowledge(context, work(1)), context.problem.home, work(1))
    assert chooser.choose(work(1), None).sum() == 2
