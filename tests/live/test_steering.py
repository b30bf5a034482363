import itertools
import random

import pytest

from kubeplace.model.plan import Goal, Plan, Step
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.steering import HOLD, needs_steering, node_mask, safe_batch, waiting_pods
from tests.support.builders import HOST, ZONE, apart_from, close_to, cluster, container, node, pod, replicated, spread

OPTIONS = Options(goal=Goal.CONSOLIDATE)


def batch(small, names, freed=()):
    pods = [small.pod_index[f"default/{name}"] for name in names]
    return [small.pods[index].name for index in safe_batch(small, OPTIONS, pods, node_mask(small, freed))]


def plan(*waves, freed=()):
    steps = [[Step(pod=f"default/{name}", source=a, target=b) for name, a, b in wave] for wave in waves]
    return Plan(waves=steps, freed_nodes=list(freed))


def test_pods_with_plenty_of_room_leave_together():
    roomy = cluster(node("a"), node("b"), node("c"), replicated("web", "aaa", cpu="1"))
    moves = [(f"web-{index}", "a", "b") for index in range(3)]
    assert batch(roomy, ["web-0", "web-1", "web-2"]) == ["web-0", "web-1", "web-2"]
    assert not needs_steering(roomy, plan(moves, freed="a"), OPTIONS)


def test_a_small_pod_that_could_take_the_only_large_gap_splits_the_wave():
    tight = cluster(
        node("a"), node("b", "3"), node("c", "1"), replicated("big", "a", cpu="3"), replicated("small", "a", cpu="1")
    )
    assert len(batch(tight, ["big-0", "small-0"])) == 1
    assert needs_steering(tight, plan([("small-0", "a", "c"), ("big-0", "a", "b")], freed="a"), OPTIONS)


def test_a_swap_between_full_nodes_needs_steering():
    full = cluster(node("a", "1"), node("b", "1"), replicated("x", "a", cpu="1"), replicated("y", "b", cpu="1"))
    assert batch(full, ["x-0", "y-0"]) == []
    assert needs_steering(full, plan([("x-0", "a", "b"), ("y-0", "b", "a")]), OPTIONS)


def test_a_pod_that_tolerates_every_taint_could_come_back():
    tolerant = cluster(node("a"), node("b"), replicated("web", "a", tolerations=[{"operator": "Exists"}]))
    assert batch(tolerant, ["web-0"]) == []
    assert needs_steering(tolerant, plan([("web-0", "a", "b")]), OPTIONS)


def test_room_for_a_pending_pod_needs_steering_if_another_could_take_it():
    parts = [node("a"), node("b", "1"), replicated("web", "a", cpu="1"), pod("wanted", "4"), pod("rival", "4")]
    assert needs_steering(cluster(parts), plan([("web-0", "a", "b"), ("wanted", None, "a")]), OPTIONS)


def test_a_pending_pod_that_fits_nowhere_raises_no_doubt():
    stuck = cluster(node("a"), node("b"), replicated("web", "aa", cpu="1"), pod("giant", "64"))
    assert batch(stuck, ["web-0", "web-1"]) == ["web-0", "web-1"]
    assert not needs_steering(stuck, plan([("web-0", "a", "b")], [("web-1", "a", "b")], freed="a"), OPTIONS)


def random_cluster(rng):
    names = "abcd"
    parts = [
        node(name, str(rng.randint(3, 7)), f"{rng.randint(3, 7)}Gi", zone=f"z{i % 2}") for i, name in enumerate(names)
    ]
    for app in ("p", "q", "r"):
        other, key = rng.choice("pqr"), rng.choice([HOST, ZONE])
        size = {"cpu": str(rng.randint(1, 2)), "memory": f"{rng.randint(1, 2)}Gi"}
        rules = [
            {},
            {},
            {"affinity": apart_from(other, key)},
            {"affinity": close_to(other, key)},
            {"topologySpreadConstraints": [spread(other, key, nodeTaintsPolicy=rng.choice(["Honor", "Ignore"]))]},
            {"containers": [container(**size, ports=[{"containerPort": 80, "hostPort": 80}])]},
        ]
        parts.append(replicated(app, rng.choices([*"aaabbcd", None], k=2), **size, **rng.choice(rules)))
    return cluster(parts)


def can_strand(small, evicted):
    """Tries every order of evictions and placements, and every node that the scheduler could choose."""
    sources = [small.nodes[index] for index in set(small.node_of[evicted].tolist())]
    scheduler = Scheduler(small.derive(add=[each.replace(spec=each.spec.replace(taints=(HOLD,))) for each in sources]))
    seen = set()

    def explore(running, waiting):
        if (state := (scheduler.node_of.tobytes(), running)) in seen:
            return False
        seen.add(state)
        choices = [(each, int(at)) for each in waiting for at in scheduler.feasible(each).nonzero()[0]]
        if not choices and not running:
            return not waiting.isdisjoint(evicted)
        for each, at in itertools.chain(choices, ((each, None) for each in running)):
            mark = scheduler.checkpoint()
            if at is None:
                scheduler.evict(each)
            else:
                scheduler.place(each, at)
            stranded = explore(running - {each}, waiting ^ {each})
            scheduler.rollback(mark)
            if stranded:
                return True
        return False

    return explore(frozenset(evicted), frozenset(waiting_pods(small, OPTIONS)))


@pytest.mark.parametrize("first_seed", [0, 1000])
def test_no_choice_of_the_scheduler_strands_a_pod_of_a_safe_batch(first_seed):
    together = dangerous = 0
    for seed in range(first_seed, first_seed + 250):
        small = random_cluster(random.Random(seed))
        leaving = [index for index, at in enumerate(small.node_of.tolist()) if at in (0, 1)][:4]
        chosen = safe_batch(small, OPTIONS, leaving, node_mask(small, []))
        assert not can_strand(small, chosen), seed
        together += len(chosen) > 1
        dangerous += can_strand(small, leaving)
    assert min(together, dangerous) > 30
