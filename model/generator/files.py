"""A generated cluster and its price list as files."""

import json
from pathlib import Path

from kubeplace.model.generator.machines import PRICES
from kubeplace.model.generator.metadata import Object


def write_snapshot(path: Path, objects: list[Object]) -> None:
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}) + "\n")


def write_prices(path: Path) -> None:
    path.write_text("instance_type,price\n" + "".join(f"{name},{price}\n" for name, price in PRICES.items()))
