"""The long run against a real kube-scheduler: python -m tests.fidelity.differential --help"""

import argparse
import json
import lzma
import os
import sys
from collections import Counter
from pathlib import Path

from tests.fidelity import oracle
from tests.fidelity.comparison import differences
from tests.fidelity.configurations import CONFIGURATIONS
from tests.fidelity.scenario import THEMES, Scenario

CORPUS = Path(__file__).with_name("corpus")


def scenarios(count, first_seed=0, version=(1, 34, 3), probes=60):
    """The numbers of configurations and themes share no factor, so that all pairs come up."""
    themes, names = list(THEMES), list(CONFIGURATIONS)
    for seed in range(first_seed, first_seed + count):
        name = names[seed % len(names)]
        name = "default" if name == "storage-scoring" and version < (1, 33) else name
        yield Scenario(seed, name, themes[seed % len(themes)], version, probes)


def read_records(path):
    with lzma.open(path, "rt") as file:
        return [json.loads(line) for line in file]


def counts(records):
    answers = [answer for record in records for answer in record["answers"]]
    return Counter(
        decisions=len(answers),
        scores=sum(len(scores) for answer in answers for scores in answer.get("scores", {}).values()),
        messages=sum("message" in answer for answer in answers),
        preemptions=sum("victims" in answer for answer in answers),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=126, help="each has 60 decisions")
    parser.add_argument("--seed", type=int, default=0, help="of the first scenario")
    parser.add_argument("--record", type=Path, metavar="FILE", help="keep the answers, as the files in corpus/ do")
    arguments = parser.parse_args()
    version, records, found = oracle.scheduler_version(), [], 0
    with oracle.control_plane() as plane, lzma.open(arguments.record or os.devnull, "wt") as file:
        for scenario in scenarios(arguments.scenarios, arguments.seed, version):
            records.append(oracle.record(plane, scenario, version))
            print(json.dumps(records[-1], separators=(",", ":")), file=file)
            lines = list(differences(records[-1]))
            found += len(lines)
            print(f"{scenario.name}: {len(lines)} differences", *lines, sep="\n", flush=True)
    print(f"kube-scheduler {'.'.join(map(str, version))}: {dict(counts(records))}, {found} differences")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
