# Will it survive? The web replicas come back elsewhere, but the ledger's disk is in zone-a.
#   kubeplace simulate instances/will-it-survive.yaml --lose-each topology.kubernetes.io/zone
apiVersion: v1
kind: Node
metadata: {name: a-1, labels: {kubernetes.io/hostname: a-1, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: b-1, labels: {kubernetes.io/hostname: b-1, topology.kubernetes.io/zone: zone-b}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: c-1, labels: {kubernetes.io/hostname: c-1, topology.kubernetes.io/zone: zone-c}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk-1}
spec:
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disk.example.com, volumeHandle: disk-1}
  claimRef: {namespace: default, name: ledger-data}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: ledger-data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}, volumeName: disk-1}
status: {phase: Bound}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: ledger}
  spec:
    replicas: 1
    selector: {matchLabels: {app: ledger}}
    template:
      metadata: {labels: {app: ledger}}
      spec: &spec
        volumes: [{name: data, persistentVolumeClaim: {claimName: ledger-data}}]
        containers: [{name: main, image: ledger, resources: {requests: {cpu: 1, memory: 4Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata:
    name: ledger-0
    labels: {app: ledger}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ledger, controller: true}]
  spec: {<<: *spec, nodeName: a-1}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: web}
  spec:
    replicas: 3
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &spec
        containers: [{name: main, image: web, resources: {requests: {cpu: 1, memory: 2Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: web-0
    labels: {app: web}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
  spec: {<<: *spec, nodeName: a-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-1}, spec: {<<: *spec, nodeName: b-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-2}, spec: {<<: *spec, nodeName: c-1}}
