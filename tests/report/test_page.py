import shutil

import pytest
from playwright.sync_api import sync_playwright

from kubeplace.model.errors import InputError
from kubeplace.model.generator import generate
from kubeplace.model.plan import Goal, Plan
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.cli.report.page import render_page
from kubeplace.solver.cli.terminal import printable
from kubeplace.solver.options import Options
from kubeplace.solver.plans.compare import compare_plan
from tests.report.examples import HOSTILE, hostile_plan, small_cluster, small_plan

in_browser = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a plan's page. The test fails if the page logs anything, or asks for anything but itself."""
    page, path, complaints = browser.new_page(offline=True), tmp_path / "plan.html", []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))

    def open_page(cluster, plan, comparison=None):
        path.write_text(render_page(cluster, plan, Options(), comparison), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert complaints == []


def loads(page, side="after"):
    """The bars' heights, in the order b, a, c: the freed node comes last in its pool."""
    return page.locator(f".{side} .bar").evaluate_all("bars => bars.map(bar => bar.style.getPropertyValue('--load'))")


def listed_pods(page):
    return page.locator("#move-rows td:nth-child(2)").all_inner_texts()


def test_a_plan_for_another_cluster_is_bad_input():
    plan = small_plan(waves=[[{"pod": "shop/web", "from": "a", "to": "elsewhere"}]])
    with pytest.raises(InputError, match="node elsewhere"):
        render_page(small_cluster(), plan, Options())


@in_browser
def test_the_keyboard_steps_through_the_waves(show):
    page = show(small_cluster(), small_plan())
    assert (page.inner_text("#wave-title"), loads(page)) == ("After wave 2 of 2", ["60%", "0%", "50%"])
    page.press("#wave", "ArrowLeft")
    assert (page.inner_text("#wave-title"), loads(page)) == ("After wave 1 of 2", ["75%", "0%", "25%"])
    assert page.get_attribute(".bar.freed.loses", "aria-label") == "a"
    assert page.get_attribute(".bar.gains", "aria-label") == "b"
    page.press("#previous-wave", "Enter")
    assert loads(page) == loads(page, "before") == ["50%", "25%", "25%"]
    assert page.locator("#pools .freed").count() == 0
    page.press("#next-wave", "Enter")
    assert page.inner_text("#wave-title") == "After wave 1 of 2"


@in_browser
def test_another_resource_redraws_both_sides(show):
    page = show(small_cluster(), small_plan())
    page.select_option("#resource", label="memory")
    assert (loads(page, "before"), loads(page)) == (["13%"] * 3, ["25%", "0%", "25%"])


@in_browser
def test_moves_are_found_by_words_and_by_wave(show):
    page = show(small_cluster(), small_plan())
    assert listed_pods(page) == ["shop/web", "shop/web", "shop/new"]
    page.fill("#search", "ROOM web")
    assert listed_pods(page) == ["shop/web"]
    page.fill("#search", "nothing like it")
    assert (listed_pods(page), page.inner_text("#move-count")) == ([], "No step matches")
    page.fill("#search", "")
    page.check("#this-wave")
    assert listed_pods(page) == ["shop/web", "shop/new"]


@in_browser
def test_the_keyboard_reaches_a_nodes_figures_and_moves(show):
    page = show(small_cluster(), small_plan())
    page.focus("#next-wave")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#node-detail") == "a · cpu 25% → 0% · memory 13% → 0% · 1 → 0 pods · freed"
    page.keyboard.press("Enter")
    assert page.locator("#move-rows td:nth-child(3)").all_inner_texts() == ["a"]


@in_browser
def test_text_from_the_input_stays_text(show):
    page = show(small_cluster(zone=HOSTILE), hostile_plan())
    assert page.locator("img").count() == 0
    for part in ("header", ".tiles", "#cautions", "#pools", "#move-rows", "#pending", "#blockers", "#unmovable"):
        assert printable(HOSTILE) in page.text_content(part), part


@in_browser
def test_the_savings_curve_rises_with_the_moves(show):
    page = show(small_cluster(), small_plan())
    first, last = (point.bounding_box() for point in page.locator("#curve circle").all())
    assert last["x"] > first["x"] and last["y"] < first["y"]
    assert page.locator("#curve title").all_text_contents() == ["0 moves: 0 a month", "2 moves: 146 a month"]


@in_browser
def test_the_comparison_lists_the_baseline_and_then_the_plan(show):
    cluster, plan, options = small_cluster(), small_plan(), Options(goal=Goal.CONSOLIDATE)
    page = show(cluster, plan, compare_plan(cluster, options, plan))
    rows = [row.split("\t")[:3] for row in page.locator("#comparison tbody tr").all_inner_texts()]
    assert rows == [["autoscaler drain", "0", "0"], ["kubeplace", "0", "2"]]


@in_browser
def test_it_follows_the_dark_scheme(show):
    page = show(small_cluster(), small_plan())
    background = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) < 64 < 192 < light


@in_browser
def test_an_empty_plan_for_an_empty_cluster_says_why(show):
    page = show(cluster_from_objects([]), Plan(waves=[], empty_reason="No pod is Pending."))
    assert "Nothing to change\n\nNo pod is Pending." in page.inner_text("header")
    assert not page.is_visible("#moves")


@in_browser
def test_a_thousand_nodes_get_a_bar_each_and_their_moves_come_in_pages(show):
    cluster = cluster_from_objects(generate(1_000, pods=6_000))
    steps = [{"pod": pod.key, "from": pod.spec.node_name, "to": "node-0000"} for pod in cluster.pods[-3_000:]]
    page = show(cluster, Plan.model_validate({"waves": [steps[start::10] for start in range(10)]}))
    assert page.locator(".after .bar").count() == 1_000
    page.click("#next-page")
    assert (page.inner_text("#move-count"), len(listed_pods(page))) == ("16\u201330 of 3,000 steps", 15)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
