import subprocess
import sys
from pathlib import Path

from kubeplace.model.generator import generate, write_prices, write_snapshot
from tests.benchmark.rows import Row, rows_of_folder
from tests.benchmark.runs import Result, median

FIT = Row("jammed", "jammed.json", "fit", 10)


def result(pending, moves, seconds):
    return Result("kubeplace", "plan verified", seconds=seconds, mebibytes=1, pending=pending, moves=moves)


def test_a_file_name_picks_the_goal(tmp_path):
    for name in ("slack-30.json.gz", "mine.yaml", "prices.csv", "README.md"):
        (tmp_path / name).touch()
    rows = [(row.name, row.goal, bool(row.prices)) for row in rows_of_folder(tmp_path)]
    assert rows == [("mine", "fit", False), ("slack-30", "consolidate", True)]


def test_the_median_is_one_real_run_ranked_by_the_tiers():
    middle = median(FIT, [result(1, 2, 9), result(0, 90, 3), result(0, 50, 5)])
    assert (middle.pending, middle.moves, middle.seconds) == (0, 90, 5)


def test_one_invalid_plan_fails_the_line():
    invalid = Result("kubeplace", "INVALID PLAN", failed=True)
    assert median(FIT, [result(0, 1, 1), invalid, result(0, 1, 1)]) == invalid


def test_the_command_prints_a_line_for_each_method_and_draws_the_chart(tmp_path):
    write_snapshot(tmp_path / "small.json", generate(4, pods=24))
    write_prices(tmp_path / "prices.csv")
    (tmp_path / "rows.csv").write_text("name,snapshot,goal,seconds,prices\nsmall,small.json,consolidate,3,prices.csv\n")
    command = [sys.executable, "-m", "tests.benchmark", tmp_path, "--rows", tmp_path / "rows.csv", "--seeds", "1"]
    command += ["--methods", "kubeplace", "greedy", "textbook", "--chart", tmp_path / "chart.png"]
    output = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2])
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()[2:]]
    assert [line[1] for line in lines] == ["before", "kubeplace, 3 s", "greedy, 3 s", "textbook, 3 s"]
    assert lines[1][-1] == "plan verified"
    assert all(float(line[4]) <= float(lines[0][4]) for line in lines if line[4])
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
