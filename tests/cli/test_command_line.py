"""Streams, exit statuses, options and output files."""

import json
import os
import pty
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver.cli.flags import GoalName, Limits, RebalanceGoal, Source
from kubeplace.solver.options import Options
from kubeplace.solver.problem.eviction_policy import ALLOW_KINDS
from tests.support.builders import budget, node, pod, replicated, taint

MAIN = "from kubeplace.solver.cli.main import main; main()"


def process(*arguments, script=MAIN, **settings):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    return subprocess.run([sys.executable, "-c", script, *arguments], text=True, timeout=120, **settings)


def test_help_imports_nothing_heavy():
    heavy = "{'numpy', 'kubeplace.model.objects', 'ortools', 'numba', 'rich', 'yaml', 'kubernetes', 'jinja2'}"
    script = f"""
import sys
from kubeplace.solver.cli.main import Invocation, run
run(["rebalance", "--help"], Invocation(0))
sys.exit(", ".join({heavy} & sys.modules.keys()) or None)"""
    result = process(script=script)
    assert (result.returncode, result.stderr) == (0, "")
    assert "--max-moves" in result.stdout


def test_as_a_kubectl_plugin_it_calls_itself_kubectl_place():
    result = process("--help", script=f"import sys; sys.argv[0] = '/bin/kubectl-place'; {MAIN}")
    assert result.stdout.startswith("Usage: kubectl place ")


def test_the_shell_can_complete_commands():
    request = {"_KUBEPLACE_COMPLETE": "complete_bash", "COMP_WORDS": "kubeplace reb", "COMP_CWORD": "1"}
    assert process(env=os.environ | request).stdout.split() == ["rebalance"]


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_status():
    reader, writer = os.pipe()
    os.close(reader)
    result = process("verify", str(Path(__file__).parents[2] / "instances/zone-spread.yaml"), stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_without_a_traceback():
    with open("/dev/full", "w") as full:
        result = process("example", "gpus", stdout=full)
    assert (result.returncode, result.stderr) == (
        2,
        "error: cannot write to standard output: No space left on device\n",
    )


@pytest.mark.parametrize(("no_color", "styled"), [("", True), ("1", False)])
def test_a_terminal_gets_styles_unless_no_color_is_set(no_color, styled):
    screen, terminal = pty.openpty()
    process("example", "nothing", stderr=terminal, env=os.environ | {"NO_COLOR": no_color})
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"no instance is named" in shown
    assert (b"\x1b[31m" in shown) == styled


def test_version_prints_the_installed_version(kubeplace, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", {"kubeplace": "9.8.7"}.__getitem__)
    assert kubeplace("--version").out == "kubeplace 9.8.7\n"


def test_every_planning_option_goal_and_permission_is_on_the_command_line(kubeplace):
    offered = {field.name for group in (Source, Limits) for field in fields(group)}
    assert {field.name for field in fields(Options)} - offered == {"goal", "scheduler", "spare_nodes"}
    assert set(GoalName) == set(Goal) == {"solve", *RebalanceGoal}
    help_text = "".join(kubeplace("rebalance --help").out.split())
    assert [kind for kind in ALLOW_KINDS if kind not in help_text] == []


def test_the_plan_records_the_limits_given(kubeplace):
    plan = kubeplace(
        "rebalance instances/restarts.yaml --format json --max-moves 2 --move-cost 0 --max-wave-evictions 1 "
        "--max-load 90 -n default,shop -n ops --exclude-namespace kube-system -l app=web --allow jobs,unready "
        "--drain a-1 --keep topology.kubernetes.io/zone=zone-a=2"
    ).json
    assert plan["goal"] == "balance"
    assert plan["limits"] == {
        "maxMoves": 2,
        "moveCost": 0,
        "maxWaveEvictions": 1,
        "maxLoad": 90,
        "namespaces": ["default", "shop", "ops"],
        "excludedNamespaces": ["kube-system"],
        "selector": "app=web",
        "allow": ["jobs", "unready"],
        "drain": ["a-1"],
        "keep": [{"selector": "topology.kubernetes.io/zone=zone-a", "nodes": 2}],
    }


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("solve missing.yaml", "missing.yaml"),
        ("solve FILE --time-limit 0", "--time-limit"),
        ("solve FILE --time-limit nan", "--time-limit"),
        ("solve FILE --seed -1", "--seed"),
        ("solve FILE --max-load 101", "--max-load"),
        ("solve FILE --drain a-1", "rebalance --goal fit"),
        ("solve FILE --kubernetes-version new", "such as 1.34"),
        ("solve FILE --spare large", "NODE-OR-TYPE=N"),
        ("solve FILE --spare huge=1", "The cluster's types: large"),
        ("solve FILE --spare large=999999", "more than 5,000"),
        ("solve FILE --spare instances/prices.csv=1", "prices.csv"),
        ("rebalance FILE --goal solve", "--goal"),
        ("rebalance FILE --max-moves -1", "--max-moves"),
        ("rebalance FILE --allow everything", "choose from"),
        ("rebalance FILE -n ''", "empty name"),
        ("rebalance FILE --drain nowhere", "no node has"),
        ("rebalance FILE --keep pool=web", "SELECTOR=N"),
        ("rebalance FILE --curve", "--goal consolidate"),
        ("explain FILE", "one of --pod"),
        ("explain FILE --pod web-0 --node a-1", "one of --pod"),
        ("explain FILE --pod shop/web-0", "Did you mean default/web-0?"),
        ("explain FILE --node a1", "no node 'a1'"),
        ("explain FILE --replicas default/nothing", "no workload"),
        ("simulate FILE --lose a-1 --lose-each zone", "not both"),
        ("simulate FILE --lose-each zone", "topology.kubernetes.io/zone"),
        ("verify FILE --plan FILE", "restarts.yaml"),
        ("example nothing", "choose from"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(kubeplace, line, cause):
    result = kubeplace(line.replace("FILE", "instances/restarts.yaml"), status=2)
    assert result.out == ""
    assert cause in result.err


@pytest.mark.parametrize("command", ["solve", "rebalance", "compare", "simulate", "report --plan plan.json"])
def test_an_unwritable_output_fails_before_the_input_is_read(kubeplace, command):
    assert "cannot write no/folder" in kubeplace(f"{command} missing.yaml -o no/folder", status=2).err


@pytest.mark.parametrize(
    "line",
    [
        "solve kept -o ./kept",
        "solve instances/gpus.yaml --prices kept -o kept",
        "solve instances/gpus.yaml --scheduler-config kept -o kept",
        "solve instances/gpus.yaml --spare kept=1 -o kept",
        "report instances/gpus.yaml --plan kept -o kept",
    ],
)
def test_no_input_is_written_over(kubeplace, line):
    Path("kept").write_text("precious")
    assert "one of the inputs" in kubeplace(line, status=2).err
    assert Path("kept").read_text() == "precious"


def test_a_drain_that_cannot_be_done_exits_1_lists_every_blocker_and_writes_no_plan(kubeplace):
    objects = node("a"), node("b"), pod("bare", node="a"), replicated("db", ["a"]), budget("db", maxUnavailable=0)
    result = kubeplace("rebalance cluster.json --drain a -o plan.json", objects, status=1)
    assert "default/bare" in result.err
    assert "default/db-0" in result.err
    assert result.out == ""
    assert not Path("plan.json").exists()


def test_warnings_go_to_standard_error_and_leave_the_json_whole(kubeplace):
    result = kubeplace("solve cluster.json --format json", node("a"), pod("db", claims=["lost"]))
    assert "warning:" in result.err
    assert [each["pod"] for each in result.json["pending"]] == ["default/db"]


@pytest.mark.parametrize("command", ["solve", "simulate", "explain --pod web"])
def test_text_from_the_input_reaches_the_terminal_as_text(kubeplace, command):
    tainted = node("a", taints=[taint("x", "\x1b]0;title\x07[red]")])
    tainted["metadata"]["uid"] = "1"
    result = kubeplace(f"{command} cluster.json --kubernetes-version 1.31", tainted, pod("web"))
    assert "\\x1b]0;title\\x07[red]" in result.out
    assert "\x1b" not in result.out + result.err


def test_json_escapes_every_control_character(kubeplace):
    tainted = node("a", taints=[taint("x", "\x9b2J\x7f")])
    tainted["metadata"]["uid"] = "1"
    result = kubeplace("solve cluster.json --kubernetes-version 1.31 --format json", tainted, pod("web"))
    assert "\x9b2J\x7f" in result.json["pending"][0]["reason"]
    assert result.out.replace("\n", "").isprintable()


def test_long_tables_fit_80_columns_and_stop_short_unless_all_rows_are_asked_for(kubeplace):
    old, new = (f"ip-10-0-{n}-200.eu-west-1.compute" for n in (1, 2))
    objects = node(old), node(new), replicated("checkout-7684766965", [old] * 30, namespace="team-payments")
    line = f"rebalance cluster.json --goal fit --drain {old}"
    short, whole = kubeplace(line, objects), kubeplace(f"{line} --all")
    assert "and 20 more (--all shows them)" in short.out
    assert whole.out.count("team-payments/checkout-7684766965-") == 30
    assert max(map(len, whole.out.splitlines())) <= 80


def test_verify_names_the_first_step_that_fails_in_an_edited_plan(kubeplace):
    plan = kubeplace("rebalance instances/budgets.yaml --goal fit --drain old --format json").json
    plan["waves"] = [[step for wave in plan["waves"] for step in wave]]
    Path("plan.json").write_text(json.dumps(plan))

    line = "verify instances/budgets.yaml --plan plan.json"
    assert "wave 1, step 2 (default/queue-1): budget" in kubeplace(line, status=1).text
    failure = kubeplace(f"{line} --format json", status=1).json["failure"]
    assert (failure["wave"], failure["step"], failure["rule"]) == (1, 2, "budget")
    assert "not valid" in kubeplace("report instances/budgets.yaml --plan plan.json -o page.html", status=1).err
    assert not Path("page.html").exists()


def test_verify_warns_of_a_plan_made_from_other_input(kubeplace):
    kubeplace("solve cluster.json -o plan.json", node("a"), pod("web"))
    assert "other input" in kubeplace("verify cluster.json --plan plan.json", node("a"), node("b"), pod("web")).err


def test_verify_finds_an_overcommitted_node(kubeplace):
    assert kubeplace("verify cluster.json", node("a"), pod("big", "4", node="a")).out.startswith("No running pod")
    result = kubeplace("verify cluster.json", node("a"), pod("big", "5", node="a"), status=1)
    assert "a has 4,000m of cpu, and its pods request 5,000m" in result.text


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--exclude-namespace defualt", "no namespace 'defualt'. Did you mean default?"),
        ("-n shop", "no namespace 'shop'"),
        ("--max-load 0.8", "Did you mean 80?"),
        ("-n default --max-load 80", None),
    ],
)
def test_a_limit_that_is_likely_a_slip_gets_a_warning(kubeplace, flags, warning):
    err = kubeplace(f"rebalance cluster.json -q {flags}", node("a"), replicated("web", "aa")).err
    assert warning in err if warning else not err


@pytest.mark.parametrize("drained", ["a,b", "node/a --drain node/b"])
def test_balance_drains_a_list_of_nodes_of_only_replicas_and_claims_no_better_load(kubeplace, drained):
    parts = node("a"), node("b"), node("c"), replicated("x", "a", cpu="1"), replicated("y", "b", cpu="1")
    text = kubeplace(f"rebalance cluster.json --drain {drained}", parts).text
    assert text.startswith("Free 2 nodes and save 8 cores, with 2 moves")
    assert "briefly have no Ready replica: 2" in text
