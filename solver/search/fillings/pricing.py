"""Finds valuable ways to fill a node: a knapsack, searched by taking a few pods out and refilling greedily."""

import numpy as np
from numba import njit

from kubeplace.solver.problem.arrays import Floats, Integers


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def best_fillings(
    need: Floats, value: Floats, room: Floats, residents: Integers, most: Integers, steps: int, seed: int
) -> Integers:
    """For each row of `room`, `residents` and `most`, a count of each item. A resident that stays earns one more."""
    np.random.seed(seed)
    best = residents.copy()
    for job in range(len(room)):
        items = np.flatnonzero((residents[job] > 0) | ((most[job] > 0) & (value > 1e-6)))
        size = need[items] / np.maximum(room[job], 1.0)
        capacity = np.minimum(room[job], 1.0) + 1e-12
        best[job][items] = _search(size, capacity, value[items], residents[job][items], most[job][items], steps)
    return best


@njit(error_model="numpy", fastmath=True)
def _search(size: Floats, capacity: Floats, value: Floats, residents: Integers, most: Integers, steps: int) -> Integers:
    counts, kept, kept_worth = residents.copy(), residents.copy(), -1.0
    left, weight = capacity.copy(), capacity.copy()
    for step in range(steps):
        share = np.random.random() if step else 0.0
        left[:] = capacity
        for item in range(len(value)):
            counts[item] = kept[item]
            if counts[item] and np.random.random() < share:
                counts[item] = np.random.randint(counts[item])
            if counts[item]:
                for resource in range(len(left)):
                    left[resource] -= counts[item] * size[item, resource]
        for resource in range(len(left)):
            weight[resource] = np.random.random() ** 2 + 0.01
        _refill(size, value, residents, most, counts, left, weight)
        worth = 0.0
        for item in range(len(value)):
            worth += counts[item] * value[item] + min(counts[item], residents[item])
        if worth >= kept_worth:
            kept[:], kept_worth = counts, worth
    return kept


@njit(error_model="numpy", fastmath=True)
def _refill(
    size: Floats, value: Floats, residents: Integers, most: Integers, counts: Integers, left: Floats, weight: Floats
) -> None:
    """Adds the item of most value for its share of the room left, blurred by chance, until none fits."""
    noise, patience = 0.3 * np.random.random(), np.random.random()
    while True:
        chosen, highest = -1, 0.0
        for item in range(len(value)):
            if counts[item] >= max(most[item], residents[item]):
                continue
            bulk, fits = 1e-9, True
            for resource in range(len(left)):
                fits &= size[item, resource] <= left[resource]
                bulk += weight[resource] * size[item, resource] / (left[resource] + 1e-9)
            if fits:
                # A constant in the divisor favours large items, which a pure ratio would leave no room for.
                merit = (value[item] + (counts[item] < residents[item])) / (bulk + patience**4)
                if merit * (1 + noise) > highest and (merit := merit * (1 + noise * np.random.random())) > highest:
                    chosen, highest = item, merit
        if chosen < 0:
            return
        counts[chosen] += 1
        for resource in range(len(left)):
            left[resource] -= size[chosen, resource]
