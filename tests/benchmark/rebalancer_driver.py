"""Drives Meta's Rebalancer, whose local search makes every move but stops at its first local optimum.

It packs; then it is told to close more nodes or admit more pods, and to work off the overflow; last it undoes needless
moves. Choosing those nodes and pods is our part, so its results are partly this driver's.
"""

import json
import subprocess
import time
from pathlib import Path

import numpy as np

from kubeplace.solver.problem.tiers import standing
from tests.benchmark.rebalancer_model import SINGLE, SWAP, Request, bands

SHARE_FOR_TIDYING = 0.12


def solve_rebalancer(relaxed, seconds, seed, python):
    command = [python, "-I", Path(__file__).with_name("rebalancer_bridge.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bridge:
        return _Driver(relaxed, bridge, seconds, seed).run()


def _rates(relaxed):
    """What a unit of each resource adds to a size: its price, if node prices tell, else its scarcity."""
    problem, supply = relaxed.problem, relaxed.room.sum(axis=0).clip(1).astype(float)
    varying = problem.capacity * (np.ptp(problem.capacity, axis=0) > 0) / supply
    weights = np.linalg.lstsq(varying, problem.price.astype(float))[0].clip(0)
    if not relaxed.consolidates or not (relaxed.need @ weights).any():
        weights = (relaxed.need.sum(axis=0) / supply) ** 2
    return weights / weights.sum() / supply * problem.node_count


class _Driver:
    def __init__(self, relaxed, bridge, seconds, seed):
        self.relaxed, self.problem, self.bridge, self.seconds = relaxed, relaxed.problem, bridge, seconds
        self.deadline = time.monotonic() + seconds
        self.rng = np.random.default_rng(seed)
        self.bands = [bands(relaxed, group) for group in relaxed.groups]
        self.everywhere = np.ones(self.problem.node_count, bool)
        rate = _rates(relaxed)
        self.pod_size, self.node_size = relaxed.need @ rate, relaxed.room @ rate
        self.reach = self.problem.masks[np.unique(relaxed.mask_of)]
        self.kind = np.unique(relaxed.mask_of, return_inverse=True)[1]
        self.confined_to = np.array([~(self.reach & ~mask).any(axis=1) for mask in self.reach])
        """For two kinds of pod, whether the first's nodes include all of the second's."""

    def run(self):
        relaxed = self.relaxed
        nodes = relaxed.home
        if relaxed.consolidates or (nodes < 0).any():
            nodes = self._pack(nodes)
            nodes = self._tighten(nodes)
        return self._tidy(nodes) if self.problem.movable.any() else nodes

    def _left(self):
        return self.deadline - max(1.0, SHARE_FOR_TIDYING * self.seconds) - time.monotonic()

    def _turn(self):
        return min(self._left(), max(2.5, self.seconds / 10))

    def _tighten(self, nodes):
        """Asks for more after a success, and for less after a failure, trying other candidates first."""
        closing = self.relaxed.consolidates
        setbacks = np.zeros(self.problem.node_count if closing else len(nodes))
        best, batch = nodes, 1 + (self.problem.node_count // 128 if closing else len(nodes))
        while self._left() > 1:
            open_nodes, pods = self._open(nodes), np.flatnonzero(nodes >= 0)
            if closing:
                picked = self._nodes_to_close(nodes, open_nodes, setbacks, batch)
                open_nodes[picked] = False
                if not len(picked):
                    batch = 1
                    continue
            else:
                picked = self._pods_to_admit(nodes, setbacks, batch)
                pods = np.union1d(pods, picked)
                if not len(picked):
                    break
            trial = self._squeeze(nodes, pods, open_nodes)
            if self._fits(trial) and self._gain(trial) < self._gain(nodes):
                nodes, batch = trial, batch + batch // 2 + 1
            else:
                batch = max(1, len(picked) // (2 if closing else 4))
                if closing or len(picked) == 1:
                    setbacks[picked] += self.rng.uniform(0, 0.2, len(picked))
                    if self._left() > 1:
                        nodes = self._repack(nodes)
            best = min(best, nodes, key=self._gain)
        return best

    def _nodes_to_close(self, nodes, open_nodes, setbacks, batch):
        """The least used for their price. For a single one it may open a cheaper node, in `open_nodes`."""
        price = self.problem.price.clip(1)
        use = np.bincount(nodes[nodes >= 0], self.pod_size[nodes >= 0], len(price)) / price
        candidates = np.flatnonzero(open_nodes & ~self.problem.occupied(self.problem.fixed_placement))
        candidates = candidates[np.argsort((use / (use.max() or 1) + setbacks)[candidates])]
        if batch == 1 and not open_nodes.all() and self.rng.random() < 0.5:
            substitute = self.rng.choice(np.flatnonzero(~open_nodes))
            open_nodes[substitute] = True
            candidates = candidates[price[candidates] > price[substitute]]
        return self._affordable(
            candidates, batch, nodes, open_nodes, lambda node: np.outer(self.reach[:, node], self.relaxed.room[node])
        )

    def _pods_to_admit(self, nodes, setbacks, batch):
        waiting = np.flatnonzero(nodes < 0)
        waiting = waiting[np.argsort((self.pod_size / self.pod_size.max() + setbacks)[waiting])]
        return self._affordable(
            waiting,
            batch,
            nodes,
            self.everywhere,
            lambda pod: np.outer(self.confined_to[:, self.kind[pod]], self.relaxed.need[pod]),
        )

    def _affordable(self, candidates, batch, nodes, open_nodes, takes):
        """The first candidates that leave each kind of pod enough room in sum."""
        demand = np.zeros((len(self.reach), self.relaxed.need.shape[1]), np.int64)
        np.add.at(demand, self.kind[nodes >= 0], self.relaxed.need[nodes >= 0])
        spare = ((self.reach & open_nodes) @ self.relaxed.room - self.confined_to @ demand).clip(0)
        picked = []
        for candidate in candidates:
            if len(picked) < batch and (spare >= (taken := takes(candidate))).all():
                spare = spare - taken
                picked.append(candidate)
        return np.array(picked, int)

    def _open(self, nodes):
        return self.problem.occupied(self.relaxed.placement(nodes)) if self.relaxed.consolidates else self.everywhere

    def _gain(self, nodes):
        """Pending pods, then price. Moves are left to the tidying."""
        return int((nodes < 0).sum()), int(self.problem.price[self._open(nodes)].sum())

    def _fits(self, nodes):
        relaxed = self.relaxed
        return (relaxed.load(nodes) <= relaxed.room).all() and all(
            group.measure(nodes) <= max(group.limit, group.measure(relaxed.home)) for group in relaxed.groups
        )

    def _request(self, nodes, pods, open_nodes, *, may_overflow=False, order=None):
        request = Request(self.relaxed, nodes, pods, open_nodes, self.pod_size)
        request.add_capacities(may_overflow=may_overflow)
        request.add_bands(self.bands)
        request.order_by(self.pod_size if order is None else order)
        return request

    def _pack(self, nodes):
        pods = np.arange(len(nodes))
        if self.relaxed.consolidates:
            request = self._request(nodes, pods, self.everywhere)
            request.pack_tightly(self.node_size)
            return self._solve(request.finish([request.sampled], min(8, self.seconds / 2)))
        # The pods with the fewest nodes go first, and among those the smallest.
        choice = self.reach.sum(axis=1)[self.kind]
        order = choice.max() + 1 - choice - self.pod_size / self.pod_size.max()
        request = self._request(nodes, pods, self.everywhere, order=order)
        request.pack_tightly(self.node_size)
        request.hold_still(pods[nodes >= 0])
        return self._solve(request.finish([request.sampled, SINGLE], 0.8 * self.seconds))

    def _squeeze(self, nodes, pods, open_nodes):
        request = self._request(nodes, pods, open_nodes, may_overflow=True)
        return self._solve(request.finish([request.sampled, SINGLE, SWAP], self._turn(), reorder=True))

    def _repack(self, nodes):
        request = self._request(nodes, np.flatnonzero(nodes >= 0), self._open(nodes))
        request.pack_tightly(self.node_size)
        return self._solve(request.finish([request.sampled, SWAP], self._turn()))

    def _tidy(self, nodes):
        request = self._request(nodes, np.flatnonzero(nodes >= 0), self._open(nodes))
        request.minimise_moves()
        tidied = self._solve(request.finish([SINGLE, SWAP], self.deadline - time.monotonic()))
        return min(tidied, nodes, key=lambda each: standing(self.problem, self.relaxed.placement(each)))

    def _solve(self, calls):
        print(json.dumps(calls), file=self.bridge.stdin, flush=True)
        assignment = json.loads(self.bridge.stdout.readline())
        return np.array([int(assignment.get(str(pod), -1)) for pod in range(len(self.relaxed.home))])
