"""The kinds of workload that a generated cluster runs, and how often each rule turns up."""

from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random

from kubeplace.model.generator.machines import GPU_POOL, HOSTNAME, MAIN_POOL, ZONE, ZONES

PRIORITIES = {"low": -10, "high": 1_000, "urgent": 100_000}

# The share of workloads with each trait, at density 0 and at density 1.
ODDS = {
    "stateful": (0.07, 0.25),
    "shared claim": (0.02, 0.12),
    "odd volume": (0.08, 0.4),
    "zone spread": (0.25, 0.35),
    "host spread": (0.02, 0.15),
    "soft spread": (0.15, 0.2),
    "spread options": (0.1, 0.5),
    "apart": (0.15, 0.25),
    "rather apart": (0.12, 0.15),
    "rival": (0.02, 0.2),
    "partner": (0.03, 0.25),
    "rather near": (0.03, 0.15),
    "host port": (0.015, 0.15),
    "zones": (0.03, 0.15),
    "favourite zone": (0.06, 0.15),
    "sidecar": (0.1, 0.2),
    "tolerates all": (0.003, 0.08),
    "budget": (0.4, 0.45),
    "priority": (0.2, 0.5),
    "hold": (0.008, 0.12),
    "scaling up": (0.0, 0.15),
}


class Storage(Enum):
    ZONAL = auto()
    """A disk for each replica, bound to its zone."""
    EXCLUSIVE = auto()
    """The same, with ReadWriteOncePod."""
    LOCAL = auto()
    """A volume for each replica, bound to its node."""
    SHARED_FILES = auto()
    """One ReadWriteMany claim for all replicas."""
    SHARED_DISK = auto()
    """One ReadWriteOnce claim for all replicas, which therefore share a node."""


class Hold(Enum):
    """Why some or all of a workload's pods may not move."""

    BARE = auto()
    JOB = auto()
    ANNOTATION = auto()
    SCRATCH_DISK = auto()
    FULL_BUDGET = auto()
    UNREADY = auto()
    TERMINATING = auto()


@dataclass(frozen=True)
class Spread:
    key: str
    max_skew: int
    hard: bool
    honours_taints: bool = False
    min_domains: int | None = None


@dataclass(frozen=True)
class Relation:
    """A pod affinity or anti-affinity term, about the workload itself or one that was drawn before it."""

    other: "Workload"
    key: str
    attracts: bool
    hard: bool


@dataclass
class Replica:
    cpu: int
    memory: int
    node: int | None = None


@dataclass(eq=False)
class Workload:
    name: str
    namespace: str
    pool: str
    cpu: int
    memory: int
    gpus: int = 0
    selects_pool: bool = False
    tolerates_all: bool = False
    zones: tuple[str, ...] = ()
    favourite_zone: str | None = None
    spreads: list[Spread] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    host_port: int | None = None
    sidecar: bool = False
    storage: Storage | None = None
    ordered: bool = False
    budget: tuple[str, int | str] | None = None
    priority_class: str | None = None
    hold: Hold | None = None
    replicas: list[Replica] = field(default_factory=list)

    @property
    def stateful(self) -> bool:
        return self.storage in (Storage.ZONAL, Storage.EXCLUSIVE, Storage.LOCAL)

    @property
    def nodes(self) -> list[int]:
        return [replica.node for replica in self.replicas if replica.node is not None]


@dataclass
class WorkloadSource:
    """Draws workloads one by one, so that each can refer to those before it."""

    rng: Random
    density: float
    namespaces: list[str]
    drawn: int = 0

    def chance(self, trait: str) -> bool:
        usual, dense = ODDS[trait]
        return self.rng.random() < usual + (dense - usual) * self.density

    def replica_count(self, workload: Workload, nodes: int) -> int:
        if workload.hold is Hold.BARE:
            return 1
        if workload.stateful or workload.storage is Storage.SHARED_DISK:
            return self.rng.choice((1, 2, 3, 3, 5))
        # Most services are small, and a few grow with the cluster.
        return max(1, min(round(self.rng.lognormvariate(1.35, 0.95)), max(5, nodes // 2)))

    def draw(self, pool: str, cpu: int, memory: int, earlier: list[Workload]) -> Workload:
        rng = self.rng
        self.drawn += 1
        workload = Workload(f"app-{self.drawn:05d}", rng.choice(self.namespaces), pool, cpu, memory)
        workload.gpus = rng.choice((1, 1, 1, 2, 4)) if pool == GPU_POOL else 0
        workload.selects_pool = pool != MAIN_POOL or rng.random() < 0.3
        workload.tolerates_all = self.chance("tolerates all")
        workload.sidecar = self.chance("sidecar")
        if self.chance("zones"):
            workload.zones = tuple(sorted(rng.sample(ZONES, 2)))
        if self.chance("favourite zone"):
            workload.favourite_zone = rng.choice(ZONES)
        if self.chance("host port"):
            workload.host_port = 8000 + rng.randrange(3)
        if self.chance("priority"):
            workload.priority_class = rng.choice(list(PRIORITIES))
        if self.chance("budget"):
            workload.budget = rng.choice(
                (("maxUnavailable", 1), ("maxUnavailable", 1), ("maxUnavailable", "25%"), ("minAvailable", "50%"))
            )
        if self.chance("hold"):
            workload.hold = rng.choice(list(Hold))
        else:
            self._add_storage(workload)
        self._add_spreads(workload)
        self._add_relations(workload, earlier)
        return workload

    def _add_storage(self, workload: Workload) -> None:
        odd = self.chance("odd volume")
        if self.chance("stateful"):
            workload.storage = self.rng.choice((Storage.EXCLUSIVE, Storage.LOCAL)) if odd else Storage.ZONAL
            workload.ordered = self.rng.random() < 0.5
        elif self.chance("shared claim"):
            workload.storage = Storage.SHARED_DISK if odd else Storage.SHARED_FILES

    def _add_spreads(self, workload: Workload) -> None:
        for key, trait in ((ZONE, "zone spread"), (HOSTNAME, "host spread")):
            max_skew = self.rng.choice((1, 1, 1, 2))
            if self.chance(trait):
                honours_taints = self.chance("spread options")
                min_domains = len(ZONES) if self.chance("spread options") else None
                workload.spreads.append(Spread(key, max_skew, True, honours_taints, min_domains))
            elif self.chance("soft spread"):
                workload.spreads.append(Spread(key, max_skew, hard=False))

    def _add_relations(self, workload: Workload, earlier: list[Workload]) -> None:
        rng = self.rng
        if self.chance("apart"):
            key = ZONE if rng.random() < 0.12 else HOSTNAME
            workload.relations.append(Relation(workload, key, attracts=False, hard=True))
        elif self.chance("rather apart"):
            workload.relations.append(Relation(workload, HOSTNAME, attracts=False, hard=False))
        if self.chance("partner"):
            other = rng.choice(earlier) if earlier and rng.random() < 0.85 else workload
            workload.relations.append(Relation(other, rng.choice((ZONE, ZONE, HOSTNAME)), attracts=True, hard=True))
        if earlier and self.chance("rival"):
            key = ZONE if rng.random() < 0.15 else HOSTNAME
            workload.relations.append(Relation(rng.choice(earlier), key, attracts=False, hard=True))
        if earlier and self.chance("rather near"):
            workload.relations.append(Relation(rng.choice(earlier), ZONE, attracts=True, hard=False))
