"""NodePorts and VolumeRestrictions: things that two pods cannot both hold become exclusions."""

from collections import defaultdict

from kubeplace.solver.greedy.plugins.node_ports import WILDCARD, host_ports
from kubeplace.solver.greedy.plugins.volume_restrictions import exclusive_claims, inline_disks, named_claims
from kubeplace.solver.problem.classes import Family
from kubeplace.solver.problem.draft import Draft, pods_of


def translate_host_ports(draft: Draft) -> None:
    users: dict[tuple[str, int], dict[str, list[Family]]] = defaultdict(lambda: defaultdict(list))
    for family in draft.families:
        draft.exact &= family.keeps(host_ports)
        for pod in family.versions:
            for port in host_ports(pod):
                users[port.protocol, port.port][port.ip].append(family)
    for (protocol, number), by_address in users.items():
        everyone = [family for families in by_address.values() for family in families]
        if draft.applies("NodePorts", everyone):
            for address, families in by_address.items():
                rivals = everyone if address == WILDCARD else families
                draft.exclude(f"host port {number}/{protocol}", draft.each_node, pods_of(families), pods_of(rivals))


def translate_inline_disks(draft: Draft) -> None:
    users: dict[tuple[str, ...], list[Family]] = defaultdict(list)
    writers: dict[tuple[str, ...], list[Family]] = defaultdict(list)
    for family in draft.families:
        draft.exact &= family.keeps(inline_disks)
        for disk in (disk for pod in family.versions for disk in inline_disks(pod)):
            users[disk.identity].append(family)
            if not disk.shareable:
                writers[disk.identity].append(family)
    for identity, families in writers.items():
        if draft.applies("VolumeRestrictions", users[identity]):
            draft.exclude(f"disk {' '.join(identity)}", draft.each_node, pods_of(families), pods_of(users[identity]))


def translate_exclusive_claims(draft: Draft) -> None:
    users: dict[str, list[Family]] = defaultdict(list)
    for family in draft.families:
        draft.exact &= family.keeps(named_claims)
        for key in exclusive_claims(draft.cluster, family.arriving) if family.arriving.spec.volumes else ():
            users[key].append(family)
    for key, families in users.items():
        if draft.applies("VolumeRestrictions", families):
            pods = pods_of(families)
            draft.exclude(f"ReadWriteOncePod claim {key}", draft.whole_cluster, pods, pods)
