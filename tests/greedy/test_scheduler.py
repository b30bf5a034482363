"""The scheduler's own bookkeeping. What each plugin decides is compared with kube-scheduler in tests/fidelity."""

import random

import numpy as np
import pytest

from kubeplace.model.generator import generate
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.greedy import scheduler as scheduler_module
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.scheduler import Scheduler
from tests.support.builders import (
    HOST,
    ZONE,
    apart_from,
    bound_claim,
    claim,
    cluster,
    kube,
    node,
    node_selector,
    pod,
    replicated,
    storage_class,
    taint,
    volume,
)


def index(scheduler, name):
    return scheduler.cluster.pod_index[f"default/{name}"]


def feasible(scheduler, name):
    return [scheduler.cluster.nodes[at].name for at in np.flatnonzero(scheduler.feasible(index(scheduler, name)))]


def answers(scheduler):
    """All that can be seen of the pods that are off any node."""
    seen = [scheduler.node_of.tolist(), scheduler.reserved(), scheduler.nominated.copy()]
    for waiting in np.flatnonzero(scheduler.node_of < 0).tolist():
        evaluation = scheduler.evaluate(waiting)
        seen.append((evaluation.total.tolist(), [evaluation.rejection(at) for at in range(len(evaluation.total))]))
    return seen


def shuffle(scheduler, dice, steps):
    for _ in range(steps):
        chosen = dice.randrange(len(scheduler.node_of))
        if scheduler.node_of[chosen] >= 0:
            dice.choice([scheduler.evict, scheduler.remove])(chosen)
        if len(nodes := scheduler.candidates(chosen)) and dice.random() < 0.7:
            scheduler.place(chosen, dice.choice(nodes))


def busy_scheduler(seed):
    return Scheduler(cluster_from_objects(generate(8, density=1, seed=seed)))


@pytest.mark.parametrize("seed", range(3))
def test_counts_kept_through_many_changes_equal_those_of_a_fresh_copy(seed):
    scheduler = busy_scheduler(seed)
    shuffle(scheduler, random.Random(seed), 300)
    assert answers(scheduler) == answers(scheduler.copy())


@pytest.mark.parametrize("seed", range(3))
def test_rollback_restores_every_answer_and_marks_nest(seed):
    scheduler, dice, history = busy_scheduler(seed), random.Random(seed), []
    for _ in range(3):
        shuffle(scheduler, dice, 40)
        history.append((scheduler.checkpoint(), answers(scheduler)))
    shuffle(scheduler, dice, 40)
    for mark, before in reversed(history):
        assert answers(scheduler) != before
        scheduler.rollback(mark)
        assert answers(scheduler) == before


def test_a_count_over_many_domains_stays_right():
    nodes = [node(f"n{number:03}") for number in range(100)]
    scheduler = Scheduler(cluster(nodes, replicated("web", [None] * 101, affinity=apart_from("web"))))
    for number in range(100):
        assert scheduler.feasible(number).tolist() == [False] * number + [True] * (100 - number)
        scheduler.place(number, number)
    scheduler.remove(7)
    assert scheduler.candidates(100).tolist() == [7]


def test_dropping_the_caches_changes_no_answer(monkeypatch):
    def after_shuffling():
        scheduler = busy_scheduler(0)
        shuffle(scheduler, random.Random(0), 100)
        return answers(scheduler)

    expected = after_shuffling()
    monkeypatch.setattr(scheduler_module, "MAX_PREPARED", 2)
    monkeypatch.setattr(scheduler_module, "MAX_CENSUS", 100)
    assert after_shuffling() == expected


def test_pods_that_differ_only_in_requests_are_each_held_to_their_own():
    scheduler = Scheduler(cluster(node("a", "2"), pod("p", "1"), pod("q", "3"), pod("r", "2")))
    assert [scheduler.check(index, 0) is None for index in range(3)] == [True, False, True]


def test_an_evicted_pod_becomes_its_replacement_and_a_removed_one_does_not():
    owner, running = replicated("web", ["a"], cpu="1")
    owner["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "3"
    scheduler = Scheduler(cluster(node("a", "2"), node("b"), owner, running))
    scheduler.remove(0)
    assert feasible(scheduler, "web-0") == ["a", "b"]
    scheduler.evict(0)
    assert feasible(scheduler, "web-0") == ["b"]


def test_a_term_that_only_the_replacement_has_repels_pods_that_were_checked_before():
    owner, running = replicated("web", ["a"])
    owner["spec"]["template"]["spec"]["affinity"] = apart_from("db")
    scheduler = Scheduler(cluster(node("a"), node("b"), owner, running, pod("db", labels={"app": "db"})))
    assert feasible(scheduler, "db") == ["a", "b"]
    scheduler.evict(index(scheduler, "web-0"))
    scheduler.place(index(scheduler, "web-0"), 1)
    assert feasible(scheduler, "db") == ["a"]


def test_a_given_placement_is_counted_and_the_cluster_is_left_alone():
    given = cluster(node("a", "1"), node("b", "1"), pod("p", "1", node="a"), pod("q", "1"))
    assert feasible(Scheduler(given, node_of=np.array([1, -1])), "q") == ["a"]
    assert feasible(Scheduler(given), "q") == ["b"]


def test_a_pod_cannot_be_placed_twice_or_removed_from_nowhere():
    scheduler = Scheduler(cluster(node("a"), pod("p", node="a"), pod("q")))
    with pytest.raises(ValueError, match="default/p is on a node"):
        scheduler.place(0, 0)
    with pytest.raises(ValueError, match="default/q is on no node"):
        scheduler.remove(1)


def local_volumes():
    return Scheduler(
        cluster(
            node("a", zone="z1"),
            node("b", zone="z1"),
            node("c", zone="z2"),
            storage_class("local", "kubernetes.io/no-provisioner"),
            [volume(f"in-{zone}", at=(ZONE, zone), storageClassName="local") for zone in ("z1", "z2")],
            [claim(name, storageClassName="local") for name in ("mine", "yours")],
            pod("first", claims=["mine"]),
            pod("sharer", claims=["mine"]),
            pod("rival", claims=["yours"]),
        )
    )


def test_a_reserved_volume_holds_the_claims_other_pods_and_is_lost_to_other_claims():
    scheduler = local_volumes()
    assert feasible(scheduler, "sharer") == feasible(scheduler, "rival") == ["a", "b", "c"]
    scheduler.place(index(scheduler, "first"), 0)
    assert (feasible(scheduler, "sharer"), feasible(scheduler, "rival")) == (["a", "b"], ["c"])


@pytest.mark.parametrize(("take_off", "left"), [(Scheduler.remove, ["a", "b", "c"]), (Scheduler.evict, ["c"])])
def test_removing_gives_a_volume_back_and_evicting_does_not(take_off, left):
    scheduler = local_volumes()
    scheduler.place(index(scheduler, "first"), 0)
    take_off(scheduler, index(scheduler, "first"))
    assert feasible(scheduler, "rival") == left


def test_the_fixed_mask_ignores_what_other_pods_take():
    nodes = [node("full", "1", zone="z1"), node("tainted", zone="z1", taints=[taint("x")]), node("zoned", zone="z2")]
    waiting = pod("p", "1", claims=["data"], affinity=apart_from("hog"))
    hog = pod("q", "1", node="full", labels={"app": "hog"})
    scheduler = Scheduler(cluster(nodes, bound_claim("data", at=(ZONE, "z1")), waiting, hog))
    assert scheduler.fixed_mask(0).tolist() == [True, False, False]
    assert not scheduler.feasible(0).any()


@pytest.mark.parametrize(
    ("status", "allowed", "message"),
    [
        ({"allocation": {"nodeSelector": node_selector(HOST, "b")}}, ["b"], ""),
        ({}, [], 'resourceclaim "gpu" is not allocated'),
        (None, [], 'could not find ResourceClaim "default/gpu"'),
    ],
)
def test_a_resource_claim_holds_its_pod_to_its_nodes_or_keeps_it_pending(status, allowed, message):
    claims = [] if status is None else [kube("ResourceClaim", "gpu", status=status)]
    waiting = pod("p", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
    scheduler = Scheduler(cluster(node("a"), node("b"), claims, waiting))
    assert feasible(scheduler, "p") == allowed
    assert message in scheduler.evaluate(0).message


def test_the_version_comes_from_the_nodes_unless_it_is_overridden():
    old = node("a", taints=[taint("pool", "gpu")])
    old["status"]["nodeInfo"] = {"kubeletVersion": "v1.32.1-eks-5d632ec"}
    given = cluster(old, pod("p"))
    assert Scheduler(given).check(0, 0).message == "node(s) had untolerated taint {pool: gpu}"
    newer = SchedulerConfig(version=(1, 34, 3))
    assert Scheduler(given, newer).check(0, 0).message == "node(s) had untolerated taint(s)"


@pytest.mark.parametrize(("version", "score"), [((1, 35, 0), 87), ((1, 36, 0), 81)])
def test_from_1_36_balanced_allocation_scores_the_change(version, score):
    """The node's balance goes from 75 to 87, and 50 + (50 + 87 - 75) / 2 is 81."""
    given = cluster(node("a", "4", "4Gi"), pod("p", "0", "1Gi"), pod("q", "2", "0", node="a"))
    evaluation = Scheduler(given, SchedulerConfig(version=version)).evaluate(0)
    assert evaluation.scores["NodeResourcesBalancedAllocation"][0] == score


@pytest.mark.parametrize(("version", "score"), [((1, 35, 0), 0), ((1, 36, 0), 100), ((1, 37, 0), 49)])
def test_from_1_36_image_volumes_count_for_image_locality(version, score):
    holder = node("a")
    holder["status"]["images"] = [{"names": ["model:1"], "sizeBytes": 1000 * 2**20}]
    given = cluster(holder, pod("p", volumes=[{"name": "model", "image": {"reference": "model:1"}}]))
    assert Scheduler(given, SchedulerConfig(version=version)).evaluate(0).scores["ImageLocality"][0] == score
