"""Runs one method on one row in a child process, and takes the median over seeds."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

KUBEPLACE = Path(sys.executable).with_name("kubeplace")
RANKED_BY = {
    "solve": ("pending",),
    "fit": ("pending", "moves"),
    "repair": ("pending", "broken", "moves"),
    "consolidate": ("pending", "charged", "moves"),
}


@dataclass(frozen=True)
class Result:
    """The figures are None where a method gave no answer. `check` says how far the answer was checked."""

    method: str
    check: str
    limit: float | None = None
    seconds: float | None = None
    mebibytes: float | None = None
    pending: int | None = None
    broken: int | None = None
    cost: float | None = None
    charged: float | None = None
    moves: int | None = None
    bound: str | None = None
    faults: int = 0
    """The rules and capacities that the end state newly breaks."""
    failed: bool = False


def measured(command):
    """The standard output (None on failure), the wall time, and the peak memory of the command's largest process."""
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    per_mebibyte = 2**20 if sys.platform == "darwin" else 2**10
    return None if process.returncode else output, time.monotonic() - started, usage.ru_maxrss / per_mebibyte


def run_worker(row, method, limit=None, seed=0, **paths):
    """A peer's time leaves out reading the snapshot."""
    job = {"row": asdict(row), "method": method, "seconds": limit, "seed": seed, **paths}
    output, _, mebibytes = measured([sys.executable, "-m", "tests.benchmark.worker", json.dumps(job)])
    if output is None:
        return Result(method, "FAILED", limit, failed=True)
    return Result(method, limit=limit, mebibytes=mebibytes, **json.loads(output))


def run_kubeplace(row, limit, seed):
    """Its time and memory are those of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        plan = str(Path(folder) / "plan.json")
        command = [KUBEPLACE, *(["solve"] if row.goal == "solve" else ["rebalance", "--goal", row.goal]), row.snapshot]
        given = {
            "--time-limit": limit,
            "--seed": seed,
            "--move-cost": row.move_cost,
            "--prices": row.prices,
            "-o": plan,
        }
        command += [word for flag, value in given.items() if value is not None for word in (flag, str(value))]
        output, seconds, mebibytes = measured([*command, "--quiet"])
        if output is None:
            return Result("kubeplace", "FAILED", limit, failed=True)
        if measured([KUBEPLACE, "verify", row.snapshot, "--plan", plan])[0] is None:
            return Result("kubeplace", "INVALID PLAN", limit, failed=True)
        result = run_worker(row, "kubeplace", limit, plan_path=plan)
    return result if result.failed else replace(result, check="plan verified", seconds=seconds, mebibytes=mebibytes)


def median(row, results):
    """The middle run by the goal's tiers, or the worse of two, with the median time and memory; or any failure."""
    if failures := [result for result in results if result.failed]:
        return failures[0]

    def rank(result):
        return (1,) if result.pending is None else (0, *(getattr(result, tier) for tier in RANKED_BY[row.goal]))

    return replace(
        sorted(results, key=rank)[len(results) // 2],
        seconds=statistics.median(result.seconds for result in results),
        mebibytes=statistics.median(result.mebibytes for result in results),
    )
