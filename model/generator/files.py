"""A generated cluster and its price list as files."""

import json
from pathlib import Path

from kubeplace.model.generator.machines import PRICES
from kubeplace.model.generator.metadata import Object
from kubeplace.model.output import write_atomically


def write_snapshot(path: Path, objects: list[Object]) -> None:
    write_atomically(path, json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}) + "\n")


def write_prices(path: Path) -> None:
    write_atomically(path, "instance_type,price\n" + "".join(f"{name},{price}\n" for name, price in PRICES.items()))
