"""Some disks cannot be mounted twice on a node, and a ReadWriteOncePod claim serves one pod in the whole cluster."""

from typing import NamedTuple

from kubeplace.model.cluster import Cluster
from kubeplace.model.objects import Pod
from kubeplace.solver.greedy.framework import Check, Nodes, Plugin, PodRejectedError
from kubeplace.solver.greedy.tally import Holdings

NEW_WORDING_FROM = (1, 34, 0)
IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
OLD_IN_USE = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"


class Disk(NamedTuple):
    """Two pods on a node clash over the same identity unless both uses are shareable."""

    identity: tuple[str, ...]
    shareable: bool


def inline_disks(pod: Pod) -> list[Disk]:
    disks = []
    for volume in pod.spec.volumes:
        if gce := volume.gce_persistent_disk:
            disks.append(Disk(("gcePersistentDisk", gce.pd_name), gce.read_only))
        elif ebs := volume.aws_elastic_block_store:
            disks.append(Disk(("awsElasticBlockStore", ebs.volume_id), False))
        elif iscsi := volume.iscsi:
            disks.append(Disk(("iscsi", iscsi.iqn), iscsi.read_only))
        elif rbd := volume.rbd:
            disks += [Disk(("rbd", rbd.pool, rbd.image, monitor), rbd.read_only) for monitor in rbd.monitors]
    return disks


def named_claims(pod: Pod) -> list[str]:
    """The keys of the claims that the pod names itself, without its generic ephemeral volumes."""
    return [
        f"{pod.namespace}/{source.claim_name}"
        for volume in pod.spec.volumes
        if (source := volume.persistent_volume_claim)
    ]


def exclusive_claims(cluster: Cluster, pod: Pod) -> list[str]:
    """The keys of its ReadWriteOncePod claims."""
    claims = filter(None, map(cluster.claims.get, named_claims(pod)))
    return [claim.key for claim in claims if "ReadWriteOncePod" in claim.spec.access_modes]


class _UsedDisks(Holdings[Disk]):
    reads_requests = False

    def held_by(self, pod: Pod) -> list[Disk]:
        return inline_disks(pod)


class ClaimUsers(Holdings[str]):
    reads_requests = False

    def held_by(self, pod: Pod) -> list[str]:
        return pod.claim_keys


class VolumeRestrictions(Plugin):
    name = "VolumeRestrictions"

    def checks(self, pod: Pod) -> list[Check]:
        if not pod.spec.volumes:
            return []
        for key in named_claims(pod):
            if key not in self.cluster.claims:
                raise PodRejectedError(f'persistentvolumeclaim "{key.partition("/")[2]}" not found')
        checks = [
            Check("node(s) had no available disk", self.state.tracker(_UsedDisks).holders(rival).is_zero, True)
            for disk in inline_disks(pod)
            for rival in {Disk(disk.identity, False), Disk(disk.identity, not disk.shareable)}
        ]
        if keys := exclusive_claims(self.cluster, pod):
            checks.append(self._unused(set(keys)))
        return checks

    def _unused(self, keys: set[str]) -> Check:
        state = self.state
        users = [state.tracker(ClaimUsers).holders(key) for key in keys]

        def passes(nodes: Nodes) -> bool:
            if not (state.oversights and state.trial_changes):
                return not any(tally.counts for tally in users)
            # Upstream counts the claims in use, and then takes one off for each user that a trial removes.
            count = 0
            for key, tally in zip(keys, users, strict=True):
                change = sum(step * state.pods[pod].claim_keys.count(key) for pod, step in state.trial_changes.items())
                count += (sum(tally.counts.values()) > change) + change
            return count <= 0

        return Check(IN_USE if state.version >= NEW_WORDING_FROM else OLD_IN_USE, passes, resolvable=True)
