"""The manual's commands run, and print what it shows."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.builders import manifest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INSTANCES = sorted((ROOT / "instances").glob("*.yaml"))
COMMAND = re.compile(r"(?:uv run )?kubeplace ")
NEEDS_A_CLUSTER = re.compile(r"kubeplace (snapshot|apply)|kubectl |--install-completion")


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, body) for language, body in found if language in languages]


def commands(page):
    """Each command line with the lines of output shown below it."""
    for language, body in blocks(page, "sh", "bash", "console"):
        body = body.replace("\\\n", " ")
        parts = re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if language == "console" else body.splitlines()
        for line, *shown in filter(None, map(str.splitlines, parts)):
            if COMMAND.match(line) and not NEEDS_A_CLUSTER.search(line):
                yield line, [each for each in shown if each.strip() not in ("", "...")]


def run_pipeline(kubeplace, line):
    pipeline, _, remark = line.partition(" # ")
    pipeline, _, target = pipeline.partition(" > ")
    output = ""
    for stage in pipeline.split(" | "):
        status = 1 if "exits with 1" in remark else 0
        output = kubeplace(COMMAND.sub("", stage, count=1), stdin=output, status=status).out
    if target:
        Path(target.strip()).write_text(output)
    return output


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda path: path.name)
def test_the_commands_of_a_page_run_and_print_what_it_shows(kubeplace, page):
    # These stand in for the reader's own files.
    shutil.copy("instances/restarts.yaml", "cluster.json")
    shutil.copy("instances/prices.csv", "prices.csv")
    Path("new-release.yaml").write_text(json.dumps(manifest("Deployment", "shop", 2)))

    for line, shown in commands(page):
        printed = [each.split() for each in run_pipeline(kubeplace, line).splitlines()]
        assert [each for each in shown if each.split() not in printed] == [], line


@pytest.mark.usefixtures("kubeplace")
def test_the_python_example_runs(capsys):
    ((_, code),) = blocks(ROOT / "docs" / "api.md", "python")
    exec(code, {})
    assert "frees a-1" in capsys.readouterr().out


@pytest.mark.parametrize("instance", INSTANCES, ids=lambda path: path.stem)
def test_an_instance_runs_without_a_warning_by_the_command_at_its_top(kubeplace, instance):
    (line,) = re.findall(r"^#   kubeplace (.*)", instance.read_text(), re.MULTILINE)
    assert instance.name in line
    assert "warning" not in kubeplace(line).err


def test_usage_lists_every_instance():
    usage = (ROOT / "docs" / "usage.md").read_text()
    assert [path.stem for path in INSTANCES if f"`{path.stem}`" not in usage] == []
