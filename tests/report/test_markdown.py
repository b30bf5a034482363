import re

import pytest
from markdown_it import MarkdownIt

from kubeplace.model.plan import Plan
from kubeplace.solver.cli.report.markdown import render_markdown
from kubeplace.solver.cli.report.summary import headline
from kubeplace.solver.cli.terminal import printable
from tests.report.examples import HOSTILE, hostile_plan, small_plan

MOVE = {"pod": "shop/web", "from": "a", "to": "b"}


def as_html(plan):
    return MarkdownIt("commonmark").enable("table").render(render_markdown(plan))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"waves": []}, "Nothing to change"),
        ({"waves": [[MOVE]]}, "1 move in 1 wave"),
        (
            {"waves": [[MOVE | {"from": None}]], "pending": [{"pod": "shop/db"}]},
            "Place 1 of 2 Pending pods, with no moves",
        ),
        (
            {"waves": [[MOVE], [MOVE]], "freedNodes": ["a"], "savings": {"nodes": 1, "cores": 7.9}},
            "Free 1 node and save 7.9 cores, with 2 moves in 2 waves",
        ),
        (
            {"waves": [[MOVE]], "objectives": [{"name": "broken", "before": 3, "after": 1}]},
            "Repair 2 broken rules, with 1 move in 1 wave",
        ),
    ],
)
def test_the_headline_says_what_is_gained_and_for_how_many_moves(fields, expected):
    assert headline(Plan.model_validate(fields)) == expected


def test_the_comment_holds_the_tiers_and_each_step():
    lines = render_markdown(small_plan()).splitlines()
    assert lines[0] == "### Place 1 of 1 Pending pod, free 1 node and save 146 a month, with 2 moves in 2 waves"
    assert "| Pending pods | 1 | 0 | 0 |" in lines
    assert "| 2 | `shop/new` | Pending | `b` | `was Pending` |" in lines


def test_text_from_the_input_stays_whole_inside_code_spans():
    html = as_html(hostile_plan())
    escaped = MarkdownIt().utils.escapeHtml(printable(HOSTILE))
    assert f"<td><code>{escaped}</code></td>" in html
    assert "\x1b" not in html
    assert not re.search("@team|onerror|<a ", re.sub("<code>.*?</code>", "", html))


def test_a_huge_plan_fits_in_a_comment_and_says_what_it_left_out():
    many = [f"name-{index}" for index in range(5_000)]
    plan = small_plan(
        waves=[[MOVE] * 20_000],
        freedNodes=many,
        outages=many,
        pending=[{"pod": name, "reason": name} for name in many],
        blockers=[{"cause": name, "nodes": many[:1], "cores": 1} for name in many],
    )
    text = render_markdown(plan)
    assert len(text) < 65_536
    assert f"The plan file lists {20_000 - text.count('`shop/web`'):,} more." in text


@pytest.mark.parametrize(
    ("goal", "hourly", "label"),
    [
        ("consolidate", 0.2, "Hourly cost of nodes kept"),
        ("consolidate", None, "Size kept, in mean nodes"),
        ("fit", 0.2, "Hourly cost of nodes added"),
    ],
)
def test_the_cost_tier_says_what_it_counts(goal, hourly, label):
    cost = {"name": "cost", "before": 3, "after": 2}
    plan = small_plan(goal=goal, objectives=[cost], savings={"nodes": 1, "cores": 4, "hourly": hourly})
    assert f"| {label} | 3 | 2 | - |" in render_markdown(plan)
