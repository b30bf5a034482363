import io
import json
import shlex
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from kubeplace.solver.cli.invocation import Invocation
from kubeplace.solver.cli.main import run
from tests.support.builders import flatten

ROOT = Path(__file__).parents[2]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """Standard output without its line breaks and alignment."""
        return " ".join(self.out.split())


@pytest.fixture
def kubeplace(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder that has `instances`.

    Objects given after the line are written to cluster.json first.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    Path("instances").symlink_to(ROOT / "instances")

    def command(line, *objects, stdin="", status=0):
        if objects:
            Path("cluster.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": flatten(objects)}))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        result = Result(run(shlex.split(line), Invocation(time.monotonic())), *capsys.readouterr())
        assert result.status == status, f"kubeplace {line}\n{result.out}\n{result.err}"
        return result

    return command
