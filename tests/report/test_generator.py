import json
import subprocess
import sys

import numpy as np
import pytest

from kubeplace.model.errors import InputError
from kubeplace.model.generator import PRICES, STORIES, generate
from kubeplace.model.prices import read_prices
from kubeplace.model.reading import cluster_from_objects, load
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.plans.audit import audit


def generated(nodes, **knobs):
    return cluster_from_objects(generate(nodes, **knobs))


def cpu_load(cluster):
    return cluster.requested[cluster.node_of >= 0, 0].sum() / cluster.allocatable[:, 0].sum()


def test_the_seed_decides_the_cluster():
    assert generate(10, seed=1) == generate(10, seed=1) != generate(10, seed=2)


@pytest.mark.parametrize("story", STORIES)
def test_it_reads_without_warnings_and_has_the_size_asked_for(story):
    cluster = generated(40, story=story, pods=900)
    assert (len(cluster.nodes), len(cluster.pods), cluster.warnings) == (40, 900, [])


@pytest.mark.parametrize("story", ["slack", "jammed"])
@pytest.mark.parametrize("seed", range(6))
def test_running_pods_break_no_rule_and_overfill_no_node(story, seed):
    cluster = generated(4 + 3 * seed, story=story, density=1, distinct=seed % 2 == 1, seed=seed)
    assert audit(cluster, SchedulerConfig()) == []
    scheduler = Scheduler(cluster, SchedulerConfig())
    for pod in np.flatnonzero(cluster.node_of >= 0).tolist():
        node = int(cluster.node_of[pod])
        scheduler.remove(pod)
        rejection = scheduler.check(pod, node)
        assert rejection is None, (cluster.pods[pod].key, rejection)
        scheduler.place(pod, node)


def test_slack_is_half_full_with_nothing_pending():
    cluster = generated(60)
    assert 0.45 < cpu_load(cluster) < 0.55
    assert (cluster.node_of >= 0).all()


def test_jammed_has_room_in_sum_for_pods_that_mostly_fit_nowhere():
    cluster = generated(100, story="jammed")
    scheduler, pending = Scheduler(cluster, SchedulerConfig()), np.flatnonzero(cluster.node_of < 0).tolist()
    assert sum(scheduler.feasible(pod).any() for pod in pending) < len(pending) / 2
    assert cluster.requested[:, 0].sum() < cluster.allocatable[:, 0].sum()


def test_skewed_breaks_spread_constraints_only():
    assert {broken.rule for broken in audit(generated(30, story="skewed"), SchedulerConfig())} == {"PodTopologySpread"}


def test_in_batch_only_daemons_run():
    cluster = generated(10, story="batch")
    assert {pod.owner.kind for pod in cluster.pods if pod.spec.node_name} == {"DaemonSet"}


def test_distinct_makes_nearly_every_other_pod_differ():
    cluster = generated(30, pods=900, distinct=True)
    others = [index for index, pod in enumerate(cluster.pods) if pod.namespace != "kube-system"]
    assert len(set(cluster.shape_of[others].tolist())) > 0.95 * len(others)


def test_a_dense_cluster_holds_every_kind_of_rule():
    text = json.dumps(generate(40, story="jammed", density=1))
    words = "hostPort podAffinity podAntiAffinity nodeAffinity DoNotSchedule ScheduleAnyway minDomains nvidia.com/gpu"
    words += " ReadWriteOncePod ReadWriteMany PodDisruptionBudget OrderedReady priorityClassName PreferNoSchedule"
    assert [word for word in words.split() if word not in text] == []


@pytest.mark.parametrize("knobs", [{"nodes": 0}, {"nodes": 4, "story": "calm"}, {"nodes": 4, "density": 2}])
def test_impossible_arguments_are_refused(knobs):
    with pytest.raises(InputError):
        generate(**knobs)


def test_the_command_writes_a_snapshot_and_its_prices(tmp_path):
    snapshot, prices = tmp_path / "cluster.json", tmp_path / "prices.csv"
    command = [sys.executable, "-m", "kubeplace.model.generator", "5", "-o", snapshot, "--prices", prices]
    subprocess.run(command, check=True)
    assert load([str(snapshot)]).fingerprint == generated(5).fingerprint
    assert read_prices(prices) == PRICES
