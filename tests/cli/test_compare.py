"""The greedy baselines, and whether manifests fit."""

import json
from pathlib import Path

import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver.options import Options
from kubeplace.solver.plans.baselines import autoscaler_drain, evict_and_reschedule
from tests.support.builders import budget, cluster, manifest, node, pod, replicated, spread

THREE = [node(name, zone=f"zone-{name}") for name in "abc"]


def outcomes(kubeplace, line, *objects):
    return kubeplace(f"compare {line} --format json", *objects).json["outcomes"]


@pytest.mark.parametrize("instance", ["packing", "gpus", "zonal-volumes", "pod-affinity"])
def test_the_solver_places_what_the_scheduler_leaves_pending(kubeplace, instance):
    answer = kubeplace(f"compare instances/{instance}.yaml --format json").json
    least, _, solver = answer["outcomes"]
    assert least["pending"] > solver["pending"] == 0
    assert len(answer["differences"]) == least["pending"]


def test_gpus_that_a_large_pod_cannot_use_count_as_stranded(kubeplace):
    least, _, solver = outcomes(kubeplace, "instances/gpus.yaml")
    # Four are free, two on each node, and half of the demand is for four together.
    assert (least["stranded"]["nvidia.com/gpu"], solver["stranded"]["nvidia.com/gpu"]) == (2, 0)


def test_most_allocated_packs_where_least_allocated_spreads(kubeplace):
    least, most, _ = outcomes(kubeplace, "cluster.json", THREE, [pod(name, "1") for name in "xyz"])
    assert (least["nodesUsed"], most["nodesUsed"]) == (3, 1)


def test_greedys_victims_are_counted(kubeplace):
    objects = node("a"), pod("low", "3", node="a"), pod("high", "3", priority=5)
    least, _, solver = outcomes(kubeplace, "cluster.json", objects)
    assert (least["victims"], least["placedByPriority"]) == (1, {"5": 1})
    assert (solver["victims"], solver["placedByPriority"]) == (0, {"5": 0})


@pytest.mark.parametrize(
    ("limits", "freed"),
    [({}, 2), ({"max_moves": 1}, 1), ({"keep": (("kubernetes.io/hostname", 2),)}, 1), ({"max_load": 50}, 1)],
)
def test_the_drain_keeps_the_limits_of_a_plan(limits, freed):
    result = autoscaler_drain(
        cluster(THREE, replicated("web", "abc", cpu="1")), Options(goal=Goal.CONSOLIDATE, **limits)
    )
    assert (result.freed.sum(), result.moves) == (freed, freed)


def test_the_drain_leaves_pods_that_may_not_move():
    objects = THREE, replicated("db", "ab"), budget("db", maxUnavailable=0), replicated("web", "c", cpu="2")
    assert autoscaler_drain(cluster(objects), Options(goal=Goal.CONSOLIDATE)).freed.tolist() == [False, False, True]


def test_evicting_repairs_skew_and_only_balance_moves_for_score():
    skewed = cluster(THREE, replicated("web", "aaa", topologySpreadConstraints=[spread("web")]))
    assert sorted(evict_and_reschedule(skewed, Options(goal=Goal.REPAIR)).node_of) == [0, 1, 2]
    crowded = cluster(THREE, replicated("web", "aaa", cpu="1"))
    assert [evict_and_reschedule(crowded, Options(goal=goal)).moves for goal in (Goal.REPAIR, Goal.BALANCE)] == [0, 2]


def test_a_baseline_says_when_it_was_stopped():
    result = autoscaler_drain(cluster(THREE, replicated("web", "abc")), Options(goal=Goal.CONSOLIDATE), lambda: True)
    assert (result.finished, result.moves) == (False, 0)


@pytest.mark.parametrize(
    ("release", "verdict"),
    [
        (manifest("Deployment", "new", 3, cpu="2"), "It fits now."),
        (manifest("Deployment", "new", 1, cpu="4"), "It fits after 1 move."),
        (manifest("ReplicaSet", "web", 6, cpu="2"), "It fits now."),
        (manifest("ReplicaSet", "web", 3, cpu="5"), "It does not fit, because 3 of 3 pods stay Pending."),
        (manifest("Deployment", "new", 2, cpu="4"), "It does not fit, because 1 of 2 pods stay Pending."),
    ],
)
def test_a_manifest_beside_a_snapshot_gets_a_verdict_of_its_own(kubeplace, release, verdict):
    Path("release.json").write_text(json.dumps(release))
    objects = THREE, replicated("web", "abc", cpu="2"), pod("hopeless", "64")
    assert kubeplace("compare cluster.json release.json --goal fit", objects).out.startswith(verdict)


def test_a_fit_that_the_scheduler_would_miss_says_so(kubeplace):
    assert "fits now, if the pods are placed as planned" in kubeplace("compare instances/packing.yaml --goal fit").out


def test_no_method_frees_a_drained_node_that_is_never_freed(kubeplace):
    nodes = node("a", labels={"node-role.kubernetes.io/control-plane": ""}), node("b")
    result = kubeplace("compare cluster.json --goal consolidate --drain a", nodes, replicated("web", "ab"))
    assert "Nodes freed 0 0" in result.text
