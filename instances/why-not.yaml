# Why not? The indexer needs an SSD and three cores. The only SSD node is held by pods that may not be evicted.
#   kubeplace explain instances/why-not.yaml --pod default/indexer-0
apiVersion: v1
kind: Node
metadata: {name: ssd-1, labels: {kubernetes.io/hostname: ssd-1, disk: ssd}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: hdd-1, labels: {kubernetes.io/hostname: hdd-1}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: hdd-2, labels: {kubernetes.io/hostname: hdd-2}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: vault}
  spec:
    replicas: 2
    selector: {matchLabels: {app: vault}}
    template:
      metadata: {labels: {app: vault}}
      spec: &spec
        containers: [{name: main, image: vault, resources: {requests: {cpu: 1, memory: 2Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: vault-0
    labels: {app: vault}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: vault, controller: true}]
  spec: {<<: *spec, nodeName: ssd-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: vault-1}, spec: {<<: *spec, nodeName: ssd-1}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: vault}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: vault}}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: web}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &spec
        containers: [{name: main, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: web-0
    labels: {app: web}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
  spec: {<<: *spec, nodeName: ssd-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-1}, spec: {<<: *spec, nodeName: hdd-1}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: indexer}
spec:
  replicas: 1
  selector: {matchLabels: {app: indexer}}
  template:
    metadata: {labels: {app: indexer}}
    spec:
      nodeSelector: {disk: ssd}
      containers: [{name: main, image: indexer, resources: {requests: {cpu: 3, memory: 4Gi}}}]
