# Budgets: a disruption budget limits how many pods go at once, so the drain takes three waves.
#   kubeplace rebalance instances/budgets.yaml --goal fit --drain old
apiVersion: v1
kind: Node
metadata: {name: old, labels: {kubernetes.io/hostname: old}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: new, labels: {kubernetes.io/hostname: new}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: queue}
  spec:
    replicas: 3
    selector: {matchLabels: {app: queue}}
    template:
      metadata: {labels: {app: queue}}
      spec: &spec
        containers: [{name: main, image: queue, resources: {requests: {cpu: 1, memory: 2Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: queue-0
    labels: {app: queue}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: queue, controller: true}]
  spec: {<<: *spec, nodeName: old}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: queue-1}, spec: {<<: *spec, nodeName: old}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: queue-2}, spec: {<<: *spec, nodeName: old}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: queue}}}
