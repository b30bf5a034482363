"""The scheduling cycle."""

import numpy as np
import pytest

from kubeplace.model.generator import generate
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.greedy.plugins.default_preemption import DefaultPreemption
from kubeplace.solver.greedy.post_filter import post_filter
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.greedy.simulate import NOT_ATTEMPTED, simulate
from tests.support.builders import HOST, budget, close_to, cluster, node, pod, replicated, spread


class Run:
    """A simulation, by name."""

    def __init__(self, *parts, seed=0, **options):
        given = cluster(*parts)
        self.result = result = simulate(Scheduler(given, seed=seed), **options)
        self.placed = [(given.pods[index].name, given.nodes[at].name) for index, at in result.placements]
        self.victims = [given.pods[index].name for index in result.victims]
        self.left = {given.pods[index].name: message for index, message in result.messages.items()}


def test_higher_priority_goes_first():
    run = Run(node("a", "1"), pod("early", "1"), pod("urgent", "1", priority=5), preemption=False)
    assert run.placed == [("urgent", "a")]
    assert run.left == {"early": "0/1 nodes are available: 1 Insufficient cpu."}


def test_ties_fall_by_the_seed():
    def choices():
        return [Run([node(name) for name in "abc"], pod("p"), seed=seed).placed[0][1] for seed in range(20)]

    assert choices() == choices()
    assert set(choices()) == {"a", "b", "c"}


def test_a_pod_is_retried_once_a_later_one_unblocks_it():
    chain = [pod(name, labels={"app": name}, affinity=close_to(partner)) for name, partner in ("ab", "bc")]
    run = Run(node("n"), chain, pod("c", labels={"app": "c"}))
    assert [name for name, _ in run.placed] == ["c", "b", "a"]


def test_gated_terminating_and_foreign_pods_are_never_placed():
    leaving = pod("leaving")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    run = Run(node("a"), leaving, pod("gated", schedulingGates=[{"name": "x"}]), pod("foreign", schedulerName="other"))
    assert run.placed == []
    assert run.left["gated"] == "Scheduling is blocked due to non-empty scheduling gates"
    assert '"other"' in run.left["foreign"]
    assert run.left["leaving"] == "the pod is being deleted"


def test_an_empty_cluster_says_so():
    given = cluster(node("a"), pod("p"))
    assert simulate(Scheduler(given.derive(remove=given.nodes))).messages == {0: "no nodes available to schedule pods"}


def test_a_victim_with_a_controller_returns_and_a_bare_one_does_not():
    urgent = pod("urgent", "2", priority=5, nodeSelector={HOST: "a"})
    run = Run(node("a", "2"), node("b"), replicated("web", ["a"], cpu="1"), pod("bare", "1", node="a"), urgent)
    assert sorted(run.victims) == ["bare", "web-0"]
    assert run.placed == [("urgent", "a"), ("web-0", "b")]
    assert run.left == {"bare": "preempted by default/urgent, and no controller recreates it"}


def test_without_preemption_running_pods_stay():
    run = Run(node("a", "1"), pod("low", "1", node="a"), pod("urgent", "1", priority=5), preemption=False)
    assert (run.placed, run.victims) == ([], [])


@pytest.mark.parametrize("typed", [False, True])
def test_earlier_victims_use_up_a_budget(typed):
    """The budget allows one disruption, so the second victim is the pod of higher priority."""
    status = None if typed else {"disruptionsAllowed": 1}
    parts = [replicated("web", ["a", "b"], cpu="1"), pod("batch", "1", node="c", priority=1)]
    urgent = [pod(f"urgent-{index}", "1", priority=5) for index in range(2)]
    allowance = budget("web", maxUnavailable=1, status=status)
    allowance["metadata"] |= {} if typed else {"uid": "dumped"}
    run = Run([node(name, "1") for name in "abc"], parts, urgent, allowance)
    assert [victim.partition("-")[0] for victim in run.victims] == ["web", "batch"]


def test_a_nominated_pod_keeps_its_room_and_takes_it_unscored():
    nominee = pod("z-nominee", "1", status={"nominatedNodeName": "small"})
    assert Run(node("small", "1"), node("large", "64"), nominee).placed == [("z-nominee", "small")]
    assert Run(node("small", "1"), nominee, pod("a-rival", "1")).placed == [("z-nominee", "small")]


def test_a_nomination_that_cannot_be_met_is_cleared_and_frees_its_room():
    run = Run(node("a", "1"), pod("giant", "2", priority=5, status={"nominatedNodeName": "a"}), pod("small", "1"))
    assert run.placed == [("small", "a")]


def test_a_pod_waits_for_its_earlier_victims_and_takes_no_others():
    preempted = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    leaving = pod("leaving", "1", node="a", status={"conditions": [preempted]})
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    waiting = pod("waiting", "1", priority=5, status={"nominatedNodeName": "a"})
    run = Run(node("a", "1"), node("b", "1"), leaving, pod("low", "1", node="b"), waiting)
    assert run.victims == []
    assert run.left["waiting"].endswith("preemption: not eligible due to a terminating pod on the nominated node.")


def test_a_preemption_that_never_helps_does_not_repeat_for_ever():
    """With an empty selector only the trial counts pods, so it sees the victim make up for the nominated pod."""
    holder = pod("holder", priority=9, schedulingGates=[{"name": "x"}], status={"nominatedNodeName": "a"})
    rule = spread("", HOST, labelSelector={})
    hopeful = pod("hopeful", priority=5, nodeSelector={"pool": "a"}, topologySpreadConstraints=[rule])
    rule["nodeAffinityPolicy"] = "Ignore"
    web = replicated("web", ["a"], nodeSelector={"pool": "a"})
    turns = iter(range(100))
    nodes = [node("a", labels={"pool": "a"}), node("b")]
    run = Run(nodes, holder, hopeful, web, should_stop=lambda: next(turns) == 99)
    assert run.result.finished
    assert (run.victims, run.placed) == (["web-0"], [("web-0", "a")])


@pytest.mark.parametrize("seed", range(3))
def test_ruling_out_nodes_in_bulk_gives_the_answers_of_a_trial_on_each(seed, monkeypatch):
    rng, objects = np.random.default_rng(seed), generate(15, story="jammed", density=1.0, seed=seed)
    for item in objects:
        if item["kind"] == "Pod":
            item["spec"]["priority"] = int(rng.integers(3))
    scheduler = Scheduler(cluster_from_objects(objects))

    def answers():
        mark = scheduler.checkpoint()
        for index, home in enumerate(scheduler.node_of.tolist()):
            scheduler.evict(index)
            if home >= 0:
                # Its room goes to another pod, so that it has to preempt.
                scheduler.evict(other := index - 20 if index >= 20 else index + 20)
                scheduler.place(other, home)
            outcome = post_filter(scheduler, index, scheduler.evaluate(index))
            yield outcome if isinstance(outcome, str) else sorted(outcome)
            scheduler.rollback(mark)

    in_bulk = list(answers())
    monkeypatch.setattr(DefaultPreemption, "_still_refused", lambda *arguments: np.False_)
    assert in_bulk == list(answers())


def test_sampling_can_miss_the_best_node():
    nodes = [node(f"n{index:03}") for index in range(150)] + [node("spacious", "64", "256Gi")]
    assert Run(nodes, pod("p", "1", "4Gi")).placed == [("p", "spacious")]
    assert Run(nodes, pod("p", "1", "4Gi"), sampling=True).placed[0][1] < "n100"


def test_stopping_early_leaves_the_rest_unattempted():
    verdicts = iter([False, True])
    run = Run(node("a"), pod("p"), pod("q"), should_stop=lambda: next(verdicts))
    assert (run.placed, run.left, run.result.finished) == ([("p", "a")], {"q": NOT_ATTEMPTED}, False)
