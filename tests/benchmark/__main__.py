"""Runs kubeplace beside its peers, prints a markdown table, and draws quality against time.

kubeplace's time is the whole command's, and each of its plans is verified. A peer's time leaves out reading, and it
owes only an end state. Memory is the peak of the largest process. Each line is the median over the seeds.
"""

import argparse
import importlib.util
import sys
import tempfile
from pathlib import Path

from tests.benchmark import presenting
from tests.benchmark.rows import generate_snapshots, read_rows, rows_of_folder
from tests.benchmark.runs import median, run_kubeplace, run_worker

METHODS = tuple(presenting.MARKERS)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark", description=__doc__)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, help="a folder of snapshots (default: generate some)")
    add("--rows", type=Path, metavar="CSV", help="name,snapshot,goal,seconds,move_cost,prices (default: by file name)")
    add("--nodes", type=int, nargs="+", default=[30, 200], help="the sizes to generate (default: 30 200)")
    add("--only", nargs="+", metavar="NAME", help="run these rows only")
    add("--methods", nargs="+", choices=METHODS, help="default: all that are installed")
    add("--seeds", type=int, default=3, help="runs of kubeplace for each line (default: 3)")
    add("--peer-seeds", type=int, help="runs of each peer for each line (default: as --seeds)")
    add("--time-factors", type=float, nargs="+", default=[1.0], metavar="X", help="run at these multiples of the limit")
    add("--peer-seconds", type=float, metavar="SECONDS", help="the peers' limit (default: the row's)")
    add("--rebalancer-python", metavar="PYTHON", help="an interpreter with `rebalancer` 1.0.4, which needs Python 3.12")
    add("--chart", type=Path, default=Path("benchmark.png"), metavar="FILE", help="default: benchmark.png")
    arguments = parser.parse_args()
    if not arguments.rebalancer_python and importlib.util.find_spec("rebalancer"):
        arguments.rebalancer_python = sys.executable
    if not arguments.methods:
        arguments.methods = [method for method in METHODS if method != "rebalancer" or arguments.rebalancer_python]
    if "rebalancer" in arguments.methods and not arguments.rebalancer_python:
        parser.error("rebalancer is not installed here: give --rebalancer-python")
    return arguments


def run_row(row, arguments):
    yield run_worker(row, "before")
    for method in arguments.methods:
        for factor in arguments.time_factors:
            if method == "kubeplace":
                runs = [run_kubeplace(row, row.seconds * factor, seed) for seed in range(arguments.seeds)]
            else:
                limit = (arguments.peer_seconds or row.seconds) * factor
                runs = [
                    run_worker(row, method, limit, seed, rebalancer_python=arguments.rebalancer_python)
                    for seed in range(arguments.peer_seeds or arguments.seeds)
                ]
            yield median(row, runs)


def benchmark(folder, arguments):
    rows = read_rows(arguments.rows, folder) if arguments.rows else rows_of_folder(folder)
    if not rows or set(arguments.only or ()) - {row.name for row in rows}:
        sys.exit(f"no such row; there are: {', '.join(row.name for row in rows) or 'none'}")
    results = {row: [] for row in rows if not arguments.only or row.name in arguments.only}
    if "kubeplace" in arguments.methods:
        # Unmeasured, to fill the compile caches.
        first = next(iter(results))
        run_kubeplace(first, first.seconds * max(arguments.time_factors), 0)
    print(presenting.table_head())
    for row, outcomes in results.items():
        for result in run_row(row, arguments):
            outcomes.append(result)
            print(presenting.table_line(row, result), flush=True)
    presenting.draw(results, arguments.chart)
    return any(result.failed for outcomes in results.values() for result in outcomes)


def main():
    arguments = parse_arguments()
    if arguments.folder:
        return benchmark(arguments.folder, arguments)
    with tempfile.TemporaryDirectory() as folder:
        generate_snapshots(Path(folder), arguments.nodes)
        return benchmark(Path(folder), arguments)


if __name__ == "__main__":
    sys.exit(int(main()))
