"""The array types that the problem is made of, and grouping by key."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

Pods: TypeAlias = Integers
"""Pod indices, sorted. In a rule they always make up whole classes."""

Placement: TypeAlias = NDArray[np.int32]
"""The node of each pod, or -1."""

NO_PODS: Pods = np.zeros(0, np.int64)


def number(keys: Iterable[Hashable]) -> Integers:
    """Gives equal keys equal numbers, counting up in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def group(keys: Integers, count: int) -> list[Integers]:
    """For each key below `count`, the positions that hold it. Negative keys belong to no group."""
    order = np.argsort(keys, kind="stable")
    edges = np.searchsorted(keys[order], np.arange(count + 1)).tolist()
    return [order[edges[key] : edges[key + 1]] for key in range(count)]


def rank_within(keys: Integers) -> Integers:
    """For each position, the number of earlier positions with the same key."""
    order = np.argsort(keys, kind="stable")
    rank = np.empty(len(keys), np.int64)
    rank[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return rank


def among(pods: Pods, others: Pods) -> Mask:
    """Which of `pods` are also in the sorted `others`."""
    if not len(others):
        return np.zeros(len(pods), bool)
    found: Mask = others.take(np.searchsorted(others, pods), mode="clip") == pods
    return found


def sum_rows(keys: Integers, rows: Integers, count: int) -> Integers:
    """Adds up the rows that share a key, exactly."""
    totals = np.zeros((count, rows.shape[1]), np.int64)
    for column in range(rows.shape[1]):
        np.add.at(totals[:, column], keys, rows[:, column])
    return totals
