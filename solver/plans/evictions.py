"""The Eviction API's answers, wave after wave."""

from collections import Counter

from kubeplace.model.budgets import Budgets
from kubeplace.model.cluster import Cluster


class EvictionApi:
    def __init__(self, cluster: Cluster, budgets: Budgets) -> None:
        self._cluster, self._budgets = cluster, budgets
        self._started: set[int] = set()
        self._recovered: Counter[str] = Counter()
        self._spent: Counter[str] = Counter()

    def evict(self, index: int) -> str | None:
        """Why the eviction is refused, or None once it is charged to its budget."""
        pod, budgets = self._cluster.pods[index], self._budgets.of(index)
        started = index in self._started
        if not budgets or (pod.status.phase == "Pending" and not started):
            return None
        if len(budgets) > 1:
            return f"it is under more than one budget: {', '.join(budget.key for budget in budgets)}"
        budget = budgets[0]
        recovered, spent = self._recovered[budget.key], self._spent[budget.key]
        is_met = budget.healthy + recovered - spent >= budget.desired > 0
        if not (started or pod.ready) and (budget.evicts_unready or is_met):
            return None
        allowed = budget.allowed_after(recovered)
        if spent >= allowed:
            return f"budget {budget.key} allows {allowed} disruption{'' if allowed == 1 else 's'} at a time"
        self._spent[budget.key] += 1
        return None

    def finish_wave(self, placed: list[int]) -> None:
        """The wave's pods are Ready, which gives the budgets back."""
        self._spent.clear()
        for pod in placed:
            if pod not in self._started and not self._cluster.pods[pod].ready:
                self._recovered.update(budget.key for budget in self._budgets.of(pod))
        self._started.update(placed)
