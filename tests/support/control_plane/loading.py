"""Puts a snapshot's objects into a control plane, and takes them out again."""

from collections import defaultdict

from tests.support.control_plane.api import KINDS, ApiFailure, object_key, path_of
from tests.support.control_plane.kubelets import READY

# Each stage refers only to objects of earlier ones.
_STAGES = (
    ("Namespace", "PriorityClass", "RuntimeClass", "StorageClass", "CSIDriver", "PersistentVolume", "Node"),
    ("CSINode", "CSIStorageCapacity", "Service", "VolumeAttachment", "ResourceClaim", "Deployment"),
    ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "PersistentVolumeClaim"),
    ("Pod",),
    ("PodDisruptionBudget",),
)
_COPIED_METADATA = ("name", "namespace", "generateName", "labels", "annotations")
_BUILT_IN = ("system-cluster-critical", "system-node-critical", "default/kubernetes")


def load(api, objects, uids):
    """Creates the objects with their statuses. `uids` maps (kind, key) to what the server gave, and grows."""
    by_kind = defaultdict(list)
    for item in objects:
        if item["kind"] in KINDS and object_key(item) not in _BUILT_IN:
            scope = {"namespace": "default"} if KINDS[item["kind"]][2] else {}
            by_kind[item["kind"]].append({**item, "metadata": scope | item["metadata"]})
    used = {item["metadata"].get("namespace") for items in by_kind.values() for item in items} - {None}
    known = {object_key(item) for item in by_kind["Namespace"]} | {key for kind, key in uids if kind == "Namespace"}
    by_kind["Namespace"] += [{"kind": "Namespace", "metadata": {"name": name}} for name in used - known]
    for stage in _STAGES:
        api.each(lambda item: _create(api, item, uids), [item for kind in stage for item in by_kind[kind]])


def _create(api, item, uids):
    kind, key = item["kind"], object_key(item)
    fresh = {**item, "metadata": _metadata(item["metadata"], uids)}
    if kind == "PersistentVolume" and (claim := item["spec"].get("claimRef")):
        fresh["spec"] = item["spec"] | {"claimRef": {"namespace": claim["namespace"], "name": claim["name"]}}
    if kind == "Service":
        fresh["spec"] = {"selector": item["spec"].get("selector"), "clusterIP": "None"}
    if kind == "Job":
        fresh["spec"] = item["spec"] | {"manualSelector": "selector" in item["spec"]}
    try:
        created = api.create(fresh)
    except ApiFailure as failure:
        if kind != "Namespace" or failure.status != 409:
            raise
        created = api.request("PUT", path_of(kind, key), {"metadata": fresh["metadata"]})
    uids[kind, key] = created["metadata"]["uid"]
    if kind == "PersistentVolumeClaim" and ("PersistentVolume", volume := item["spec"].get("volumeName")) in uids:
        # The binder declares a bound claim Lost if its volume does not hold the claim's uid.
        claim = {field: created["metadata"][field] for field in ("namespace", "name", "uid")}
        api.patch("PersistentVolume", volume, {"spec": {"claimRef": claim}})
    if status := _status(item, created):
        api.patch(kind, key, {"status": status}, "status")
    if kind == "Pod" and item["metadata"].get("deletionTimestamp"):
        api.delete(kind, key, grace=3600)


def _metadata(metadata, uids):
    fresh = {field: metadata[field] for field in _COPIED_METADATA if field in metadata}
    fresh["ownerReferences"] = [
        {
            "apiVersion": KINDS.get(owner["kind"], ["example.com/v1"])[0],
            **owner,
            "uid": uids.get((owner["kind"], f"{metadata.get('namespace')}/{owner['name']}"))
            or owner.get("uid", "missing"),
        }
        for owner in metadata.get("ownerReferences", [])
    ]
    return fresh


def _status(item, created):
    """The status that creation dropped."""
    status = item.get("status")
    if item["kind"] in ("Node", "Namespace", "Service", "Job"):
        return None
    if item["kind"] == "Pod":
        if not item["spec"].get("nodeName"):
            return {field: status[field] for field in ("nominatedNodeName",) if field in (status or {})}
        return {field: value for field, value in (status or READY).items() if field != "qosClass"}
    if status and "observedGeneration" in status:
        return status | {"observedGeneration": created["metadata"].get("generation", 1)}
    return status


def wipe(api):
    """Deletes whatever `load` and the controllers create, but for namespaces. Owners go before their pods."""
    kinds = [kind for stage in _STAGES for kind in stage if kind not in ("Namespace", "Node")]
    for kind in [*kinds, "ControllerRevision", "Event", "Node"]:
        items = [item for item in api.list(kind) if object_key(item) not in _BUILT_IN]
        for item in items:
            if item["metadata"].get("finalizers"):
                api.patch(kind, object_key(item), {"metadata": {"finalizers": None}})
        if kind in ("PriorityClass", "Service"):
            keys = {object_key(item) for item in items}
        else:
            keys = {object_key(item).rpartition("/")[0] + "/" for item in items}
        for key in keys:
            api.delete(kind, key)
