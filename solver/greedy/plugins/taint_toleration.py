"""NoSchedule and NoExecute taints must be tolerated. Each untolerated PreferNoSchedule taint lowers the score."""

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import HARD_EFFECTS, Indices
from kubeplace.model.objects import Pod
from kubeplace.model.selectors import tolerates
from kubeplace.solver.greedy.framework import MAX_SCORE, Check, Integers, PerNode, Plugin, Scorer, fixed_checks

HIDES_TAINT_FROM = (1, 34, 2)


def raw_scores(cluster: Cluster, pod: Pod) -> Indices:
    return cluster.node_lookup.untolerated(pod.spec.tolerations, ("PreferNoSchedule",))


def normalise(raw: PerNode, high: int) -> PerNode:
    return MAX_SCORE - MAX_SCORE * raw // max(high, 1)


class TaintToleration(Plugin):
    name = "TaintToleration"

    def checks(self, pod: Pod) -> list[Check]:
        tolerations = pod.spec.tolerations

        def first_offender(node: int) -> str:
            taints = self.cluster.nodes[node].spec.taints
            taint = next(t for t in taints if t.effect in HARD_EFFECTS and not tolerates(tolerations, t))
            return f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"

        reason = "node(s) had untolerated taint(s)" if self.state.version >= HIDES_TAINT_FROM else first_offender
        return fixed_checks(reason, self.cluster.node_lookup.tolerated(tolerations))

    def scorer(self, pod: Pod) -> Scorer:
        raw = raw_scores(self.cluster, pod)

        def score(nodes: Integers) -> PerNode:
            found = raw[nodes]
            return normalise(found, int(found.max()))

        return score if raw.any() else lambda nodes: MAX_SCORE
