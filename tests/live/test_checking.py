"""What `apply` works out between waves, without a cluster."""

import sys
import time

from kubeplace.model.plan import Plan, Step
from kubeplace.solver.cli.invocation import Invocation
from kubeplace.solver.cli.main import run
from kubeplace.solver.live.checking import look_ahead
from kubeplace.solver.live.journal import Flight, Journal, Method
from kubeplace.solver.live.rehearsal import steered_closures
from kubeplace.solver.options import Options
from tests.support.builders import budget, cluster, node, pod, replicated, spread

NODES = [node(name, zone=name) for name in "abc"]


def plan(*waves, freed=""):
    steps = [[Step(pod=f"default/{name}", source=a, target=b) for name, a, b in wave] for wave in waves]
    return Plan(waves=steps, freed_nodes=list(freed))


def outlook(small, planned, method=Method.POLICY, **progress):
    return look_ahead(small, planned, Options(), Journal(plan_id="p", method=method, **progress))


def closures(small, planned, method=Method.POLICY):
    return steered_closures(small, Options(), outlook(small, planned).waves, planned.freed_nodes, method, set())


def test_steps_whose_pod_has_gone_or_moved_by_itself_are_skipped():
    planned = plan([("gone", "a", "b")], [("web-0", "a", "b")], [("web-1", "a", "b")])
    ahead = outlook(cluster(NODES, replicated("web", "ca")), planned)
    assert ([step.pod for step in ahead.steps], ahead.failure) == (["default/web-1"], "")


def test_a_second_move_takes_the_replacement_from_wherever_it_landed():
    planned = plan([("old", "a", "b")], [("old", "b", "a")])
    journal = Journal(plan_id="p", method=Method.SCHEDULER)
    journal.finish(planned, [0], {0: "default/web-0"})
    ahead = look_ahead(cluster(NODES, replicated("web", "c")), planned, Options(), Journal.decode(journal.encode()))
    assert [(step.pod, step.source, step.target) for step in ahead.steps] == [("default/web-0", "c", "a")]


def test_a_target_that_has_filled_up_stops_only_a_steered_run():
    small = cluster(NODES, replicated("web", "ba", cpu="3"))
    planned = plan([("old", "a", "c")], [("web-1", "a", "b")], freed="a")
    assert "Insufficient cpu" in outlook(small, planned, done={0}).failure
    assert outlook(small, planned, Method.SCHEDULER, done={0}).failure == ""


def test_a_spent_budget_is_waited_for_but_local_data_is_refused():
    moving = plan([("web-0", "a", "b")])
    spent = outlook(cluster(NODES, replicated("web", "aa"), budget("web", minAvailable=2)), moving)
    local = outlook(cluster(NODES, replicated("web", "aa", volumes=[{"name": "data", "emptyDir": {}}])), moving)
    assert ("budget" in spent.failure, spent.may_pass) == (True, True)
    assert ("local-data" in local.failure, local.may_pass) == (True, False)


def test_room_that_a_later_wave_needs_stays_closed_to_pending_pods():
    small = cluster(NODES, replicated("web", "abc", cpu="1"), pod("big", "4"), pod("giant", "64"))
    found = closures(small, plan([("web-0", "a", "b")], [("big", None, "a")]))
    assert (found.held, found.held_after) == (["a"], ["a"])


def test_taints_close_only_the_nodes_that_a_pod_could_use():
    nodes = [node("a", labels={"pool": "x"}), node("b", labels={"pool": "x"}), node("c")]
    small, moving = cluster(nodes, replicated("web", "a", nodeSelector={"pool": "x"})), plan([("web-0", "a", "b")])
    assert (closures(small, moving).held, closures(small, moving, Method.TAINTS).held) == ([], ["a", "b"])


def test_a_pod_is_not_nominated_early_where_it_would_count_against_an_earlier_one():
    small = cluster(NODES, replicated("web", "aa", topologySpreadConstraints=[spread("web", max_skew=2)]))
    assert closures(small, plan([("web-0", "a", "b"), ("web-1", "a", "b")])).reserve == {0}


def test_the_journal_of_the_largest_default_wave_fits_on_a_lease():
    owners = {index * 3: f"{hash((index // 2, 1)) % 16**12:012x}" for index in range(15_000)}
    journal = Journal(plan_id="p", method=Method.POLICY, flight=Flight(owners=owners, since=0, recent=set()))
    assert Journal.decode(journal.encode()) == journal


def test_without_the_extra_the_live_commands_say_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    assert run(["snapshot"], Invocation(time.monotonic())) == 2
    assert "kubeplace[live]" in capsys.readouterr().err
