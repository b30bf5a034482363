"""NodePorts and VolumeRestrictions: things that two pods cannot both hold become exclusions."""

from collections import defaultdict

from kubeplace.solver.greedy.plugins.node_ports import WILDCARD, host_ports
from kubeplace.solver.greedy.plugins.volume_restrictions import exclusive_claims, inline_disks
from kubeplace.solver.problem.classes import PodClass
from kubeplace.solver.problem.draft import Draft, pods_of


def translate_host_ports(draft: Draft) -> None:
    users: dict[tuple[str, int], dict[str, list[PodClass]]] = defaultdict(lambda: defaultdict(list))
    for pod_class in draft.classes:
        draft.exact &= pod_class.keeps(host_ports)
        for pod in pod_class.versions:
            for port in host_ports(pod):
                users[port.protocol, port.port][port.ip].append(pod_class)
    for (protocol, number), by_address in users.items():
        everyone = [pod_class for classes in by_address.values() for pod_class in classes]
        if draft.applies("NodePorts", everyone):
            for address, classes in by_address.items():
                rivals = everyone if address == WILDCARD else classes
                draft.exclude(f"host port {number}/{protocol}", draft.each_node, pods_of(classes), pods_of(rivals))


def translate_inline_disks(draft: Draft) -> None:
    users: dict[tuple[str, ...], list[PodClass]] = defaultdict(list)
    writers: dict[tuple[str, ...], list[PodClass]] = defaultdict(list)
    for pod_class in draft.classes:
        draft.exact &= pod_class.keeps(inline_disks)
        for disk in (disk for pod in pod_class.versions for disk in inline_disks(pod)):
            users[disk.identity].append(pod_class)
            if not disk.shareable:
                writers[disk.identity].append(pod_class)
    for identity, classes in writers.items():
        if draft.applies("VolumeRestrictions", users[identity]):
            draft.exclude(f"disk {' '.join(identity)}", draft.each_node, pods_of(classes), pods_of(users[identity]))


def translate_exclusive_claims(draft: Draft) -> None:
    users: dict[str, list[PodClass]] = defaultdict(list)
    for pod_class in draft.classes:
        draft.exact &= pod_class.keeps(lambda pod: pod.claim_keys)
        for key in exclusive_claims(draft.cluster, pod_class.arriving) if pod_class.arriving.spec.volumes else ():
            users[key].append(pod_class)
    for key, classes in users.items():
        if draft.applies("VolumeRestrictions", classes):
            pods = pods_of(classes)
            draft.exclude(f"ReadWriteOncePod claim {key}", draft.whole_cluster, pods, pods)
