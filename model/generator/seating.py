"""Gives generated pods their nodes.

This is no scheduler. It reads no Kubernetes object, and knows only the traits that `workloads.py` draws. It can be
this short because a workload is seated whole, and its rules mention only itself and workloads seated before it.
"""

from collections import defaultdict
from random import Random

import numpy as np
from numpy.typing import NDArray

from kubeplace.model.generator.machines import HOSTNAME, MAIN_POOL, ZONE, ZONES, Machine
from kubeplace.model.generator.workloads import Replica, Spread, Storage, Workload

Mask = NDArray[np.bool_]

CHOICES = 2
"""Each pod takes the emptiest of this many random nodes, which leaves loads as uneven as a cluster's history does."""


class Seating:
    def __init__(self, machines: list[Machine], absent_zone: str | None, rng: Random) -> None:
        self._rng = rng
        self._cpu = np.array([machine.kind.cpu for machine in machines])
        self.free_cpu = self._cpu.copy()
        self.free_memory = np.array([machine.kind.memory for machine in machines])
        self.free_gpus = np.array([machine.kind.gpus for machine in machines])
        self._free_slots = np.array([machine.slots for machine in machines])
        self._free_disks = np.array([machine.attach_limit for machine in machines])
        self._ports: dict[int, Mask] = defaultdict(lambda: np.zeros(len(machines), dtype=bool))
        self._domains = {
            HOSTNAME: np.arange(len(machines)),
            ZONE: np.array([ZONES.index(machine.zone) for machine in machines]),
        }
        self._present: Mask = np.array([machine.zone != absent_zone for machine in machines])
        self._cordoned: Mask = np.array([machine.cordoned for machine in machines])
        pools = np.array([machine.pool for machine in machines])
        self._pools: dict[str, Mask] = {pool: pools == pool for pool in {machine.pool for machine in machines}}

    def in_use(self, pool: str) -> Mask:
        return self._pools[pool] & self._present

    def seat(self, workload: Workload, replicas: list[Replica]) -> None:
        """Adds replicas to the workload in turn, and stops at the first that has no node."""
        selected = self.in_use(workload.pool) if workload.selects_pool else self._present
        if workload.zones:
            selected = selected & np.isin(self._domains[ZONE], [ZONES.index(zone) for zone in workload.zones])
        tolerated = selected
        if not workload.tolerates_all:
            tolerated = selected & (self._pools[MAIN_POOL] | self._pools[workload.pool]) & ~self._cordoned
        for replica in replicas:
            allowed = tolerated & self._has_room(workload, replica) & self._suits_relations(workload)
            for spread in workload.spreads:
                if spread.hard:
                    allowed &= self._within_skew(workload, spread, tolerated if spread.honours_taints else selected)
            nodes = np.flatnonzero(allowed)
            if not len(nodes):
                return
            offers = [int(nodes[self._rng.randrange(len(nodes))]) for _ in range(CHOICES)]
            self.take(workload, replica, max(offers, key=lambda node: self.free_cpu[node] / self._cpu[node]))

    def take(self, workload: Workload, replica: Replica, node: int) -> None:
        self.free_cpu[node] -= replica.cpu
        self.free_memory[node] -= replica.memory
        self.free_gpus[node] -= workload.gpus
        self._free_slots[node] -= 1
        self._free_disks[node] -= _attaches_a_disk(workload)
        if workload.host_port:
            self._ports[workload.host_port][node] = True
        replica.node = node
        workload.replicas.append(replica)

    def _has_room(self, workload: Workload, replica: Replica) -> Mask:
        room: Mask = (self.free_cpu >= replica.cpu) & (self.free_memory >= replica.memory) & (self._free_slots > 0)
        if workload.gpus:
            room &= self.free_gpus >= workload.gpus
        if workload.host_port:
            room &= ~self._ports[workload.host_port]
        if _attaches_a_disk(workload):
            room &= self._free_disks > 0
        elif workload.storage is Storage.SHARED_DISK:
            room &= self._beside(workload, HOSTNAME) > 0
        return room

    def _suits_relations(self, workload: Workload) -> Mask:
        suits = self._present
        for relation in workload.relations:
            first_of_its_kind = relation.other is workload and not workload.replicas
            if relation.hard and not first_of_its_kind:
                suits = suits & ((self._beside(relation.other, relation.key) > 0) == relation.attracts)
        return suits

    def _within_skew(self, workload: Workload, spread: Spread, counted: Mask) -> Mask:
        beside = self._beside(workload, spread.key)
        domains = np.count_nonzero(np.bincount(self._domains[spread.key][counted]))
        low = int(beside[counted].min()) if domains >= (spread.min_domains or 1) else 0
        return beside < low + spread.max_skew

    def _beside(self, workload: Workload, key: str) -> NDArray[np.intp]:
        """For each node, the number of the workload's pods in its domain."""
        domains = self._domains[key]
        counts: NDArray[np.intp] = np.bincount(domains[workload.nodes], minlength=len(domains))[domains]
        return counts


def _attaches_a_disk(workload: Workload) -> bool:
    """Whether the workload's next replica takes one of its node's attachments."""
    if workload.storage is Storage.SHARED_DISK:
        return not workload.replicas
    return workload.storage in (Storage.ZONAL, Storage.EXCLUSIVE)
