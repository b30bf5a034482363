"""Storage classes, and the claims and volumes of a workload."""

from collections.abc import Iterator

from kubeplace.model.generator.machines import DISK_DRIVER, HOSTNAME, ZONE, ZONES, Machine
from kubeplace.model.generator.metadata import Object, digest, new_object, node_selector
from kubeplace.model.generator.workloads import Storage, Workload

FILES_DRIVER = "files.csi.example"
SIZE = "20Gi"
CLASS_AND_MODE = {
    Storage.ZONAL: ("disk", "ReadWriteOnce"),
    Storage.EXCLUSIVE: ("fast-disk", "ReadWriteOncePod"),
    Storage.LOCAL: ("local", "ReadWriteOnce"),
    Storage.SHARED_FILES: ("files", "ReadWriteMany"),
    Storage.SHARED_DISK: ("disk", "ReadWriteOnce"),
}


def storage_classes() -> list[Object]:
    late = "WaitForFirstConsumer"
    two_zones = [{"matchLabelExpressions": [{"key": ZONE, "values": list(ZONES[:2])}]}]
    return [
        new_object("StorageClass", "disk", provisioner=DISK_DRIVER, volumeBindingMode=late),
        new_object(
            "StorageClass", "fast-disk", provisioner=DISK_DRIVER, volumeBindingMode=late, allowedTopologies=two_zones
        ),
        new_object("StorageClass", "local", provisioner="kubernetes.io/no-provisioner", volumeBindingMode=late),
        new_object("StorageClass", "files", provisioner=FILES_DRIVER, volumeBindingMode="Immediate"),
    ]


def claim_name(workload: Workload, ordinal: int) -> str:
    return f"data-{workload.name}-{ordinal}" if workload.stateful else f"data-{workload.name}"


def claim_spec(storage: Storage) -> Object:
    storage_class, mode = CLASS_AND_MODE[storage]
    return {
        "accessModes": [mode],
        "storageClassName": storage_class,
        "volumeMode": "Filesystem",
        "resources": {"requests": {"storage": SIZE}},
    }


def volume_objects(workload: Workload, storage: Storage, machines: list[Machine]) -> Iterator[Object]:
    """A Pending pod's claim is unbound, unless its class binds at once. Somewhere a local volume awaits it."""
    for ordinal, replica in enumerate(workload.replicas if workload.stateful else workload.replicas[:1]):
        name = claim_name(workload, ordinal)
        claim = new_object("PersistentVolumeClaim", name, workload.namespace, spec=claim_spec(storage))
        claim["status"] = {"phase": "Pending"}
        anywhere = int(digest(name), 16) % len(machines)
        volume = _volume(f"pv-{name}", storage, machines[anywhere if replica.node is None else replica.node])
        if replica.node is not None or storage is Storage.SHARED_FILES:
            _bind(claim, volume)
        if volume["status"]["phase"] == "Bound" or storage is Storage.LOCAL:
            yield volume
        yield claim


def _volume(name: str, storage: Storage, machine: Machine) -> Object:
    spec = claim_spec(storage)
    spec["capacity"] = spec.pop("resources")["requests"]
    if storage is Storage.LOCAL:
        spec["local"] = {"path": f"/mnt/{name}"}
        spec["nodeAffinity"] = {"required": node_selector(HOSTNAME, machine.name)}
    elif storage is Storage.SHARED_FILES:
        spec["csi"] = {"driver": FILES_DRIVER, "volumeHandle": name}
    else:
        spec["csi"] = {"driver": DISK_DRIVER, "volumeHandle": name}
        spec["nodeAffinity"] = {"required": node_selector(ZONE, machine.zone)}
    return new_object("PersistentVolume", name, spec=spec, status={"phase": "Available"})


def _bind(claim: Object, volume: Object) -> None:
    reference = {field: claim["metadata"][field] for field in ("namespace", "name", "uid")}
    volume["spec"]["claimRef"] = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **reference}
    volume["status"] = {"phase": "Bound"}
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    claim["spec"]["volumeName"] = volume["metadata"]["name"]
    claim["status"] = {"phase": "Bound", "accessModes": [*claim["spec"]["accessModes"]], "capacity": {"storage": SIZE}}
