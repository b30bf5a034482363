"""`python -m kubeplace.model.generator NODES -o FILE` writes a made-up snapshot."""

import argparse
from pathlib import Path

from kubeplace.model.errors import InputError
from kubeplace.model.generator import STORIES, generate, write_prices, write_snapshot


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kubeplace.model.generator", description="Make up a snapshot.")
    parser.add_argument("nodes", type=int)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="where to write the JSON")
    parser.add_argument("--prices", type=Path, metavar="FILE", help="where to write the price list")
    parser.add_argument("--story", choices=STORIES, default="slack")
    parser.add_argument("--pods", type=int, help="how many pods (default: 15 a node)")
    parser.add_argument("--distinct", action="store_true", help="give each pod requests of its own")
    parser.add_argument("--density", type=float, default=0.0, help="from 0 (ordinary) to 1 (rules everywhere)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = vars(parser.parse_args())
    output, prices = arguments.pop("output"), arguments.pop("prices")
    try:
        write_snapshot(output, generate(**arguments))
        if prices:
            write_prices(prices)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
