"""Plans for snapshots or generated clusters, and has a real control plane judge every step.

python -m tests.judge --generated 200
python -m tests.judge --goal consolidate --prices prices.csv snapshot.json.gz
"""

import argparse
import gzip
import json
import sys
import traceback
from collections import Counter
from pathlib import Path

from kubeplace.model.generator import write_snapshot
from kubeplace.model.plan import Goal
from kubeplace.model.prices import read_prices
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.options import Options
from kubeplace.solver.plans.planner import make_plan
from tests.judge.cases import generated_case
from tests.judge.judge import Refusal, carry_out
from tests.support.control_plane import ControlPlane


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.judge", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("snapshots", nargs="*", type=Path, help="what `kubectl get -o json` printed, plain or .gz")
    add("--goal", type=Goal, choices=list(Goal), default=Goal.BALANCE, help="for the snapshots")
    add("--prices", type=Path, metavar="CSV", help="for the snapshots")
    add("--generated", type=int, default=0, metavar="N", help="also this many generated clusters, of all goals")
    add("--first", type=int, default=0, metavar="SEED", help="the first generated cluster's seed")
    add("--time-limit", type=float, metavar="SECONDS", help="for each plan (default: 2 for a generated cluster)")
    add("--keep", type=Path, metavar="FOLDER", help="write the snapshot and the plan of each refusal here")
    arguments = parser.parse_args()
    if not arguments.snapshots and not arguments.generated:
        parser.error("give snapshots or --generated N")
    return arguments


def cases(arguments):
    prices = read_prices(arguments.prices) if arguments.prices else None
    for path in arguments.snapshots:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            objects = json.load(file)["items"]
        yield path.name, objects, Options(goal=arguments.goal, prices=prices, time_limit=arguments.time_limit)
    for seed in range(arguments.first, arguments.first + arguments.generated):
        yield f"generated-{seed}", *generated_case(seed, arguments.time_limit or 2)


def main():
    arguments, totals = parse_arguments(), Counter(refused=0, crashed=0)
    with ControlPlane() as plane:
        for name, objects, options in cases(arguments):
            try:
                plan = make_plan(cluster_from_objects(objects), options)
                carry_out(plane, objects, plan)
            except Refusal as refusal:
                totals["refused"] += 1
                print(f"{name} ({options.goal}): REFUSED in {refusal}", flush=True)
                if arguments.keep:
                    arguments.keep.mkdir(parents=True, exist_ok=True)
                    write_snapshot(arguments.keep / f"{name}.snapshot.json", objects)
                    (arguments.keep / f"{name}.plan.json").write_text(plan.to_json())
            except Exception:
                # One crash should not end a long run.
                totals["crashed"] += 1
                print(f"{name} ({options.goal}): CRASHED\n{traceback.format_exc()}", flush=True)
            else:
                work = {"waves": len(plan.waves), "evictions": plan.moves, "placements": len(plan.steps)}
                totals.update(accepted=1, **work)
                print(f"{name} ({options.goal}): accepted, {_listed(work)}", flush=True)
    print(_listed(totals))
    return 1 if totals["refused"] or totals["crashed"] else 0


def _listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


if __name__ == "__main__":
    sys.exit(main())
