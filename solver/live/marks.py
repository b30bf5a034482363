"""The taints, gates, tolerations and nominations that a run puts on nodes and pods."""

import hashlib
from collections.abc import Collection

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import KubeObject, Pod
from kubeplace.solver.live.client import MERGE_PATCH, NODES, PODS, STRATEGIC_PATCH, Client, Json
from kubeplace.solver.live.snapshot import parse_pod
from kubeplace.solver.plans.steering import HOLD

FREED = "kubeplace/freed"
"""On nodes that a plan frees. Its value names the plan."""
GATE = "kubeplace/steering"
SETTLE_SECONDS = 1.0
"""The scheduler hears of nodes and of pods on separate streams, and nothing shows how far it has read."""


def is_gated(pod: Pod) -> bool:
    return any(gate.name == GATE for gate in pod.spec.scheduling_gates)


def nominate(client: Client, pod: Pod, node: str) -> None:
    _patch_pod(client, pod, {"status": {"nominatedNodeName": node}}, "/status")


def release(client: Client, pod: Pod, toleration: Json | None = None) -> None:
    """Removes the gate, and adds the toleration, in one write."""
    spec: Json = {"schedulingGates": [{"$patch": "delete", "name": GATE}]} if is_gated(pod) else {}
    present = [each.model_dump(by_alias=True, exclude_defaults=True) for each in pod.spec.tolerations]
    if toleration and toleration not in present:
        spec["tolerations"] = [*present, toleration]
    if spec:
        _patch_pod(client, pod, {"spec": spec})


def release_all(client: Client) -> int:
    """Returns how many pods were gated."""
    unbound, _ = client.list_all(PODS, parse_pod, {"fieldSelector": "spec.nodeName="})
    return len(client.each(lambda pod: release(client, pod), filter(is_gated, unbound)))


def _patch_pod(client: Client, pod: Pod, patch: Json, subresource: str = "") -> None:
    patch = {"metadata": {"uid": pod.metadata.uid}, **patch}
    # These statuses mean that the pod is gone, replaced or bound already. Its landing is checked in any case.
    client.attempt(
        "PATCH", PODS.path(pod.key) + subresource, patch, content_type=STRATEGIC_PATCH, unless=[404, 409, 422]
    )


def without_marks(cluster: Cluster, plan_id: str) -> Cluster:
    """The cluster as the plan knows it. Nodes and pods keep their indices."""
    changed: list[KubeObject] = []
    for node in cluster.nodes:
        taints = tuple(taint for taint in node.spec.taints if not _is_ours(taint.key, taint.value, plan_id))
        if taints != node.spec.taints:
            changed.append(node.replace(spec=node.spec.replace(taints=taints)))
    for pod in filter(is_gated, cluster.pods):
        gates = tuple(gate for gate in pod.spec.scheduling_gates if gate.name != GATE)
        status = pod.status.replace(nominated_node_name="")
        changed.append(pod.replace(spec=pod.spec.replace(scheduling_gates=gates), status=status))
    return cluster.derive(add=changed) if changed else cluster


def _is_ours(key: str, value: str, plan_id: str | None) -> bool:
    return key == HOLD.key or (key == FREED and plan_id in (None, value))


class Taints:
    """One plan's taints. With no plan it stands for every plan's, and can only remove them."""

    def __init__(self, client: Client, plan_id: str | None) -> None:
        self._client = client
        self._plan_id = plan_id
        self._placed: dict[str, list[Json]] | None = None
        self.held: frozenset[str] = frozenset()

    def _owns(self, taint: Json) -> bool:
        return _is_ours(taint["key"], taint.get("value", ""), self._plan_id)

    def toleration_for(self, node: str) -> Json | None:
        return {**self._hold(node), "operator": "Equal"} if node in self.held else None

    def set(self, *, freed: Collection[str] = (), held: Collection[str] = ()) -> int:
        """Leaves exactly these taints in the cluster, and returns the number of nodes that changed."""
        wanted = {node: [{"key": FREED, "value": self._plan_id, "effect": "NoSchedule"}] for node in freed}
        for node in held:
            wanted.setdefault(node, []).append(self._hold(node))
        placed = self._read() if self._placed is None else self._placed
        changed = [node for node in wanted.keys() | placed.keys() if wanted.get(node, []) != placed.get(node, [])]
        self._placed = None  # Unknown, should a write fail.
        # Closing comes before opening, so that a waiting pod finds no gap.
        self._client.each(lambda node: self._write(node, wanted[node]), [node for node in changed if node in wanted])
        self._client.each(lambda node: self._write(node, []), [node for node in changed if node not in wanted])
        self._placed, self.held = wanted, frozenset(held)
        return len(changed)

    def _hold(self, node: str) -> Json:
        """Its value differs on each node, so that a toleration opens exactly one."""
        value = hashlib.sha256(f"{self._plan_id}/{node}".encode()).hexdigest()[:16]
        return {"key": HOLD.key, "value": value, "effect": HOLD.effect}

    def _read(self) -> dict[str, list[Json]]:
        nodes, _ = self._client.list_all(NODES, lambda node: (node["metadata"]["name"], _taints_of(node)))
        return {name: list(filter(self._owns, taints)) for name, taints in nodes}

    def _write(self, name: str, ours: list[Json]) -> None:
        """Taints are one list that others write too, so a conflict means reading it again."""
        while node := self._client.find(NODES, name):
            others = [taint for taint in _taints_of(node) if not self._owns(taint)]
            # Another plan may have freed the node already, and a key can appear only once.
            keys = {taint["key"] for taint in others}
            taints = others + [taint for taint in ours if taint["key"] not in keys]
            patch = {"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": taints}}
            if self._client.attempt("PATCH", NODES.path(name), patch, content_type=MERGE_PATCH, unless=[404, 409]):
                return


def _taints_of(node: Json) -> list[Json]:
    return list(node["spec"].get("taints", []))
