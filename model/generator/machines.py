"""Instance types, their made-up prices, and the nodes of a generated cluster."""

from dataclasses import dataclass
from random import Random

from kubeplace.model.generator.metadata import Object, new_object

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
GPU = "nvidia.com/gpu"
DISK_DRIVER = "disk.csi.example"
ZONES = ("zone-a", "zone-b", "zone-c")
MAIN_POOL, RESERVED_POOL, GPU_POOL = "main", "reserved", "gpu"


@dataclass(frozen=True)
class InstanceType:
    name: str
    cpu: int
    """Allocatable millicores."""
    memory: int
    """Allocatable MiB."""
    price: float
    gpus: int = 0


CPU_TYPES = (
    InstanceType("standard-8", 7_900, 29_800, 0.384),
    InstanceType("standard-16", 15_880, 60_900, 0.752),
    InstanceType("highcpu-16", 15_880, 29_400, 0.646),
    InstanceType("highmem-8", 7_900, 61_300, 0.504),
)
GPU_TYPE = InstanceType("gpu-16", 15_880, 60_900, 3.912, gpus=4)
PRICES = {kind.name: kind.price for kind in (*CPU_TYPES, GPU_TYPE)}


@dataclass
class Machine:
    name: str
    zone: str
    pool: str
    kind: InstanceType
    slots: int
    attach_limit: int
    cordoned: bool
    spot: bool
    """Spot nodes carry a PreferNoSchedule taint."""


def draw_machines(count: int, density: float, rng: Random) -> list[Machine]:
    """Zones take turns, and each pool is a run of nodes, so every pool of three or more spans all zones."""
    gpu = int(count * (0.03 + 0.09 * density) + rng.random())
    reserved = int(count * (0.08 + 0.08 * density) + rng.random())
    pools = [MAIN_POOL] * max(1, count - reserved - gpu) + [RESERVED_POOL] * reserved + [GPU_POOL] * gpu
    return [
        Machine(
            name=f"node-{index:04d}",
            zone=ZONES[index % len(ZONES)],
            pool=pool,
            kind=GPU_TYPE if pool == GPU_POOL else rng.choice(CPU_TYPES),
            slots=rng.randint(6, 14) if rng.random() < 0.2 * density else 110,
            attach_limit=rng.randint(1, 3) if rng.random() < density else 16,
            cordoned=index > 0 and rng.random() < 0.004 + 0.06 * density,
            spot=rng.random() < 0.03 + 0.1 * density,
        )
        for index, pool in enumerate(pools[:count])
    ]


def node_objects(machine: Machine) -> list[Object]:
    """The Node and its CSINode."""
    kind = machine.kind
    room = {"cpu": f"{kind.cpu}m", "memory": f"{kind.memory}Mi", "pods": str(machine.slots)}
    if kind.gpus:
        room[GPU] = str(kind.gpus)
    labels = {
        HOSTNAME: machine.name,
        ZONE: machine.zone,
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": kind.name,
        "pool": machine.pool,
    }
    status = {
        "capacity": room,
        "allocatable": dict(room),
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }
    driver = {"name": DISK_DRIVER, "nodeID": machine.name, "allocatable": {"count": machine.attach_limit}}
    return [
        new_object("Node", machine.name, labels=labels, spec=_node_spec(machine), status=status),
        new_object("CSINode", machine.name, spec={"drivers": [driver]}),
    ]


def _node_spec(machine: Machine) -> Object:
    taints = []
    if machine.pool != MAIN_POOL:
        taints.append({"key": "pool", "value": machine.pool, "effect": "NoSchedule"})
    if machine.spot:
        taints.append({"key": "spot", "effect": "PreferNoSchedule"})
    if machine.cordoned:
        taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
    spec: Object = {"taints": taints} if taints else {}
    if machine.cordoned:
        spec["unschedulable"] = True
    return spec
