"""The reference scheduler: kube-scheduler's filters and scores over a placement that can be changed."""

from __future__ import annotations

import random
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Indices, Mask
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.greedy.creation_order import predecessors, waiting_message
from kubeplace.solver.greedy.evaluation import Evaluation
from kubeplace.solver.greedy.framework import ALL_NODES, FixedPlugin, Integers, PerNode, Rejection
from kubeplace.solver.greedy.pipeline import PRE_ENQUEUE, Pipeline, Prepared
from kubeplace.solver.greedy.plugins.volume_binding import VolumeBinding, reservations_for, set_reservation
from kubeplace.solver.greedy.plugins.volume_restrictions import ClaimUsers
from kubeplace.solver.greedy.profile import Profile
from kubeplace.solver.greedy.sampling import Sampler
from kubeplace.solver.greedy.state import ClusterState, Reservation
from kubeplace.solver.greedy.tally import Census

MAX_PREPARED = 40_000
MAX_CENSUS = 20_000_000


class Scheduler:
    """Pods and nodes are indices into the cluster's lists. Questions are about a pod that is off any node."""

    def __init__(
        self, cluster: Cluster, config: SchedulerConfig | None = None, *, seed: int = 0, node_of: Indices | None = None
    ) -> None:
        """Given `node_of`, a running pod on another node than in the snapshot is its replacement."""
        self.cluster = cluster
        self.config = config or SchedulerConfig()
        self.random = random.Random(seed)
        node_of = cluster.node_of if node_of is None else node_of
        start = np.where(node_of == cluster.node_of, cluster.node_of, -1)
        self.state = ClusterState(cluster, self.config.version_for(cluster), start, oversights=self.config.oversights)
        self.node_of = self.state.node_of
        """Read it freely. Change it only through the methods."""
        self.changes = 0
        """Rises whenever an answer may have changed."""
        self.nominated: dict[int, int] = {}
        """The node on which each nominated Pending pod holds room against pods of its priority or lower."""
        self._nominees: dict[int, dict[int, None]] = {}
        self._pipelines = {profile.name: Pipeline(self.state, profile) for profile in self.config.profiles}
        self._has_custom = any(profile.custom for profile in self.config.profiles)
        self.predecessors = dict(predecessors(cluster))
        """The pods that must be up before each is created. Without its entry, a pod may come at any time."""
        self._reserved_by: dict[int, tuple[str, ...]] = {}
        self._journal: list[tuple[Callable[..., None], tuple[Any, ...]]] | None = None

        for pod in np.flatnonzero(cluster.node_of < 0).tolist():
            node = cluster.node_index.get(cluster.pods[pod].status.nominated_node_name)
            if node is not None and self.profile(pod) is not None:
                self.nominate(pod, node)
        for pod in np.flatnonzero(node_of != start).tolist():
            if cluster.node_of[pod] >= 0:
                self.evict(pod)
            self.place(pod, int(node_of[pod]))

    def pod(self, pod: int) -> Pod:
        """The pod as it is now, which after an eviction is its replacement."""
        return self.state.pods[pod]

    def profile(self, pod: int) -> Profile | None:
        return self.config.profile_for(self.state.pods[pod])

    # Changes

    def place(self, pod: int, node: int) -> None:
        """Puts the pod on the node without asking the filters, and reserves volumes for its waiting claims."""
        state, node = self.state, int(node)
        if state.node_of.item(pod) >= 0:
            raise ValueError(f"{state.pods[pod].key} is on a node already")
        if self.nominated:
            self.nominate(pod, None)
        profile = self.profile(pod) if state.pods[pod].spec.volumes else None
        if (
            profile
            and VolumeBinding.name in profile.filters
            and (settled := reservations_for(state, self.pod(pod), node))
        ):
            for key, reservation in settled.items():
                self._reserve(key, reservation)
            self._reserved_by[pod] = tuple(settled)
            self._record(self._reserved_by.__delitem__, pod)
        state.add(pod, node)
        self._record(state.discard, pod)

    def remove(self, pod: int) -> None:
        """Takes back a placement, with the volumes that it reserved and that no other placed pod uses."""
        if self.node_of.item(pod) < 0:
            raise ValueError(f"{self.pod(pod).key} is on no node")
        state = self.state
        for key in self._take_off(pod):
            if not state.tracker(ClaimUsers).holders(key).counts:
                self._reserve(key, None)

    def _reserve(self, key: str, reservation: Reservation | None) -> None:
        self._record(set_reservation, self.state, key, self.state.reservations.get(key))
        set_reservation(self.state, key, reservation)

    def evict(self, pod: int) -> None:
        """Takes the pod off its node, if it is on one. From now on it is its replacement. Volumes stay bound."""
        state = self.state
        self._take_off(pod)
        if state.reservations:
            self._delete_ephemeral_claims(state.pods[pod])
        successor = self.cluster.replacement(pod)
        if successor is not state.pods[pod]:
            self._record(state.become, pod, state.pods[pod], state.shapes[pod])
            state.become(pod, successor, self.cluster.replacement_shape(pod))

    def _delete_ephemeral_claims(self, pod: Pod) -> None:
        """The next pod's claims start afresh, and cannot have the volumes that these took."""
        for key in pod.ephemeral_claim_keys:
            if reservation := self.state.reservations.get(key):
                self._reserve(key, None)
                if reservation.volume:
                    self._reserve(f"released {reservation.volume}", reservation)

    def _take_off(self, pod: int) -> tuple[str, ...]:
        node = self.node_of.item(pod)
        if node >= 0:
            self.state.discard(pod)
            self._record(self.state.add, pod, node)
        reserved = self._reserved_by.pop(pod, ())
        if reserved:
            self._record(self._reserved_by.__setitem__, pod, reserved)
        return reserved

    def nominate(self, pod: int, node: int | None) -> None:
        """Sets a Pending pod's nominated node, or with None clears it."""
        if self.nominated.get(pod) != node:
            self._record(self._set_nomination, pod, self.nominated.get(pod))
            self._set_nomination(pod, node)

    def _set_nomination(self, pod: int, node: int | None) -> None:
        previous = self.nominated.pop(pod, None)
        if previous is not None:
            del self._nominees[previous][pod]
            if not self._nominees[previous]:
                del self._nominees[previous]
        if node is not None:
            self.nominated[pod] = node
            self._nominees.setdefault(node, {})[pod] = None

    def nominees(self, node: int) -> list[int]:
        return list(self._nominees.get(node, ()))

    def _record(self, undo: Callable[..., None], *arguments: Any) -> None:
        self.changes += 1
        if self._journal is not None:
            self._journal.append((undo, arguments))

    def checkpoint(self) -> int:
        """A mark that `rollback` returns to. Marks nest, and one may be returned to many times."""
        if self._journal is None:
            self._journal = []
        return len(self._journal)

    def rollback(self, mark: int) -> None:
        self.changes += 1
        while self._journal and len(self._journal) > mark:
            undo, arguments = self._journal.pop()
            undo(*arguments)

    def copy(self) -> Scheduler:
        """An independent scheduler in the same state. It costs as much as a new one, so prefer `checkpoint`."""
        twin = Scheduler(self.cluster, self.config, node_of=np.full_like(self.node_of, -1))
        twin.random.setstate(self.random.getstate())
        twin._reserved_by = dict(self._reserved_by)
        for key, reservation in self.state.reservations.items():
            set_reservation(twin.state, key, reservation)
        for pod in {*twin.nominated, *self.nominated}:
            twin.nominate(pod, self.nominated.get(pod))
        for pod, node in enumerate(self.node_of.tolist()):
            if self.pod(pod) is not twin.pod(pod):
                twin.state.become(pod, self.pod(pod), self.state.shapes[pod])
            if node >= 0:
                twin.state.add(pod, node)
        return twin

    def reserved(self) -> Hashable:
        """What Reserve has settled so far, as a value to compare or hash."""
        return frozenset((key, item.volume or item.node) for key, item in self.state.reservations.items())

    # Questions

    def likeness(self, pod: int) -> Hashable:
        """Pods for which this is equal get the same answers."""
        return self._distinguished(self.state.shapes[pod], pod)

    def _distinguished(self, number: int, pod: int) -> Hashable:
        """The pod's shape or family, with what else the answers depend on."""
        # A user's plugin may read what shapes leave out, such as annotations.
        key, current = (number, pod) if self._has_custom else number, self.state.pods[pod]
        reservations = self.state.reservations
        if reservations and current.spec.volumes:
            settled = tuple(map(reservations.get, current.claim_keys))
            return (key, settled) if any(settled) else key
        return key

    def prepared(self, pod: int) -> Prepared:
        state, key = self.state, self.likeness(pod)
        found: Prepared | None = state.prepared.get(key)
        if found is None:
            if state.tracker(Census).size > MAX_CENSUS:
                state.forget(Census)
            if len(state.prepared) > MAX_PREPARED:
                state.prepared.clear()
            profile = self.profile(pod)
            if profile is None:
                reason = f'no profile is named "{self.pod(pod).spec.scheduler_name}", so another scheduler places it'
                found = Prepared(rejection=Rejection(PRE_ENQUEUE, (reason,)))
            else:
                family = self._distinguished(self.cluster.family(state.shapes[pod]), pod)
                found = self._pipelines[profile.name].prepare(self.pod(pod), family)
            state.prepared[key] = found
        return found

    def _against_nominees(self, pod: int, node: int, prepared: Prepared) -> Rejection | None:
        priority = self.pod(pod).spec.priority
        ahead = [other for other in self._nominees[node] if other != pod and self.pod(other).spec.priority >= priority]
        if self.nominated.get(pod) == node:
            # A pod's own nominated node is filtered before any narrowing applies.
            prepared = Prepared([pair for pair in prepared.checks if not pair[1].narrows], prepared.rejection)
        elif not ahead or any(check.narrows and not check.passes(node) for _, check in prepared.checks):
            return None
        with self.state.trial_with(ahead, node):
            rejection = prepared.run(node)
        return rejection or prepared.run(node)

    def not_created(self, pod: int) -> str | None:
        """Why its controller has yet to create the pod. A predecessor is taken to come up if given a Ready node."""
        for other in self.predecessors.get(pod, ()):
            node = self.node_of.item(other)
            if node in (-1, self.cluster.node_of.item(other)) or not self.cluster.node_lookup.ready[node]:
                return waiting_message(self.pod(other))
        return None

    def check(self, pod: int, node: int) -> Rejection | None:
        """Why the pod cannot be placed on this node now, or None if it can."""
        if pod in self.predecessors and (reason := self.not_created(pod)):
            return Rejection(PRE_ENQUEUE, (reason,))
        return self.filter(pod, node)

    def filter(self, pod: int, node: int) -> Rejection | None:
        """Why the filters refuse the pod on this node, or None if they pass."""
        prepared, node = self.prepared(pod), int(node)
        if node in self._nominees and (rejection := self._against_nominees(pod, node, prepared)):
            return rejection
        return prepared.run(node)

    def fixed_mask(self, pod: int) -> Mask:
        """The nodes that pass every filter whose verdict does not depend on the other pods."""
        prepared = self.prepared(pod)
        mask = np.full(len(self.cluster.nodes), prepared.rejection is None)
        for _, check in prepared.checks:
            if check.fixed:
                mask &= check.passes(ALL_NODES)
        return mask

    def feasible(self, pod: int) -> Mask:
        prepared = self.prepared(pod)
        mask = np.full(len(self.cluster.nodes), prepared.rejection is None)
        for _, check in prepared.checks:
            mask &= check.passes(ALL_NODES)
        for node in self._nominees:
            if mask[node] and self._against_nominees(pod, node, prepared):
                mask[node] = False
        return mask

    def scores(self, pod: int, nodes: Integers) -> dict[str, PerNode]:
        """Each plugin's weighted score on these nodes, normalised among them. One number stands for all nodes."""
        prepared, profile = self.prepared(pod), self.profile(pod)
        if profile is None or not len(nodes):
            return {}
        if prepared.scorers is None:
            prepared.scorers = self._pipelines[profile.name].scorers(self.pod(pod))
        scores = {}
        for name, scorer in prepared.scorers.items():
            if (score := scorer(nodes)) is not None:
                weight = profile.weights[name]
                scores[name] = score if weight == 1 else score * np.int64(weight)
        return scores

    def fixed_scores(self, pod: int) -> dict[str, Integers]:
        """The weighted scores of the user's fixed plugins on all nodes."""
        profile = self.profile(pod)
        if profile is None:
            return {}
        plugins, nodes = self._pipelines[profile.name].plugins, np.arange(len(self.cluster.nodes))
        return {
            name: scorer(nodes) * weight
            for name, weight in profile.weights.items()
            if isinstance(plugins[name], FixedPlugin) and (scorer := plugins[name].scorer(self.pod(pod)))
        }

    def evaluate(self, pod: int) -> Evaluation:
        prepared = self.prepared(pod)
        held = {node: found for node in self._nominees if (found := self._against_nominees(pod, node, prepared))}
        evaluation = Evaluation(prepared, len(self.cluster.nodes), held, self.nominated.get(pod))
        nodes = np.flatnonzero(evaluation.feasible)
        for name, score in self.scores(pod, nodes).items():
            evaluation.scores[name] = np.zeros_like(evaluation.total)
            evaluation.scores[name][nodes] = score
            evaluation.total += evaluation.scores[name]
        return evaluation

    def candidates(self, pod: int, sampler: Sampler | None = None) -> Integers:
        """The nodes to choose from: the pod's nominated node alone if that passes, or else the feasible ones."""
        nominated, profile = self.nominated.get(pod), self.profile(pod)
        if nominated is not None and self.filter(pod, nominated) is None:
            return np.array([nominated])
        if sampler is None or profile is None:
            return self.feasible(pod).nonzero()[0]
        return sampler.sample(profile, self.prepared(pod), self.feasible(pod), nominated)

    def best_node(self, pod: int, nodes: Integers) -> int:
        """The one of these feasible nodes with the highest total. Ties fall by the seed."""
        if len(nodes) > 1:
            total = np.zeros(len(nodes), dtype=np.int64)
            for score in self.scores(pod, nodes).values():
                if isinstance(score, np.ndarray):
                    total += score
            nodes = nodes[total == total.max()]
        return int(nodes[self.random.randrange(len(nodes))])
