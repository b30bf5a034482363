"""kubeplace installs from a wheel and from a git URL, and then works outside the checkout."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OLDEST_PYTHON, NEWEST_PYTHON = "3.11", os.environ.get("KUBEPLACE_TEST_NEWEST_PYTHON")

pytestmark = pytest.mark.skipif(
    not NEWEST_PYTHON, reason="it downloads packages: set KUBEPLACE_TEST_NEWEST_PYTHON to a Python 3.13 to run it"
)


def run(*command, cwd, **options):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree's sources."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("model", "solver", "instances"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (("init",), ("add", "."), (*identity, "commit", "--message=Sources")):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository):
    run("uv", "build", "--wheel", cwd=repository)
    return next((repository / "dist").glob("*.whl"))


def test_the_wheel_holds_every_source_file_under_one_top_level_name(repository, wheel):
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = run("git", "ls-files", "model", "solver", "instances", cwd=repository).split()
    assert names == {f"kubeplace/{name}" for name in sources}


@pytest.mark.parametrize(
    ("installer", "source", "python"),
    [
        ("pip", "wheel", OLDEST_PYTHON),
        ("uv", "wheel", NEWEST_PYTHON),
        ("pip", "git", NEWEST_PYTHON),
        ("uv", "git", OLDEST_PYTHON),
    ],
    ids=["pip-wheel-oldest", "uv-wheel-newest", "pip-git-newest", "uv-git-oldest"],
)
def test_an_installation_solves_a_bundled_instance(installer, source, python, repository, wheel, tmp_path):
    scripts, package = tmp_path / "venv" / "bin", wheel if source == "wheel" else f"git+file://{repository}"
    run("uv", "venv", "--python", python, *(["--seed"] if installer == "pip" else []), "venv", cwd=tmp_path)
    if installer == "pip":
        run(scripts / "pip", "install", "--no-compile", package, cwd=tmp_path)
    else:
        run("uv", "pip", "install", "--python", scripts / "python", package, cwd=tmp_path)

    instance = run(scripts / "kubeplace", "example", "packing", cwd=tmp_path)
    plan = json.loads(run(scripts / "kubeplace", "solve", "-", "--format", "json", cwd=tmp_path, input=instance))
    assert (plan["status"], plan["pending"]) == ("optimal", [])
    assert run(scripts / "kubectl-place", "--version", cwd=tmp_path).startswith("kubeplace ")
