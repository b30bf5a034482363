"""The reference scheduler agrees with the solver's placements more than with its own."""

from dataclasses import replace

import numpy as np
import pytest

from kubeplace.model.generator import generate
from kubeplace.model.plan import Goal
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.simulate import simulate
from kubeplace.solver.options import Options
from kubeplace.solver.plans.planner import make_plan
from kubeplace.solver.plans.regret import measure_regret
from kubeplace.solver.plans.replay import end_placement
from kubeplace.solver.problem.tiers import standing
from kubeplace.solver.search.descent import descend
from tests.support.builders import cluster, node, pod
from tests.support.tiny import Recipe
from tests.support.tiny_cases import Case, seeds

EMPTY = Recipe(nodes=12, pending=60, running=0, bare=0, workloads=10, cpus=(8, 8, 12, 16))
HALF_FULL = replace(EMPTY, pending=30, running=30)


def regret(case, placement):
    return measure_regret(case.cluster, case.options.scheduler, placement, case.problem.free_pods)


def greedy(case):
    scheduler = Scheduler(case.cluster, case.options.scheduler)
    simulate(scheduler, preemption=False)
    return scheduler.node_of


def realistic(seed, share_pending):
    """Twelve nodes of the project's generator, with a share of the workloads' pods made Pending again."""
    objects, rng = generate(12, density=0.5, seed=seed), np.random.default_rng(seed)
    for item in objects:
        owners = [owner["kind"] for owner in item["metadata"].get("ownerReferences", ())]
        if item["kind"] == "Pod" and "DaemonSet" not in owners and rng.random() < share_pending:
            item["spec"].pop("nodeName", None)
            item["status"] = {"phase": "Pending"}
    return Case(cluster_from_objects(objects), Options(work_limit=0.8))


FAMILIES = {
    "realistic, no running pods": (4, lambda seed: realistic(seed, 1.0)),
    "realistic, running pods": (4, lambda seed: realistic(seed, 0.5)),
    "dense rules, no running pods": (12, lambda seed: Case.make(seed, EMPTY, profile="default", work_limit=0.3)),
    "dense rules, running pods": (12, lambda seed: Case.make(seed, HALF_FULL, profile="default", work_limit=0.3)),
}


def test_regret_is_what_a_pod_would_gain_on_the_best_node():
    crowded = cluster(
        node("a", cpu=4, memory="4Gi"),
        node("b", cpu=4, memory="4Gi"),
        *(pod(name, 1, "1Gi", node="a") for name in "xy"),
    )
    found = measure_regret(crowded, SchedulerConfig(), crowded.node_of, [0, 1])
    assert (found.regret.tolist(), found.score_by_plugin["NodeResourcesFit"]) == ([75 - 50, 75 - 50], 50)


@pytest.mark.parametrize("family", FAMILIES)
def test_solve_has_at_most_half_the_regret_of_greedy_and_is_no_worse_on_its_tiers(family):
    count, make_case = FAMILIES[family]
    regrets = []
    for seed in seeds(count):
        case = make_case(seed)
        placements = end_placement(case.cluster, make_plan(case.cluster, case.options)), greedy(case)
        solver, scheduler = ((*standing(case.problem, found), -case.score.total(found)) for found in placements)
        assert solver <= scheduler, seed
        regrets.append([regret(case, found).mean for found in placements])
    solver, scheduler = np.mean(regrets, axis=0)
    print(f"{family}: mean regret of the solver {solver:.2f}, of greedy {scheduler:.2f}")
    assert solver <= scheduler / 2


def test_the_score_alone_lowers_regret():
    """`solve` ends by asking the reference, which would hide a score that points the wrong way."""
    regrets = []
    for seed in seeds(20):
        case = Case.make(seed, (EMPTY, HALF_FULL)[seed % 2], profile="default")
        found = descend(case.problem, case.score, case.problem.home, lambda: False, np.random.default_rng(seed))
        regrets.append([regret(case, found).mean, regret(case, greedy(case)).mean])
    score, scheduler = np.mean(regrets, axis=0)
    print(f"mean regret: score alone {score:.2f}, greedy {scheduler:.2f}")
    assert score < scheduler


def test_balance_halves_regret_lowers_the_highest_load_and_then_stays_put():
    # With some seeds a dedicated pool is full, and then no plan lowers the highest load.
    case = Case(cluster_from_objects(generate(24, story="skewed", seed=1)), Options(Goal.BALANCE, work_limit=1.5))
    plan = make_plan(case.cluster, case.options)
    placement = end_placement(case.cluster, plan)
    assert regret(case, placement).total <= regret(case, case.problem.home).total / 2
    assert plan.highest_load.percent < plan.highest_load_before.percent
    again = case.after(plan)
    assert make_plan(again.cluster, again.options).moves <= plan.moves / 20
