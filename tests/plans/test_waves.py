import os
from itertools import permutations

import numpy as np
import pytest

from kubeplace.model.generator import generate
from kubeplace.model.plan import Goal
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.problem.movable import movability
from tests.plans.helpers import ordered, waves_of
from tests.support.builders import ZONE, apart_from, budget, close_to, cluster, node, pod, replicated, spread
from tests.support.tiny import Recipe, tiny_objects

SEEDS = int(os.environ.get("KUBEPLACE_TEST_SEEDS", "150"))
SPREAD = {"topologySpreadConstraints": [spread("web")]}


def nodes(names):
    return [node(name, zone=name) for name in names]


def one_at_a_time(**sizes):
    """Workloads of one pod under one budget, given as name=(node, cpu)."""
    parts = [replicated(name, at, cpu=cpu, labels={"team": "t"}) for name, (at, cpu) in sizes.items()]
    return [parts, budget("t", maxUnavailable=1, selector={"matchLabels": {"team": "t"}})]


def test_a_cycle_of_full_nodes_turns_in_one_wave():
    made = cluster(nodes("abc"), [replicated(name, name, cpu="4") for name in "abc"])
    _, plan = ordered(made, {"a-0": "b", "b-0": "c", "c-0": "a"})
    assert [len(wave) for wave in plan.waves] == [3]


def test_a_chain_under_a_budget_of_one_starts_at_its_free_end():
    made = cluster(nodes("abc"), one_at_a_time(x=("a", "4"), y=("b", "4")), pod("new", "4"))
    _, plan = ordered(made, {"x-0": "b", "y-0": "c", "new": "a"})
    assert waves_of(plan) == [[("y-0", "b", "c")], [("x-0", "a", "b"), ("new", None, "a")]]


def test_like_pods_do_not_take_each_others_places():
    made = cluster(nodes("abc"), replicated("web", "ab"))
    assert waves_of(ordered(made, {"web-0": "b", "web-1": "c"})[1]) == [[("web-0", "a", "c")]]


def test_an_arrival_does_not_take_the_room_that_a_swap_needs():
    parts = one_at_a_time(x=("a", "2"), y=("b", "2")), pod("fixed", "2", node="b"), replicated("early", "c", cpu="2")
    ordering, plan = ordered(cluster(nodes("abc"), parts), {"x-0": "b", "y-0": "a", "early-0": "a"}, drain=("c",))
    assert (ordering.stuck, plan.moves) == ([], 3)


def test_the_longest_queue_behind_a_budget_goes_first():
    parts = [replicated(name, "a") for name in "pqr"], replicated("web", "aaa")
    target = dict.fromkeys(("p-0", "q-0", "r-0", "web-0", "web-1", "web-2"), "b")
    assert len(ordered(cluster(nodes("ab"), parts), target, max_wave_evictions=2)[1].waves) == 3


def test_spread_pods_are_paired_within_their_zones():
    machines = [node(f"{zone}{number}", zone=zone) for zone in "ab" for number in (1, 2)]
    made = cluster(machines, replicated("web", ["a1", "b1"], **SPREAD))
    _, plan = ordered(made, {"web-0": "b2", "web-1": "a2"})
    assert waves_of(plan) == [[("web-0", "a1", "a2")], [("web-1", "b1", "b2")]]


def test_a_skewed_workload_evens_out_before_it_moves_within_its_fullest_zone():
    machines = [node("a1", zone="a"), node("a2", zone="a"), node("b", zone="b")]
    made = cluster(machines, replicated("web", ["a1"] * 3, **SPREAD))
    _, plan = ordered(made, {"web-0": "a2", "web-1": "a2", "web-2": "b"})
    assert [step.target for step in plan.steps] == ["b", "a2", "a2"]


def test_a_follower_is_placed_after_its_partner():
    made = cluster(nodes("ab"), replicated("app", "a", affinity=close_to("db")), replicated("db", "a"))
    _, plan = ordered(made, {"app-0": "b", "db-0": "b"})
    assert waves_of(plan) == [[("db-0", "a", "b"), ("app-0", "a", "b")]]


def test_a_group_that_wants_its_own_company_moves_all_at_once_or_not_at_all():
    parts, target = [nodes("ab"), replicated("web", "aa", affinity=close_to("web", ZONE))], {"web-0": "b", "web-1": "b"}
    assert len(ordered(cluster(parts, budget("web", maxUnavailable=2)), target)[1].waves[0]) == 2
    assert ordered(cluster(parts), target)[0].stuck == [0, 1]


def test_pods_that_repel_each_other_swap_in_one_wave():
    made = cluster(nodes("ab"), replicated("x", "a", affinity=apart_from("y")), replicated("y", "b"))
    assert [len(wave) for wave in ordered(made, {"x-0": "b", "y-0": "a"})[1].waves] == [2]


def deadlock():
    """x and y must swap, one at a time. Only c has room, and it is to be freed."""
    return cluster(nodes("abc"), one_at_a_time(x=("a", "4"), y=("b", "3")), pod("fixed", "0", node="a"))


def test_a_deadlock_is_broken_by_parking_a_pod():
    ordering, plan = ordered(deadlock(), {"x-0": "b", "y-0": "a"}, Goal.CONSOLIDATE)
    assert (ordering.stuck, plan.moves, plan.freed_nodes) == ([], 3, ["c"])
    assert "deadlock" in plan.steps[0].reason


@pytest.mark.parametrize("settings", [{"max_moves": 2}, {"drain": ("c",)}])
def test_no_pod_is_parked_past_the_limit_on_moves_or_during_a_drain(settings):
    ordering, plan = ordered(deadlock(), {"x-0": "b", "y-0": "a"}, Goal.CONSOLIDATE, **settings)
    assert (len(ordering.stuck), plan.moves) == (2, 0)


def test_a_deadlock_costs_no_move_where_a_pod_can_end_elsewhere():
    ordering, plan = ordered(deadlock(), {"x-0": "b", "y-0": "a"})
    assert (ordering.stuck, plan.moves) == ([], 2)


def test_moves_that_only_served_a_stuck_one_are_dropped():
    parts = replicated("web", "aa", affinity=close_to("web", ZONE)), replicated("other", "a")
    target = {"web-0": "b", "web-1": "b", "other-0": "b"}
    assert ordered(cluster(nodes("ab"), parts), target, Goal.CONSOLIDATE)[1].waves == []


def test_a_partner_stays_if_its_follower_is_stuck():
    parts = replicated("web", "a", cpu="3", affinity=close_to("db")), replicated("db", "a"), pod("p", "2", node="b")
    assert ordered(cluster(nodes("ab"), parts), {"web-0": "b", "db-0": "b"})[1].waves == []


def test_no_arrival_fills_a_node_beyond_max_load():
    made = cluster(nodes("ab"), pod("p", "2"), pod("q", "1500m"))
    assert len(ordered(made, {"p": "a", "q": "a"}, Goal.SOLVE, max_load=75)[0].stuck) == 1


def test_a_counted_pod_without_the_constraint_comes_after_those_with_it():
    made = cluster(nodes("ab"), pod("a-stranger", labels={"app": "web"}), replicated("web", [None], **SPREAD))
    _, plan = ordered(made, {"a-stranger": "a", "web-0": "a"}, Goal.SOLVE)
    assert waves_of(plan) == [[("web-0", None, "a"), ("a-stranger", None, "a")]]


def test_a_large_spread_workload_is_placed_in_one_wave():
    made = cluster(
        [node(name, "100", "1Ti", 500, zone=name) for name in "abc"], replicated("web", [None] * 600, **SPREAD)
    )
    ordering, _ = ordered(made, np.repeat(np.arange(3, dtype=np.int32), 200), Goal.SOLVE)
    assert [len(wave) for wave in ordering.waves] == [600]


def random_target(made, goal, rng):
    """Each pod passes its fixed filters, and no more is promised."""
    policy, scheduler = movability(made, Options(goal=goal)), Scheduler(made)
    target = made.node_of.copy()
    for index in np.flatnonzero(policy.movable | policy.queued).tolist():
        choices = np.flatnonzero(scheduler.fixed_mask(index))
        if len(choices) and rng.random() < 0.7:
            target[index] = rng.choice(choices)
    return target


def reshuffled(made, goal, rng):
    """Evicts every pod that may move, and places each where the filters pass, or else back home."""
    policy, scheduler = movability(made, Options(goal=goal)), Scheduler(made)
    for index in np.flatnonzero(policy.movable).tolist():
        scheduler.evict(index)
    for index in rng.permutation(np.flatnonzero(policy.movable | policy.queued)).tolist():
        choices = np.flatnonzero(scheduler.feasible(index))
        if (choice := rng.choice(choices) if len(choices) else made.node_of[index]) >= 0:
            scheduler.place(index, choice)
    return scheduler.node_of.copy()


def some_order_passes(made, target):
    scheduler = Scheduler(made)
    start = scheduler.checkpoint()
    for pods in permutations(np.flatnonzero(target != made.node_of).tolist()):
        scheduler.rollback(start)
        for index in pods:
            if scheduler.check(index, target[index]):
                break
            scheduler.place(index, target[index])
        else:
            return True
    return False


def test_without_moves_an_order_is_found_whenever_one_exists():
    outcomes = set()
    for seed in range(SEEDS):
        made = cluster_from_objects(tiny_objects(seed, Recipe(pending=5, cpus=(4, 8))))
        target = random_target(made, Goal.SOLVE, np.random.default_rng(seed))
        ordering, _ = ordered(made, target, Goal.SOLVE)
        assert (not ordering.stuck) == some_order_passes(made, target), seed
        assert ordering.exhaustive == bool(ordering.stuck), seed
        outcomes.add(ordering.exhaustive)
    assert outcomes == {True, False}


def test_any_target_gives_a_valid_plan():
    moves = 0
    for seed in range(SEEDS):
        rng, goal = np.random.default_rng(seed), list(Goal)[1 + seed % 4]
        if seed % 10:
            made = cluster_from_objects(tiny_objects(seed, Recipe(nodes=4, pending=2, running=10, workloads=4)))
        else:
            made = cluster_from_objects(generate(8, story="jammed", density=1, seed=seed))
        settings = {"max_load": rng.choice([100, 100, 80]), "max_wave_evictions": int(rng.choice([1, 3, 10]))}
        target = (reshuffled if seed % 3 else random_target)(made, goal, rng)
        moves += ordered(made, target, goal, **settings)[1].moves
    assert moves > SEEDS // 2
