"""Two pods on a node cannot bind the same host port."""

from typing import NamedTuple

from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import Check, Plugin
from kubeplace.solver.greedy.tally import Holdings

WILDCARD = "0.0.0.0"
"""Clashes with every address. `::` does not."""


class HostPort(NamedTuple):
    protocol: str
    port: int
    ip: str


def host_ports(pod: Pod) -> list[HostPort]:
    """Those of the containers that keep running. Plain init containers hold none."""
    running = (*pod.spec.containers, *(container for container in pod.spec.init_containers if container.sidecar))
    return [
        HostPort(port.protocol, port.host_port, port.host_ip or WILDCARD)
        for container in running
        for port in container.ports
        if port.host_port > 0
    ]


class _UsedPorts(Holdings[HostPort]):
    """Each port is also filed under the empty address, which stands for any."""

    def held_by(self, pod: Pod) -> set[HostPort]:
        return {held for port in host_ports(pod) for held in (port, port._replace(ip=""))}


class NodePorts(Plugin):
    name = "NodePorts"

    def checks(self, pod: Pod) -> list[Check]:
        return [
            Check(
                "node(s) didn't have free ports for the requested pod ports",
                self.state.tracker(_UsedPorts).holders(port._replace(ip=rival)).is_zero,
                resolvable=True,
            )
            for port in host_ports(pod)
            for rival in (("",) if port.ip == WILDCARD else (port.ip, WILDCARD))
        ]
