"""Two pods on a node cannot bind the same host port."""

from typing import NamedTuple

from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import Check, Plugin
from kubeplace.solver.greedy.profile import Profile
from kubeplace.solver.greedy.state import ClusterState
from kubeplace.solver.greedy.tally import Holdings

SEES_SIDECARS_FROM = (1, 34, 0)
WILDCARD = "0.0.0.0"
"""Clashes with every address. `::` does not."""


class HostPort(NamedTuple):
    protocol: str
    port: int
    ip: str


def host_ports(pod: Pod, *, sidecars: bool = True) -> list[HostPort]:
    """Those of the containers that keep running. Plain init containers hold none."""
    running = (*pod.spec.containers, *(item for item in pod.spec.init_containers if sidecars and item.sidecar))
    return [
        HostPort(port.protocol, port.host_port, port.host_ip or WILDCARD)
        for container in running
        for port in container.ports
        if port.host_port > 0
    ]


def _seen_ports(state: ClusterState, pod: Pod) -> list[HostPort]:
    return host_ports(pod, sidecars=not state.oversights or state.version >= SEES_SIDECARS_FROM)


class _UsedPorts(Holdings[HostPort]):
    """Each port is also filed under the empty address, which stands for any."""

    reads_requests = False

    def held_by(self, pod: Pod) -> list[HostPort]:
        return [held for port in set(_seen_ports(self.state, pod)) for held in (port, port._replace(ip=""))]

    def update(self, pod: int, node: int, change: int) -> None:
        state = self.state
        # Upstream adds a nominated pod to a copy of the node, so its going frees nothing.
        if change > 0 or not state.oversights or state.trial_changes.get(pod) == 1:
            super().update(pod, node, change)
            return
        # Upstream keeps a set, so a port is free once any one of its holders has left.
        for port in set(_seen_ports(state, state.pods[pod])):
            holders = self.holders(port).at(node)
            for held in (port, port._replace(ip="")):
                self.holders(held).add(node, -holders)


class NodePorts(Plugin):
    name = "NodePorts"

    def __init__(self, state: ClusterState, profile: Profile) -> None:
        super().__init__(state, profile)
        if state.oversights:
            # It must see every pod leave.
            state.tracker(_UsedPorts)

    def checks(self, pod: Pod) -> list[Check]:
        return [
            Check(
                "node(s) didn't have free ports for the requested pod ports",
                self.state.tracker(_UsedPorts).holders(port._replace(ip=rival)).is_zero,
                resolvable=True,
            )
            for port in _seen_ports(self.state, pod)
            for rival in (("",) if port.ip == WILDCARD else (port.ip, WILDCARD))
        ]
