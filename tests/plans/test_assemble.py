import json
from pathlib import Path

import jsonschema
import pytest

from kubeplace.model.errors import InputError
from kubeplace.model.plan import Goal, Plan, read_plan
from kubeplace.solver.options import Options
from kubeplace.solver.plans.blockers import drain_blockers
from kubeplace.solver.problem.movable import movability
from tests.plans.helpers import ordered
from tests.support.builders import HOST, bound_claim, budget, close_to, cluster, node, pod, replicated, spread

SCHEMA = Path(__file__).parents[2] / "docs" / "plan.schema.json"
PRICES = {"small": 0.1, "large": 0.5}


def nodes(names, kind="small"):
    return [node(name, zone=name, labels={"node.kubernetes.io/instance-type": kind}) for name in names]


def reasons(plan):
    return {step.pod.removeprefix("default/"): step.reason for step in plan.steps}


def consolidated(**settings):
    made = cluster(nodes("a", "large"), nodes("b"), replicated("web", "ab", cpu="1"), replicated("solo", "a", cpu="1"))
    return ordered(made, {"web-0": "b", "solo-0": "b"}, Goal.CONSOLIDATE, **settings)[1]


def test_a_plan_says_what_it_saves_and_what_it_risks():
    plan = consolidated(prices=PRICES)
    assert plan.freed_nodes == ["a"]
    assert plan.savings.model_dump() == {"nodes": 1, "cores": 4, "hourly": 0.5, "monthly": 365}
    assert reasons(plan) == {"web-0": "frees a", "solo-0": "frees a"}
    assert plan.outages == ["ReplicaSet default/solo"]
    assert [(item.workload, item.scope, item.name) for item in plan.confined] == [
        ("ReplicaSet default/web", "node", "b")
    ]
    assert (plan.highest_load_before.percent, plan.highest_load.node, plan.highest_load.percent) == (50, "b", 75)


def test_without_prices_a_plan_names_no_money():
    assert consolidated().savings.model_dump() == {"nodes": 1, "cores": 4, "hourly": None, "monthly": None}


def test_a_move_names_the_pod_that_it_makes_room_for():
    made = cluster(nodes("ab"), replicated("web", "ab", cpu="2"), pod("big", "4"))
    plan = ordered(made, {"web-0": "b", "big": "a"})[1]
    assert reasons(plan) == {"web-0": "makes room for default/big", "big": "was Pending"}
    assert plan.freed_nodes == []


def test_a_move_names_the_rule_that_it_mends_or_keeps():
    made = cluster(
        nodes("ab"),
        replicated("web", "aa", topologySpreadConstraints=[spread("web")]),
        replicated("db", "a", nodeSelector={HOST: "b"}),
        replicated("cache", "a", affinity=close_to("db")),
    )
    assert reasons(ordered(made, {"web-0": "b", "db-0": "b", "cache-0": "b"}, Goal.REPAIR)[1]) == {
        "web-0": "evens out the spread of default/app=web",
        "db-0": "leaves a node that does not match its node selector or affinity",
        "cache-0": "follows the pods that its affinity requires",
    }


def test_a_balancing_move_names_the_plugin_that_gains_most():
    made = cluster(nodes("ab"), replicated("web", "aa"))
    assert reasons(ordered(made, {"web-0": "b"}, Goal.BALANCE)[1])["web-0"].endswith("PodTopologySpread")


def test_a_pending_pod_gets_the_schedulers_message():
    plan = ordered(cluster(nodes("ab"), pod("giant", "9")), {}, Goal.SOLVE)[1]
    assert plan.pending[0].reason == "0/2 nodes are available: 2 Insufficient cpu."
    assert plan.empty_reason == "the search placed no Pending pod"


@pytest.mark.parametrize(
    ("goal", "words"),
    [(Goal.FIT, "no pod is Pending"), (Goal.REPAIR, "breaks a hard rule"), (Goal.CONSOLIDATE, "--move-cost")],
)
def test_an_empty_plan_says_why(goal, words):
    assert words in ordered(cluster(nodes("ab"), replicated("web", "ab")), {}, goal)[1].empty_reason


def stubborn():
    return cluster(
        nodes("abc"),
        nodes("d", "large"),
        nodes("e"),
        replicated("api", "abc"),
        budget("api", minAvailable=3),
        replicated("job", "d", kind="Job"),
        replicated("db", "e", claims=["data"]),
        bound_claim("data", at=(HOST, "e")),
    )


def test_blockers_are_ranked_by_the_price_of_the_nodes_that_they_keep():
    plan = ordered(stubborn(), {}, Goal.CONSOLIDATE, prices=PRICES)[1]
    assert [(blocker.sentence, blocker.allow) for blocker in plan.blockers] == [
        ("Job default/job (its pod belongs to a Job) keeps 1 node, 365 a month", "jobs"),
        ("budget default/api keeps 3 nodes, 219 a month", None),
        ("ReplicaSet default/db (its pod can run on no other node) keeps 1 node, 73 a month", None),
    ]
    assert [(group.count, group.allow) for group in plan.unmovable] == [(3, None), (1, "jobs")]


def test_pods_are_no_blockers_on_a_node_that_is_never_freed():
    made = cluster(node("a", labels={"node-role.kubernetes.io/control-plane": ""}), pod("bare", node="a"))
    assert [blocker.cause for blocker in ordered(made, {}, Goal.CONSOLIDATE)[1].blockers] == ["the control-plane role"]


def blockers_of(made, reached=None, **settings):
    options = Options(goal=Goal.FIT, **settings)
    return drain_blockers(made, options, movability(made, options), reached)


def test_a_drain_lists_every_blocker_at_once():
    assert blockers_of(stubborn(), drain=("a", "d", "e"), max_moves=2, keep=(("a", 1),)) == [
        "default/api-0 on a is under a budget that allows no disruption (budget default/api)",
        "default/db-0 on e can run on no node that stays",
        "default/job-0 on d belongs to a Job (--allow jobs)",
        "the drain needs at least 3 moves, and --max-moves is 2",
        "the drain leaves 0 of the nodes a, and --keep asks for 1",
    ]


def test_a_lack_of_room_blocks_a_drain_for_sure_only_if_nothing_could_give_way():
    web = replicated("web", "a", cpu="3")
    assert "fits on no node" in blockers_of(cluster(nodes("ab"), web, pod("p", "3", node="b")), drain=("a",))[0]
    made = cluster(nodes("ab"), web, replicated("other", "b", cpu="3"))
    assert blockers_of(made, drain=("a",)) == []
    assert blockers_of(made, made.node_of, drain=("a",)) == ["default/web-0 on a found no place: Insufficient cpu"]


def test_a_plan_survives_its_file_and_matches_the_published_schema(tmp_path):
    plan = consolidated(prices=PRICES)
    (tmp_path / "plan.json").write_text(plan.to_json(), encoding="utf-16")
    assert read_plan(tmp_path / "plan.json").to_json() == plan.to_json() == consolidated(prices=PRICES).to_json()
    jsonschema.validate(json.loads(plan.to_json()), json.loads(SCHEMA.read_text()))


def test_the_published_schema_is_current():
    """`python -m tests.plans.test_assemble` rewrites it."""
    assert json.loads(SCHEMA.read_text()) == Plan.model_json_schema()


def test_a_typed_plan_needs_only_its_waves(tmp_path):
    (tmp_path / "plan.yaml").write_text("waves: [[{pod: shop/db-0, from: null, to: a}]]")
    assert read_plan(tmp_path / "plan.yaml").steps[0].target == "a"


@pytest.mark.parametrize(
    ("text", "words"), [('{"kind": "Plan"}', "waves"), ('{"waves": [[{"pod": "p", "to": "a"}]]}', "from")]
)
def test_a_file_that_is_no_plan_is_refused_with_the_field(tmp_path, text, words):
    (tmp_path / "plan.json").write_text(text)
    with pytest.raises(InputError, match=words):
        read_plan(tmp_path / "plan.json")


if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(Plan.model_json_schema(), indent=2) + "\n")
