"""What a plugin is, and what it hands to the scheduler.

A plugin looks at a pod once, as PreFilter and PreScore do, and returns functions of nodes that read the live state.
Those functions take one node or many, in numpy's way, so a rule is written once for both.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kubeplace.model.lookup import Mask
from kubeplace.model.objects import Pod

if TYPE_CHECKING:
    from kubeplace.solver.greedy.profile import Profile
    from kubeplace.solver.greedy.state import ClusterState

MAX_SCORE = 100
ALL_NODES = slice(None)

Integers = NDArray[np.integer[Any]]
Nodes = int | slice | Integers
PerNode = Any
"""One value for each of the nodes asked about, or a single value that holds for them all."""
Scorer = Callable[[Integers], PerNode]
"""From the feasible nodes to their scores, 0 to 100. None means that the plugin is skipped after all."""


class Rejection(NamedTuple):
    plugin: str
    reasons: tuple[str, ...]
    resolvable: bool = False
    """Whether preemption may try to fix it: Unschedulable, as opposed to UnschedulableAndUnresolvable."""

    @property
    def message(self) -> str:
        return ", ".join(self.reasons)


class PodRejectedError(Exception):
    """Raised by a plugin, with the reason, when no node could take the pod. PreFilter's rejection."""


@dataclass(slots=True)
class Check:
    """One condition that a node must meet."""

    reason: str | Callable[[int], str]
    passes: Callable[[Nodes], PerNode]
    resolvable: bool | Callable[[Nodes], PerNode] = False
    fixed: bool = False
    """Whether it is the same wherever the other pods are."""
    narrows: bool = False
    """Whether it cuts nodes out at PreFilter, before any filter sees them."""

    def reason_on(self, node: int) -> str:
        return self.reason if isinstance(self.reason, str) else self.reason(node)

    def resolvable_on(self, nodes: Nodes) -> PerNode:
        return self.resolvable if isinstance(self.resolvable, bool) else self.resolvable(nodes)


def narrowing_reason(*plugins: str) -> str:
    return f"node(s) didn't satisfy plugin(s) [{' '.join(sorted(set(plugins)))}]"


def fixed_checks(reason: str | Callable[[int], str], allowed: Mask) -> list[Check]:
    """The check for a mask that no placement changes, or none if every node passes."""
    return [] if np.count_nonzero(allowed) == len(allowed) else [Check(reason, allowed.__getitem__, fixed=True)]


class Plugin:
    """A filter, a score or both. It may read `state`, and so depend on where the other pods are."""

    name: ClassVar[str]
    reports_all: ClassVar[bool] = False
    """Whether a node gets the reasons of all its failed checks, and not only of the first."""

    def __init__(self, state: ClusterState, profile: Profile) -> None:
        self.state = state
        self.cluster = state.cluster
        self.profile = profile

    def checks(self, pod: Pod) -> Sequence[Check]:
        """The result is kept and used again, so only the checks' own functions may read what placements change."""
        return ()

    def scorer(self, pod: Pod) -> Scorer | None:
        """None skips the plugin for this pod. The result is kept like that of `checks`."""
        return None


class FixedPlugin(Plugin):
    """A mask or a score that depends on the pod and the node alone, which lets the solver use it too."""

    def allowed_nodes(self, pod: Pod) -> Mask | None:
        """One boolean for each of `self.cluster.nodes`, or None to allow all."""
        return None

    def node_scores(self, pod: Pod) -> Integers | None:
        """One integer from 0 to 100 for each of `self.cluster.nodes`, or None to skip the pod."""
        return None

    @property
    def reason(self) -> str:
        return f"node(s) were rejected by {self.name}"

    def checks(self, pod: Pod) -> Sequence[Check]:
        allowed = self.allowed_nodes(pod)
        return () if allowed is None else fixed_checks(self.reason, self._per_node(allowed).astype(np.bool_))

    def scorer(self, pod: Pod) -> Scorer | None:
        given = self.node_scores(pod)
        if given is None:
            return None
        scores = self._per_node(given)
        if ((scores < 0) | (scores > MAX_SCORE) | (scores % 1 != 0)).any():
            raise ValueError(f"plugin {self.name} gave {pod.key} a score that is no integer from 0 to {MAX_SCORE}")
        return scores.astype(np.int64).__getitem__

    def _per_node(self, values: NDArray[Any]) -> NDArray[Any]:
        if np.shape(values) != (len(self.cluster.nodes),):
            raise ValueError(f"plugin {self.name} must return one value for each node")
        return np.asarray(values)
