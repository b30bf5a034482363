# How many restarts is it worth? The first node is freed by one move, and each further one takes more.
#   kubeplace rebalance instances/restarts.yaml --goal consolidate --prices instances/prices.csv --curve
apiVersion: v1
kind: Node
metadata:
  name: a-1
  labels: {kubernetes.io/hostname: a-1, topology.kubernetes.io/zone: zone-a, node.kubernetes.io/instance-type: large}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: a-2
  labels: {kubernetes.io/hostname: a-2, topology.kubernetes.io/zone: zone-a, node.kubernetes.io/instance-type: large}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: a-3
  labels: {kubernetes.io/hostname: a-3, topology.kubernetes.io/zone: zone-a, node.kubernetes.io/instance-type: large}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: b-1
  labels: {kubernetes.io/hostname: b-1, topology.kubernetes.io/zone: zone-b, node.kubernetes.io/instance-type: large}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: b-2
  labels: {kubernetes.io/hostname: b-2, topology.kubernetes.io/zone: zone-b, node.kubernetes.io/instance-type: large}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: b-3
  labels: {kubernetes.io/hostname: b-3, topology.kubernetes.io/zone: zone-b, node.kubernetes.io/instance-type: large}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: web}
  spec:
    replicas: 10
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &spec
        containers: [{name: main, image: web, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: web-0
    labels: {app: web}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
  spec: {<<: *spec, nodeName: a-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-1}, spec: {<<: *spec, nodeName: a-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-2}, spec: {<<: *spec, nodeName: a-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-3}, spec: {<<: *spec, nodeName: b-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-4}, spec: {<<: *spec, nodeName: b-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-5}, spec: {<<: *spec, nodeName: b-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-6}, spec: {<<: *spec, nodeName: b-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-7}, spec: {<<: *spec, nodeName: b-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-8}, spec: {<<: *spec, nodeName: b-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-9}, spec: {<<: *spec, nodeName: b-2}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: api}
  spec:
    replicas: 6
    selector: {matchLabels: {app: api}}
    template:
      metadata: {labels: {app: api}}
      spec: &spec
        containers: [{name: main, image: api, resources: {requests: {cpu: 1, memory: 2Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: api-0
    labels: {app: api}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
  spec: {<<: *spec, nodeName: a-3}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: api-1}, spec: {<<: *spec, nodeName: a-3}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: api-2}, spec: {<<: *spec, nodeName: a-3}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: api-3}, spec: {<<: *spec, nodeName: a-3}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: api-4}, spec: {<<: *spec, nodeName: b-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: api-5}, spec: {<<: *spec, nodeName: b-2}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec: {maxUnavailable: 2, selector: {matchLabels: {app: api}}}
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
  spec: {<<: *spec, nodeName: b-3}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: vault-1}, spec: {<<: *spec, nodeName: b-3}}
---
# This budget keeps b-3.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: vault}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: vault}}}
