"""Fills a cluster with workloads until it tells one of four stories."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

from kubeplace.model.errors import InputError
from kubeplace.model.generator.controllers import DAEMON_PRIORITY_CLASS, daemon_objects, workload_objects
from kubeplace.model.generator.machines import (
    GPU_POOL,
    MAIN_POOL,
    RESERVED_POOL,
    ZONES,
    Machine,
    draw_machines,
    node_objects,
)
from kubeplace.model.generator.metadata import Object, new_object
from kubeplace.model.generator.seating import Seating
from kubeplace.model.generator.volumes import storage_classes
from kubeplace.model.generator.workloads import PRIORITIES, Hold, Replica, Workload, WorkloadSource

PODS_PER_NODE = 15
MOST_CPU, MOST_MEMORY = 6_000, 24_000
"""No template asks for more, so that the smallest node could hold any pod."""
PATIENCE = 30
"""A pool is full once this many workloads in a row find no node."""


@dataclass(frozen=True)
class Story:
    load: float
    """The share of cpu that pods request, on the nodes in use."""
    running: bool = True
    absent_zone: str | None = None
    large_pods_wait: bool = False


STORIES = {
    "slack": Story(load=0.5),
    "jammed": Story(load=0.86, large_pods_wait=True),
    "skewed": Story(load=0.68, absent_zone=ZONES[-1]),
    "batch": Story(load=1.0, running=False),
}


def generate(
    nodes: int,
    *,
    story: str = "slack",
    pods: int | None = None,
    distinct: bool = False,
    density: float = 0.0,
    seed: int = 0,
) -> list[Object]:
    """The objects of a made-up cluster, owners before what they own. The same arguments give the same objects.

    Args:
        story: `slack` is half full. `jammed` is nearly full, and large pods are Pending. In `skewed` a zone has come
            back empty, so spread constraints are broken; no other story breaks a rule. In `batch` all but the
            DaemonSets' pods are Pending.
        pods: How many pods to aim for, by default 15 a node. The story sets the load, so more pods are smaller ones.
        distinct: Gives each pod requests of its own, as a vertical autoscaler would.
        density: From 0, the mix of rules in an ordinary cluster, to 1, where most workloads have several rules,
            limits are tight and some replicas are Pending.
    """
    if nodes < 1 or (pods is not None and pods < 1):
        raise InputError("a cluster needs at least one node and one pod")
    if story not in STORIES:
        raise InputError(f"unknown story {story!r}: choose from {', '.join(STORIES)}")
    if not 0 <= density <= 1:
        raise InputError(f"density must be from 0 to 1, not {density}")
    rng = Random(seed)
    machines = draw_machines(nodes, density, rng)
    namespaces = [f"team-{index}" for index in range(2 + nodes // 20)]
    filler = _Filler(machines, STORIES[story], WorkloadSource(rng, density, namespaces), distinct)
    filler.fill(pods or PODS_PER_NODE * nodes)

    objects = [
        new_object("Namespace", name, labels={"kubernetes.io/metadata.name": name})
        for name in ("kube-system", *namespaces)
    ]
    objects += [new_object("PriorityClass", name, value=value) for name, value in PRIORITIES.items()]
    objects += storage_classes()
    for machine in machines:
        objects += node_objects(machine)
    for daemon in filler.daemons:
        objects += daemon_objects(daemon, machines)
    for workloads in filler.workloads.values():
        for workload in workloads:
            objects += workload_objects(workload, machines)
    return objects


class _Filler:
    def __init__(self, machines: list[Machine], story: Story, source: WorkloadSource, distinct: bool) -> None:
        self.machines, self.story, self.source, self.distinct = machines, story, source, distinct
        self.rng = source.rng
        self.seating = Seating(machines, story.absent_zone, self.rng)
        self.daemons: list[Workload] = []
        self.workloads: dict[str, list[Workload]] = defaultdict(list)

    def fill(self, pods: int) -> None:
        pools = [machine.pool for machine in self.machines]
        pods -= self._add_daemon(Workload("node-agent", "kube-system", MAIN_POOL, 80, 128, host_port=9100))
        pods -= self._add_daemon(Workload("log-shipper", "kube-system", MAIN_POOL, 120, 256))
        if GPU_POOL in pools:
            pods -= self._add_daemon(Workload("gpu-plugin", "kube-system", GPU_POOL, 50, 64, selects_pool=True))
            gpus = int(self.seating.free_gpus[self.seating.in_use(GPU_POOL)].sum())
            pods -= self._fill_pool(GPU_POOL, min(pods, round(gpus * self.story.load / 1.8)), self.story.load / 2)
        if RESERVED_POOL in pools:
            share = pools.count(RESERVED_POOL) / (len(pools) - pools.count(GPU_POOL))
            pods -= self._fill_pool(RESERVED_POOL, round(pods * share), self.story.load)
        large = max(1, len(pools) // 5) if self.story.large_pods_wait else 0
        self._fill_pool(MAIN_POOL, pods - large, self.story.load)
        self._add_large_pods(large)

    def _add_daemon(self, daemon: Workload) -> int:
        daemon.tolerates_all, daemon.priority_class = True, DAEMON_PRIORITY_CLASS
        for node, machine in enumerate(self.machines):
            if not daemon.selects_pool or machine.pool == daemon.pool:
                self.seating.take(daemon, Replica(daemon.cpu, daemon.memory), node)
        self.daemons.append(daemon)
        return len(daemon.replicas)

    def _fill_pool(self, pool: str, pods: int, load: float) -> int:
        """Adds up to this many pods, sized so that together they reach the load. Returns how many it added."""
        in_use = self.seating.in_use(pool)
        if pods <= 0 or not in_use.any():
            return 0
        cpu = load * float(self.seating.free_cpu[in_use].sum())
        memory_per_cpu = 0.85 * self.seating.free_memory[in_use].sum() / self.seating.free_cpu[in_use].sum()
        usual_cpu, left, failures = cpu / pods, pods, 0
        while left and failures < PATIENCE:
            mean_cpu = min(max(cpu / left, usual_cpu / 3), usual_cpu * 2)
            # Both lognormal factors have a mean of 1.
            size = mean_cpu * self.rng.lognormvariate(-0.32, 0.8)
            memory = size * memory_per_cpu * self.rng.lognormvariate(-0.125, 0.5)
            workload = self._draw(pool, size, memory)
            self._add_replicas(workload, min(left, self.source.replica_count(workload, len(self.machines))))
            failures = 0 if workload.replicas else failures + 1
            left -= len(workload.replicas)
            cpu -= sum(replica.cpu for replica in workload.replicas)
        return pods - left

    def _add_large_pods(self, pods: int) -> None:
        """Pending pods that would fit in the free room, were it not in crumbs."""
        in_use = self.seating.in_use(MAIN_POOL)
        crumb = min(float(self.seating.free_cpu[in_use].max()), 0.6 * MOST_CPU)
        while pods:
            cpu = max(crumb, 2_000) * self.rng.uniform(1.05, 1.5)
            workload = self._draw(MAIN_POOL, cpu, cpu * self.rng.uniform(2, 4))
            count = min(pods, 3, self.source.replica_count(workload, len(self.machines)))
            workload.replicas = [self._replica(workload) for _ in range(count)]
            self.workloads[MAIN_POOL].append(workload)
            pods -= count

    def _draw(self, pool: str, cpu: float, memory: float) -> Workload:
        """Requests are rounded as people round them."""
        rounded_cpu = min(MOST_CPU, 50 * max(1, round(cpu / 50)))
        rounded_memory = min(MOST_MEMORY, 64 * max(1, round(memory / 64)))
        return self.source.draw(pool, rounded_cpu, rounded_memory, self.workloads[pool])

    def _add_replicas(self, workload: Workload, count: int) -> None:
        replicas = [self._replica(workload) for _ in range(count)]
        waiting = 0 if self.story.running else count
        if self.story.running and workload.hold is not Hold.TERMINATING and self.source.chance("scaling up"):
            waiting = self.rng.randint(1, min(count, 2))
        self.seating.seat(workload, replicas[: count - waiting])
        workload.replicas += replicas[count - waiting :]
        if workload.replicas:
            self.workloads[workload.pool].append(workload)

    def _replica(self, workload: Workload) -> Replica:
        if not self.distinct:
            return Replica(workload.cpu, workload.memory)
        extra_cpu, extra_memory = self.rng.randint(0, workload.cpu // 6), self.rng.randint(0, workload.memory // 6)
        return Replica(workload.cpu + extra_cpu, workload.memory + extra_memory)
