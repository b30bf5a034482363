"""One pod against every node: which pass, why the others fail, and the scores."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from kubeplace.model.lookup import Mask
from kubeplace.solver.greedy.framework import ALL_NODES, Check, Integers, Plugin, Rejection, narrowing_reason
from kubeplace.solver.greedy.pipeline import PRE_ENQUEUE, Prepared

COUNTS_NARROWED_NODES_FROM = (1, 32, 0)


def unavailable_message(nodes: int, reasons: Mapping[str, int]) -> str:
    """The entries are sorted as strings, so `10 x` comes before `2 y`."""
    entries = sorted(f"{count} {reason}" for reason, count in reasons.items() if count)
    return f"0/{nodes} nodes are available: {', '.join(entries)}."


class Evaluation:
    """It describes the moment at which it was made, whatever is placed later."""

    def __init__(
        self, prepared: Prepared, nodes: int, overrides: dict[int, Rejection], nominated: int | None = None
    ) -> None:
        """`overrides` are the rejections on nodes with nominated pods, and `nominated` is the pod's own node."""
        self.pod_rejection = prepared.rejection
        """Set when the pod was rejected before any node was looked at."""
        self.scores: dict[str, Integers] = {}
        """Weighted, and 0 on infeasible nodes. A plugin that skips the pod is absent."""
        self.total: Integers = np.zeros(nodes, dtype=np.int64)
        self.feasible: Mask = np.full(nodes, prepared.rejection is None)
        self.feasible[list(overrides)] = False
        self._overrides = overrides
        self._on_nominated = None if nominated is None else overrides.get(nominated)
        self._failures: list[tuple[Plugin, Check, Mask, Mask]] = []

        previous, reached = None, self.feasible
        for plugin, check in prepared.checks:
            if plugin is not previous or not plugin.reports_all:
                previous, reached = plugin, self.feasible
            failed = reached & np.logical_not(check.passes(ALL_NODES))
            if failed.any():
                self._failures.append((plugin, check, failed, failed & np.logical_not(check.resolvable_on(ALL_NODES))))
                self.feasible = self.feasible & ~failed

    def rejection(self, node: int) -> Rejection | None:
        found = [(plugin, check, hopeless) for plugin, check, failed, hopeless in self._failures if failed[node]]
        if not found:
            return self.pod_rejection or self._overrides.get(node)
        reasons = tuple(dict.fromkeys(check.reason_on(node) for _, check, _ in found))
        return Rejection(found[0][0].name, reasons, not any(hopeless[node] for _, _, hopeless in found))

    def reasons(self, node: int) -> list[str]:
        rejection = self.rejection(node)
        return list(rejection.reasons) if rejection else []

    def rejected_by(self, plugin: str, but: str | None = None) -> Mask:
        """The nodes on which this plugin was the first to fail, nominated pods and the reason `but` aside."""
        mask = np.zeros_like(self.feasible)
        for owner, check, failed, _ in self._failures:
            if owner.name == plugin and check.reason != but:
                mask |= failed
        return mask

    @property
    def queued(self) -> bool:
        """False for a pod that kube-scheduler would not even try, such as one with a scheduling gate."""
        return self.pod_rejection is None or self.pod_rejection.plugin != PRE_ENQUEUE

    @property
    def resolvable(self) -> Mask:
        """The rejected nodes that preemption may try."""
        mask = ~self.feasible & (self.pod_rejection is None)
        for _, _, _, hopeless in self._failures:
            mask &= ~hopeless
        for node, rejection in self._overrides.items():
            mask[node] = rejection.resolvable
        return mask

    def reason_counts(self, among: Mask | None = None) -> Counter[str]:
        """How many nodes fail for each reason."""
        among = ~self.feasible if among is None else among
        counts: Counter[str] = Counter()
        masks: dict[str, Mask] = {}
        for plugin, check, failed, _ in self._failures:
            if check.narrows and plugin.state.version < COUNTS_NARROWED_NODES_FROM:
                continue
            if check.narrows and self._on_nominated is not None:
                # Upstream words this reason after the nominated node has failed, and so blames that plugin too.
                masks[narrowing_reason(plugin.name, self._on_nominated.plugin)] = failed & among
            elif isinstance(check.reason, str):
                masks[check.reason] = masks.get(check.reason, False) | (failed & among)
            else:
                counts.update(map(check.reason, np.flatnonzero(failed & among).tolist()))
        counts.update({reason: int(np.count_nonzero(mask)) for reason, mask in masks.items()})
        for node, rejection in self._overrides.items():
            counts.update(rejection.reasons if among[node] else ())
        return +counts

    @property
    def message(self) -> str:
        """kube-scheduler's FailedScheduling message without the part on preemption. Empty if a node is feasible."""
        nodes, rejection = len(self.feasible), self.pod_rejection
        if rejection is not None and not self.queued:
            return rejection.message
        if nodes == 0:
            return "no nodes available to schedule pods"
        if rejection is not None:
            return f"0/{nodes} nodes are available: {rejection.message}."
        return "" if self.feasible.any() else unavailable_message(nodes, self.reason_counts())
