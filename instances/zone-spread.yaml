# Zone spread: zone-c is back after an outage, and nothing moves the replicas there.
#   kubeplace rebalance instances/zone-spread.yaml --goal repair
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
kind: List
items:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: web}
  spec:
    replicas: 6
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &spec
        topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
        containers: [{name: main, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: web-0
    labels: {app: web}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
  spec: {<<: *spec, nodeName: a-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-1}, spec: {<<: *spec, nodeName: a-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-2}, spec: {<<: *spec, nodeName: a-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-3}, spec: {<<: *spec, nodeName: b-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-4}, spec: {<<: *spec, nodeName: b-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-5}, spec: {<<: *spec, nodeName: b-1}}
