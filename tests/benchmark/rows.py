"""A benchmark row: a snapshot, a goal and a time limit."""

import csv
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

GOALS = ("solve", "fit", "repair", "consolidate")
GOAL_OF_STORY = {"slack": "consolidate", "jammed": "fit", "skewed": "repair", "batch": "solve"}
SUFFIXES = (".json", ".yaml", ".json.gz", ".yaml.gz")
DEFAULT_SECONDS = 10.0


@dataclass(frozen=True)
class Row:
    name: str
    snapshot: str
    goal: str
    seconds: float
    move_cost: float | None = None
    prices: str | None = None


def read_rows(path, folder):
    """A CSV with a column for each field of `Row`. Its paths are relative to `folder`."""
    with open(path, newline="") as lines:
        rows = [
            Row(
                name=line["name"],
                snapshot=str(folder / line["snapshot"]),
                goal=line["goal"],
                seconds=float(line["seconds"]),
                move_cost=float(line["move_cost"]) if line.get("move_cost") else None,
                prices=str(folder / line["prices"]) if line.get("prices") else None,
            )
            for line in csv.DictReader(lines)
        ]
    for row in rows:
        if row.goal not in GOALS:
            sys.exit(f"{path}: {row.name}: the goal must be one of {', '.join(GOALS)}")
    return rows


def rows_of_folder(folder):
    """One row for each snapshot. A story in its name picks the goal, else it is `fit`; prices.csv prices it."""
    prices = folder / "prices.csv"
    rows = []
    for path in sorted(folder.iterdir()):
        if path.name.endswith(SUFFIXES):
            goal = next((goal for story, goal in GOAL_OF_STORY.items() if story in path.name), "fit")
            priced = str(prices) if goal == "consolidate" and prices.exists() else None
            rows.append(Row(Path(path.name.removesuffix(".gz")).stem, str(path), goal, DEFAULT_SECONDS, prices=priced))
    return rows


def generate_snapshots(folder, sizes):
    """Every story at every size. It runs apart, since a child's peak memory starts from its parent's."""
    for nodes in sizes:
        for story in GOAL_OF_STORY:
            files = ["-o", folder / f"{story}-{nodes}.json", "--prices", folder / "prices.csv"]
            command = [sys.executable, "-m", "kubeplace.model.generator", str(nodes), "--story", story, *files]
            subprocess.run(command, check=True)
