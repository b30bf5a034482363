"""Why each step is in a plan, and why each pod that is left has no node."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from kubeplace.model.plan import Goal, PendingPod
from kubeplace.solver.greedy.plugins.inter_pod_affinity import AFFINITY
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.audit import Auditor, BrokenRule
from kubeplace.solver.plans.waves import Move
from kubeplace.solver.problem.arrays import Mask
from kubeplace.solver.problem.movable import Movability

MENDED = {
    "PodTopologySpread": "evens out the spread of {}",
    "NodeAffinity": "leaves a node that does not match its node selector or affinity",
    "TaintToleration": "leaves a NoExecute taint that it does not tolerate",
    "InterPodAffinity": "mends the pod affinity or anti-affinity of {}",
}


class StepReasons:
    """A reason is read from the plan's end state: what would be wrong there had the pod stayed?"""

    def __init__(
        self, end: Scheduler, options: Options, movability: Movability, waves: list[list[Move]], freed: Mask
    ) -> None:
        self._end, self._cluster, self._goal = end, end.cluster, options.goal
        self._drained, self._freed = movability.drained, freed
        self._arrivals: dict[int, list[Move]] = defaultdict(list)
        self._last: dict[int, Move] = {}
        for move in (move for wave in waves for move in wave):
            self._arrivals[move.target].append(move)
            self._last[move.pod] = move
        self._mended: dict[int, BrokenRule] = {}
        if self._goal in (Goal.REPAIR, Goal.BALANCE):
            for rule in Auditor(self._cluster, options.scheduler).mended(end.node_of):
                for pod in rule.pods.tolist():
                    if pod in self._last and self._has_a_part(rule, self._last[pod]):
                        self._mended.setdefault(pod, rule)

    def _has_a_part(self, rule: BrokenRule, move: Move) -> bool:
        """A move within a domain mends nothing."""
        domains = [self._cluster.node_lookup.domains(key) for key in rule.topology_keys]
        return not domains or any(domain[move.source] != domain[move.target] for domain in domains)

    def of(self, move: Move) -> str:
        pod, source, _ = move
        if source < 0:
            return "was Pending"
        name = self._cluster.nodes[source].name
        if move != self._last[pod]:
            return f"waits here to break a deadlock on {name}"
        if source != self._cluster.node_of[pod]:
            return "goes on from the node where it waited"
        if self._drained[source] or self._freed[source]:
            return f"{'drains' if self._drained[source] else 'frees'} {name}"
        if rule := self._mended.get(pod):
            return MENDED[rule.rule].format(rule.subject)
        mark = self._end.checkpoint()
        self._end.evict(pod)
        reason = self._had_it_stayed(move, name)
        self._end.rollback(mark)
        return reason

    def _had_it_stayed(self, move: Move, name: str) -> str:
        refusal, arrivals = self._end.check(move.pod, move.source), self._arrivals[move.source]
        if refusal and refusal.plugin == "PodTopologySpread":
            return "keeps its topology spread within maxSkew"
        if refusal and AFFINITY in refusal.reasons:
            return "follows the pods that its affinity requires"
        if refusal and refusal.resolvable and arrivals:
            requested = self._cluster.requested
            heir = max(arrivals, key=lambda arrival: (arrival.source < 0, requested[arrival.pod, :2].tolist()))
            return f"makes room for {self._cluster.pods[heir.pod].key}"
        if refusal and refusal.plugin == "InterPodAffinity":
            return "keeps apart from pods that anti-affinity forbids"
        if self._goal is Goal.BALANCE:
            scores = self._end.scores(move.pod, np.array([move.source, move.target]))
            gains = {plugin: int(np.diff(np.broadcast_to(score, 2))[0]) for plugin, score in scores.items()}
            if sum(gains.values()) > 0:
                return f"scores higher there than on {name}, most of all by {max(gains, key=gains.__getitem__)}"
            return f"gives way to other pods on {name}, which raises the total score"
        return f"gives way to {self._cluster.pods[arrivals[0].pod].key}" if arrivals else "lets other pods' rules hold"


def pending_pods(end: Scheduler, movability: Movability) -> list[PendingPod]:
    """With the scheduler's own message for the plan's end state."""
    messages: dict[Hashable, str] = {}
    pending = []
    for pod in np.flatnonzero(end.node_of < 0).tolist():
        likeness = end.likeness(pod)
        if pod not in movability.held and likeness not in messages:
            evaluation = end.evaluate(pod)
            if not evaluation.feasible.any():
                messages[likeness] = evaluation.message
            elif not (evaluation.feasible & ~movability.drained).any():
                messages[likeness] = "it fits only on nodes that are drained"
            elif reason := end.not_created(pod):
                messages[likeness] = reason
            elif not (evaluation.feasible & ~movability.drained & end.cluster.node_lookup.ready).any():
                messages[likeness] = "it fits only on nodes that are not Ready"
            else:
                messages[likeness] = "it passes the filters, but --max-load or the time limit kept it out of the plan"
        pending.append(PendingPod(pod=end.cluster.pods[pod].key, reason=movability.held.get(pod) or messages[likeness]))
    return pending
