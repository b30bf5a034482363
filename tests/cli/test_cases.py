"""Each file in tests/cases gives a command and its expected result in its first lines."""

import json
import shutil
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.yaml"))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_a_case_gives_its_expected_plan_and_the_plan_verifies(kubeplace, case):
    _, command, expectation = (line.partition(": ")[2] for line in case.read_text().splitlines()[:3])
    shutil.copy(case, "case.yaml")

    plan = kubeplace(f"{command} case.yaml --format json -o plan.json").json

    found = {
        "pending": len(plan["pending"]),
        "moves": sum(step["from"] is not None for wave in plan["waves"] for step in wave),
        "waves": len(plan["waves"]),
        "freed": len(plan["freedNodes"]),
        "freedNodes": plan["freedNodes"],
    }
    assert found | json.loads(expectation) == found
    assert json.loads(Path("plan.json").read_text()) == plan
    assert kubeplace("verify case.yaml --plan plan.json").err == ""
