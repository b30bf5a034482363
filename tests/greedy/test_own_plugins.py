"""Plugins that users write."""

import re
from pathlib import Path

import numpy as np
import pytest

from kubeplace.solver.greedy.config import SchedulerConfig, scheduler_config_from
from kubeplace.solver.greedy.framework import Check, FixedPlugin, Plugin, Rejection
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.simulate import simulate
from kubeplace.solver.greedy.tally import Holdings
from tests.support.builders import cluster, node, pod

HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


class Avoid(FixedPlugin):
    name = "Avoid"

    def allowed_nodes(self, pod):
        return np.array([item.name != pod.metadata.annotations.get("avoid") for item in self.cluster.nodes])

    def node_scores(self, pod):
        return np.arange(len(self.cluster.nodes)) * self.profile.arguments.get(self.name, {}).get("step", 50)


class OnePodEach(Plugin):
    name = "OnePodEach"

    def checks(self, pod):
        pods = self.state.requested[self.cluster.resources.index("pods")]
        return [Check("node(s) had a pod", lambda nodes: pods[nodes] == 0)]


def three_nodes(*pods):
    return cluster([node(name) for name in "abc"], pods)


def test_a_fixed_plugin_filters_and_scores_even_pods_that_differ_only_in_annotations():
    config = SchedulerConfig().with_plugin(Avoid, weight=3)
    scheduler = Scheduler(three_nodes(pod("p", annotations={"avoid": "c"}), pod("q")), config)
    assert scheduler.check(0, 2) == Rejection("Avoid", ("node(s) were rejected by Avoid",))
    assert scheduler.fixed_mask(0).tolist() == [True, True, False]
    assert scheduler.fixed_scores(0)["Avoid"].tolist() == [0, 150, 300]
    assert simulate(scheduler).placements == [(0, 1), (1, 2)]
    assert config.simulate_only_plugins == []


def test_a_plugin_that_reads_the_placement_works_in_simulate_and_is_marked_as_beyond_the_solver():
    config = SchedulerConfig().with_plugin(OnePodEach)
    result = simulate(Scheduler(three_nodes(*map(pod, "pqrs")), config), preemption=False)
    assert result.messages == {3: "0/3 nodes are available: 3 node(s) had a pod."}
    assert config.simulate_only_plugins == ["OnePodEach"]


def test_a_configuration_enables_an_installed_plugin_by_name_and_passes_its_arguments(tmp_path, monkeypatch):
    (tmp_path / "avoid-1.dist-info").mkdir()
    (tmp_path / "avoid-1.dist-info/METADATA").write_text("Name: avoid\nVersion: 1\n")
    (tmp_path / "avoid-1.dist-info/entry_points.txt").write_text(f"[kubeplace.plugins]\nAvoid = {__name__}:Avoid\n")
    monkeypatch.syspath_prepend(tmp_path)
    profile = {
        "plugins": {"score": {"enabled": [{"name": "Avoid", "weight": 2}]}},
        "pluginConfig": [{"name": "Avoid", "args": {"step": 7}}],
    }
    config = scheduler_config_from(HEADER | {"profiles": [profile]})
    scheduler = Scheduler(three_nodes(pod("p", annotations={"avoid": "c"})), config)
    assert scheduler.evaluate(0).scores["Avoid"].tolist() == [0, 14, 28]


@pytest.mark.parametrize(
    ("scores", "fault"), [([0, 0, 101], "from 0 to 100"), ([0, 0, 0.5], "no integer"), ([1], "each")]
)
def test_a_faulty_score_names_its_plugin(scores, fault, monkeypatch):
    monkeypatch.setattr(Avoid, "node_scores", lambda self, pod: scores)
    with pytest.raises(ValueError, match=f"plugin Avoid .*{fault}"):
        Scheduler(three_nodes(pod("p")), SchedulerConfig().with_plugin(Avoid)).evaluate(0)


def test_a_name_cannot_be_registered_twice():
    with pytest.raises(ValueError, match="already a plugin named Avoid"):
        SchedulerConfig().with_plugin(Avoid).with_plugin(Avoid)


def test_the_plugin_in_the_manual_works():
    (example,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/reference.md").read_text(), re.S)
    names = {}
    exec(example, names)
    spot = {"labels": {"capacity-type": "spot"}}
    given = cluster(node("a"), node("b", **spot), pod("p", labels={"tier": "database"}), pod("q"))
    assert simulate(Scheduler(given, names["config"])).placements == [(0, 0), (1, 1)]


def test_holdings_may_depend_on_a_pod_s_requests():
    class Large(Holdings[str]):
        def held_by(self, pod):
            return ["large"] * (pod.spec.containers[0].resources.requests["cpu"] >= 2000)

    class OneLargePod(Plugin):
        name = "OneLargePod"

        def checks(self, pod):
            large = self.state.tracker(Large)
            return [Check("node(s) had a large pod", large.holders(key).is_zero) for key in large.held_by(pod)]

    made = cluster(node("a", cpu="16"), pod("p0", "1", node="a"), pod("p1", "2", node="a"), pod("p2", "2"))
    assert Scheduler(made, SchedulerConfig().with_plugin(OneLargePod)).check(2, 0).plugin == "OneLargePod"
