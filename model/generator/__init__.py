"""Seeded, made-up clusters of any size, as `kubectl get -o json` prints them."""

from kubeplace.model.generator.files import write_prices, write_snapshot
from kubeplace.model.generator.machines import PRICES
from kubeplace.model.generator.stories import STORIES, generate

__all__ = ["PRICES", "STORIES", "generate", "write_prices", "write_snapshot"]
