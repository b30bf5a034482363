"""What a pod requests, in each of the ways that kube-scheduler counts it."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kubeplace.model.errors import InputError
from kubeplace.model.objects import Container, Pod, PodSpec, ResourceList
from kubeplace.model.quantity import scheduler_units

CPU, MEMORY, PODS = 0, 1, 2
"""The first three columns of every resource vector."""
NON_ZERO_DEFAULTS = {"cpu": 100, "memory": 200 * 2**20 * 1000}
MAX_AMOUNT = 2**56
"""Scores multiply amounts by 100 in 64 bits."""

Vector = NDArray[np.int64]


class Requests(NamedTuple):
    """Read-only vectors over `Cluster.resources`: millicores for cpu, else whole units. The pods column is 1."""

    fit: Vector
    """The incoming pod in the NodeResourcesFit filter."""
    score: Vector
    """The incoming pod in the NodeResourcesFit score: non-zero defaults, and no pod-level requests."""
    counted: Vector
    """Its part of the node's Requested, and the incoming pod in the BalancedAllocation score."""
    non_zero: Vector
    """Its part of the node's NonZeroRequested. Outside cpu and memory it equals `counted`."""


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource and not resource.startswith("requests.")


def is_scalar(resource: str) -> bool:
    return (
        resource.startswith(("hugepages-", "attachable-volumes-"))
        or "kubernetes.io/" in resource
        or is_extended(resource)
    )


def is_tracked(resource: str) -> bool:
    return resource in ("cpu", "memory", "pods", "ephemeral-storage") or is_scalar(resource)


def is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def added(first: ResourceList, second: ResourceList) -> ResourceList:
    return first | {name: first.get(name, 0) + amount for name, amount in second.items()}


def larger(first: ResourceList, second: ResourceList) -> ResourceList:
    return first | {name: max(first.get(name, 0), amount) for name, amount in second.items()}


def aggregate(spec: PodSpec, amounts: Callable[[Container], ResourceList]) -> ResourceList:
    """The most that the containers need at once: all running, or one init container and the sidecars before it."""
    sidecars: ResourceList = {}
    peak: ResourceList = {}
    for container in spec.init_containers:
        stage = added(sidecars, amounts(container))
        peak = larger(peak, stage)
        if container.sidecar:
            sidecars = stage
    steady = sidecars
    for container in spec.containers:
        steady = added(steady, amounts(container)) if steady else amounts(container)
    return larger(steady, peak) if peak else steady


def resized(pod: Pod) -> dict[str, ResourceList]:
    """By container name, what the kubelet holds for it, where an in-place resize makes that differ from the spec."""
    statuses = [s for s in pod.status.container_statuses + pod.status.init_container_statuses if s.resources]
    if not statuses:
        return {}
    pending = pod.status.condition("PodResizePending")
    infeasible = pending is not None and pending.reason == "Infeasible"
    running = (*pod.spec.containers, *(c for c in pod.spec.init_containers if c.sidecar))
    asked = {container.name: container.resources.requests for container in running}
    held = {}
    for status in statuses:
        if status.resources is not None and status.name in asked:
            amounts = larger(status.resources.requests, status.allocated_resources)
            if not infeasible:
                amounts = larger(asked[status.name], amounts)
            if amounts != asked[status.name]:
                held[status.name] = amounts
    return held


def total_requests(
    spec: PodSpec,
    held: Mapping[str, ResourceList] | None = None,
    *,
    defaults: ResourceList | None = None,
    pod_level: bool = True,
) -> ResourceList:
    """The pod's sum as quantities. `held` comes from `resized`; `defaults` fill each container's missing keys."""
    total = aggregate(spec, lambda c: (defaults or {}) | (held or {}).get(c.name, c.resources.requests))
    if pod_level and spec.resources.requests:
        total = total | {name: amount for name, amount in spec.resources.requests.items() if is_pod_level(name)}
    return added(total, spec.overhead) if spec.overhead else total


def frozen(amounts: Mapping[str, object]) -> Hashable:
    """A map as a cache key."""
    return frozenset(amounts.items()) if amounts else None


def resize_key(pod: Pod) -> Hashable:
    held = resized(pod)
    return tuple((name, frozen(amounts)) for name, amounts in held.items()) if held else None


class RequestTable:
    """Turns resource lists into vectors over a fixed list of resources, once for each distinct pod."""

    def __init__(self, resources: tuple[str, ...]) -> None:
        self._column = {name: column for column, name in enumerate(resources)}
        self._known: dict[Hashable, Requests] = {}
        self._remembered: dict[int, tuple[Pod, Requests]] = {}

    def row(self, amounts: ResourceList, owner: str) -> list[int]:
        row = [0] * len(self._column)
        for name, amount in amounts.items():
            if (column := self._column.get(name)) is not None:
                row[column] = scheduler_units(name, amount)
                if row[column] > MAX_AMOUNT:
                    raise InputError(f"{owner}: its {name} is above the limit of 64Pi")
        return row

    def remember(self, pods: Iterable[Pod]) -> None:
        """Makes `requests` a plain look-up for these very objects, which it keeps alive."""
        self._remembered.update({id(pod): (pod, self.requests(pod)) for pod in pods})

    def requests(self, pod: Pod) -> Requests:
        if (found := self._remembered.get(id(pod))) and found[0] is pod:
            return found[1]
        spec = pod.spec
        key = (
            tuple([container.resources for container in spec.containers]),
            tuple([(container.resources, container.sidecar) for container in spec.init_containers]),
            spec.resources,
            frozen(spec.overhead),
            resize_key(pod),
        )
        known = self._known.get(key)
        if known is None:
            known = self._known[key] = self._compute(pod)
        return known

    def _compute(self, pod: Pod) -> Requests:
        spec, held = pod.spec, resized(pod)
        fit = total_requests(spec)
        score = total_requests(spec, defaults=NON_ZERO_DEFAULTS, pod_level=False)
        counted, non_zero = fit, score
        if held or spec.resources.requests:
            counted = total_requests(spec, held)
            defaults = NON_ZERO_DEFAULTS
            if any(map(is_pod_level, spec.resources.requests)):
                defaults = {name: amount for name, amount in defaults.items() if name not in counted}
            non_zero = total_requests(spec, held, defaults=defaults)
        owner = f"Pod {pod.key}"
        table = np.array([self.row(amounts, owner) for amounts in (fit, score, counted, non_zero)], dtype=np.int64)
        table[:, PODS] = 1
        table.flags.writeable = False
        return Requests(table[0], table[1], table[2], table[3])
