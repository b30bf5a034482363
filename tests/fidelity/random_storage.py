"""Random volumes of every kind, with the objects behind them."""

from tests.support.builders import HOST, ZONE, claim, kube, node_selector, storage_class

ZONES = A, B, C = ("us-east1-a", "us-east1-b", "us-east1-c")
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
EBS_ZONE = "topology.ebs.csi.aws.com/zone"
DISK, TRACKED = "disk.example.com", "tracked.example.com"
LIMITED = (
    DISK,
    "ebs.csi.aws.com",
    "pd.csi.storage.gke.io",
    "pxd.portworx.com",
    "disk.csi.azure.com",
    "cinder.csi.openstack.org",
)
DELETED = "2026-01-01T00:00:00Z"


class RandomStorage:
    def __init__(self, dice, version, node_names):
        self.dice, self.version, self.node_names = dice, version, node_names
        self._shared = {}
        # Which of two equal volumes a claim takes is arbitrary, so all sizes differ.
        self._sizes = iter(dice.sample(range(1000, 9000), 2000))
        self.objects = [*self._classes(), *self._csi_nodes()]
        for _ in range(2 * len(node_names)):
            self._open_volume()

    def _classes(self):
        dice = self.dice
        allowed = [
            {"matchLabelExpressions": [{"key": ZONE, "values": [A, B]}, {"key": "pool", "values": ["a"]}]},
            {"matchLabelExpressions": [{"key": "rack", "values": ["r1"]}]},
        ]
        yield storage_class("anywhere", DISK)
        yield storage_class("zonal", DISK, allowedTopologies=allowed)
        yield storage_class("mixed", DISK, allowedTopologies=allowed[1:])
        yield storage_class("local", "kubernetes.io/no-provisioner")
        yield storage_class("in-tree", dice.one("kubernetes.io/aws-ebs", "kubernetes.io/portworx-volume"))
        yield storage_class("tracked", TRACKED)
        yield storage_class("immediate", DISK, volumeBindingMode="Immediate")
        yield kube("CSIDriver", TRACKED, spec={"storageCapacity": True})
        for zone in (*ZONES, None):
            where = {"nodeTopology": {"matchLabels": {ZONE: zone}}} if zone else {}
            size = {"capacity": dice.one("2Gi", "5Gi", "20Gi")} | dice.maybe(0.3, maximumVolumeSize="3Gi")
            yield kube(
                "CSIStorageCapacity", zone or "none", namespace="red", storageClassName="tracked", **where, **size
            )

    def _csi_nodes(self):
        dice = self.dice
        for name in self.node_names:
            drivers = [
                {"name": driver, "nodeID": name} | dice.maybe(0.8, allocatable={"count": dice.randint(0, 4)})
                for driver in dice.some(LIMITED, 4, 6)
            ]
            plugins = dice.some(("aws-ebs", "gce-pd", "cinder", "portworx-volume"), 0, 4)
            migrated = {"storage.alpha.kubernetes.io/migrated-plugins": ",".join(f"kubernetes.io/{p}" for p in plugins)}
            if dice.chance(0.85):
                yield kube("CSINode", name, annotations=migrated if plugins else None, spec={"drivers": drivers})

    def _name(self, prefix):
        return f"{prefix}-{len(self.objects)}"

    def _add_volume(self, labels=None, phase="Available", **spec):
        name = self._name("pv")
        spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": f"{next(self._sizes)}Mi"}} | spec
        self.objects.append(kube("PersistentVolume", name, labels=labels, spec=spec, status={"phase": phase}))
        return self.objects[-1]

    def _affinity(self):
        dice = self.dice
        required = dice.one(
            node_selector(HOST, dice.choice(self.node_names)),
            *(node_selector(key, *dice.some(ZONES)) for key in (ZONE, ZONE, ZONE, BETA_ZONE)),
        )
        term = required["nodeSelectorTerms"][0]
        term["matchExpressions"] += [{"key": BETA_REGION, "operator": "In", "values": ["east"]}] * dice.chance(0.1)
        term |= dice.maybe(0.1, matchFields=[{"key": "metadata.name", "operator": "In", "values": ["absent"]}])
        return {"nodeAffinity": {"required": required}}

    def _static_source(self, class_name):
        if class_name == "local":
            return {"local": {"path": "/data"}} | self._affinity()
        return {"csi": {"driver": DISK, "volumeHandle": self._name("disk")}} | self.dice.maybe(0.9, **self._affinity())

    def _open_volume(self):
        dice, class_name = self.dice, self.dice.one("local", "local", "mixed")
        volume = self._add_volume(
            dice.maybe(0.4, speed="fast"),
            dice.one(*["Available"] * 9, "Released"),
            storageClassName=class_name,
            **self._static_source(class_name),
            **dice.maybe(0.1, volumeMode="Block"),
            **dice.maybe(0.3, accessModes=["ReadWriteOnce", "ReadWriteMany"]),
            **dice.maybe(0.1 * (self.version >= (1, 34) and class_name == "mixed"), volumeAttributesClassName="gold"),
        )
        volume["metadata"] |= dice.maybe(0.07, deletionTimestamp=DELETED)

    def _in_tree(self, name):
        read_only = self.dice.maybe(0.5, readOnly=True)
        return self.dice.one(
            {"awsElasticBlockStore": {"volumeID": self.dice.one(f"vol-{name}", f"aws://{A}/vol-{name}"), **read_only}},
            {"gcePersistentDisk": {"pdName": name, **read_only}},
            {"cinder": {"volumeID": name}},
            {"portworxVolume": {"volumeID": name}},
            {"azureDisk": {"kind": "Managed", "diskName": name, "diskURI": f"/subscriptions/s/disks/{name}"}},
        )

    def _inline(self):
        dice, name = self.dice, self.dice.one("a", "b")
        read_only = dice.maybe(0.5, readOnly=True)
        return dice.one(
            self._in_tree(name),
            self._in_tree(name),
            {"iscsi": {"targetPortal": "10.0.0.9", "iqn": f"iqn.2001-04.com.example:{name}", "lun": 0, **read_only}},
            {"rbd": {"monitors": dice.some(("m1", "m2", "m3")), "image": "a", "pool": name, **read_only}},
            dice.one({"csi": {"driver": DISK}}, {"emptyDir": {}}),
        )

    def _bound(self, name, namespace, node):
        dice = self.dice
        handle = self._name("disk")
        source = dice.one(
            *[{"csi": {"driver": DISK, "volumeHandle": handle}}] * 2, self._in_tree(dice.one("a", handle))
        )
        zones = dice.one(A, B, f"{A}__{C}", f"{B}__{C}")
        malformed = [{ZONE: f"{A}____{B}"}] * ("csi" in source)
        labels = dice.maybe(0.4, **dice.one({ZONE: zones}, {BETA_ZONE: zones}, {REGION: "east"}, *malformed))
        reference = {"claimRef": {"namespace": namespace, "name": name}}
        volume = self._add_volume(labels, "Bound", **source, **reference, **dice.maybe(0.5, **self._affinity()))
        volume_name = volume["metadata"]["name"]
        if dice.chance(0.4):
            spec = {"attacher": DISK, "nodeName": node or dice.choice(self.node_names)}
            spec["source"] = {"persistentVolumeName": volume_name}
            self.objects.append(kube("VolumeAttachment", self._name("attachment"), spec=spec))
        modes = dice.maybe(0.2, accessModes=["ReadWriteOncePod"])
        return claim(name, namespace=namespace, volume=volume_name, **modes)

    def _delayed(self, name, namespace):
        dice = self.dice
        class_name = dice.one("anywhere", "zonal", "mixed", "mixed", "local", "local", "in-tree", "tracked", "tracked")
        spec = dice.maybe(0.15, selector={"matchLabels": {"speed": "fast"}}) | dice.maybe(0.05, volumeMode="Block")
        spec |= dice.maybe(0.15, accessModes=["ReadWriteMany"])
        item = claim(name, dice.one("1Gi", "2500Mi", "4Gi"), namespace=namespace, storageClassName=class_name, **spec)
        if dice.chance(0.12):
            item["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": dice.choice(self.node_names)}
        elif class_name != "tracked" and dice.chance(0.1):
            # With StorageCapacityScoring on, kube-scheduler crashes on a tracked claim without storageClassName.
            item["metadata"]["annotations"] = {"volume.beta.kubernetes.io/storage-class": class_name}
            del item["spec"]["storageClassName"]
        if class_name in ("local", "mixed") and dice.chance(0.25):
            reference = {"claimRef": {"namespace": namespace, "name": name}}
            self._add_volume(storageClassName=class_name, **self._static_source(class_name), **reference)
        return item

    def _faulty(self, name, namespace):
        dice = self.dice
        lost = claim(name, namespace=namespace, volume="gone") | {"status": {"phase": "Lost"}}
        deleted = claim(name, namespace=namespace, storageClassName="anywhere")
        deleted["metadata"]["deletionTimestamp"] = DELETED
        return dice.one(
            None,
            lost,
            deleted,
            claim(name, namespace=namespace, volume="gone", storageClassName="anywhere"),
            claim(name, namespace=namespace, storageClassName="immediate"),
            claim(name, namespace=namespace),
            claim(name, namespace=namespace, volume="gone"),
            claim(name, namespace=namespace, volumeName="gone"),
            claim(name, namespace=namespace, storageClassName="unknown"),
        )

    def volumes(self, pod_name, namespace, node):
        """The pod's volumes, and whether any of them waits for its first consumer."""
        dice, volumes, waits = self.dice, {}, False
        for index in range(dice.one(1, 1, 2, 3)):
            kind = dice.one(
                *["inline", "bound", "bound", "shared"] * 3, *([] if node else ["delayed"] * 7 + ["faulty"] * 2)
            )
            shared = self._shared.setdefault(namespace, [])
            if kind == "inline":
                volumes[index] = self._inline()
                continue
            if kind == "shared" and shared:
                item = dice.choice(shared)
                name, delayed = item["metadata"]["name"], "volumeName" not in item["spec"]
                # No cluster runs a pod with an unbound claim.
                if not (node and delayed):
                    volumes[name], waits = {"persistentVolumeClaim": {"claimName": name}}, waits or delayed
                continue
            ephemeral = not node and dice.chance(0.6 if kind == "faulty" else 0.15)
            name = f"{pod_name}-v{len(volumes)}"
            make = {"delayed": self._delayed, "faulty": self._faulty}.get(kind)
            item = make(name, namespace) if make else self._bound(name, namespace, node)
            waits |= kind == "delayed"
            if ephemeral:
                volumes[name] = {"ephemeral": {"volumeClaimTemplate": {"spec": claim(name)["spec"]}}}
                if item and dice.chance(0.93):
                    item["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": pod_name, "controller": True}]
            else:
                volumes[name] = {"persistentVolumeClaim": {"claimName": name}}
                # With no volume controller here, a claim that took a volume stays half bound, so none is shared.
                if kind != "faulty" and (kind != "delayed" or item["spec"].get("storageClassName") == "zonal"):
                    shared.append(item)
            self.objects += [item] if item else []
        return [{"name": f"v{index}", **source} for index, source in enumerate(volumes.values())], waits
