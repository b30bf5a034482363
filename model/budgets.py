"""What each PodDisruptionBudget allows."""

from collections import defaultdict
from dataclasses import dataclass

from kubeplace.model.cluster import Cluster
from kubeplace.model.lookup import Indices
from kubeplace.model.objects import Controller, Pod, PodDisruptionBudget
from kubeplace.model.selectors import matches

SCALABLE = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")


@dataclass(frozen=True)
class Budget:
    key: str
    pods: Indices
    healthy: int
    desired: int
    allowed: int
    evicts_unready: bool
    """Its unhealthyPodEvictionPolicy is AlwaysAllow."""

    def allowed_after(self, recovered: int) -> int:
        """The disruptions allowed once this many more of its pods are Ready."""
        if self.allowed != max(0, self.healthy - self.desired):
            # Its controller is behind or failing, so nothing says that it will count them.
            return self.allowed
        return max(0, self.healthy + recovered - self.desired)


class Budgets:
    def __init__(self, cluster: Cluster) -> None:
        ignored: dict[str, list[Pod]] = defaultdict(list)
        for pod in cluster.ignored_pods:
            ignored[pod.namespace].append(pod)
        self.all = [_read(cluster, budget, ignored[budget.namespace]) for budget in cluster.budgets.values()]
        self._of: dict[int, list[Budget]] = {}
        for budget in self.all:
            for index in budget.pods.tolist():
                self._of.setdefault(index, []).append(budget)

    def of(self, pod: int) -> list[Budget]:
        return self._of.get(pod, [])


def _read(cluster: Cluster, budget: PodDisruptionBudget, ignored: list[Pod]) -> Budget:
    pods = cluster.pod_lookup.matching(budget.spec.selector, budget.namespace)
    evicts_unready = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
    if status := budget.status:
        # The Eviction API refuses everything until the status has caught up with the spec.
        allowed = max(0, status.disruptions_allowed) if status.observed_generation >= budget.metadata.generation else 0
        return Budget(budget.key, pods, status.current_healthy, status.desired_healthy, allowed, evicts_unready)

    live = [cluster.pods[index] for index in pods.tolist()]
    healthy = sum(pod.ready and not pod.terminating for pod in live)
    selected = live + [pod for pod in ignored if matches(budget.spec.selector, pod.metadata.labels)]
    expected, desired = _expected_and_desired(cluster, budget, selected)
    return Budget(budget.key, pods, healthy, desired, max(0, healthy - desired) if expected else 0, evicts_unready)


def _expected_and_desired(cluster: Cluster, budget: PodDisruptionBudget, selected: list[Pod]) -> tuple[int, int]:
    """As the disruption controller works them out. With no pods expected it allows no disruption."""
    least, most = budget.spec.min_available, budget.spec.max_unavailable
    if most is not None:
        scale = _scale(cluster, selected)
        return scale, max(0, scale - _share(most, scale))
    if isinstance(least, str):
        scale = _scale(cluster, selected)
        return scale, _share(least, scale)
    return (0, 0) if least is None else (len(selected), least)


def _share(amount: int | str, scale: int) -> int:
    return amount if isinstance(amount, int) else -(-int(amount[:-1]) * scale // 100)


def _scale(cluster: Cluster, selected: list[Pod]) -> int:
    """The replicas that the pods' controllers ask for; 0 if one of them is missing or has no scale."""
    controllers: dict[tuple[str, str], Controller] = {}
    for pod in selected:
        if pod.owner is None:
            continue
        controller = cluster.owner_of(pod)
        if controller is None or controller.kind not in SCALABLE:
            return 0
        controller = cluster.owner_of(controller) or controller
        controllers[controller.kind, controller.key] = controller
    return sum(controller.spec.replicas for controller in controllers.values())
