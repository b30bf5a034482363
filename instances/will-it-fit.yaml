# Will it fit? Six cores are free, two on each node, and the new Deployment needs three together.
#   kubeplace compare instances/will-it-fit.yaml --goal fit
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}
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
        containers: [{name: main, image: web, resources: {requests: {cpu: 1, memory: 2Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: web-0
    labels: {app: web}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
  spec: {<<: *spec, nodeName: node-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-1}, spec: {<<: *spec, nodeName: node-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-2}, spec: {<<: *spec, nodeName: node-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-3}, spec: {<<: *spec, nodeName: node-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-4}, spec: {<<: *spec, nodeName: node-3}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-5}, spec: {<<: *spec, nodeName: node-3}}
---
# The new workload. It could as well be in a file of its own, beside a snapshot.
apiVersion: apps/v1
kind: Deployment
metadata: {name: reports}
spec:
  replicas: 1
  selector: {matchLabels: {app: reports}}
  template:
    metadata: {labels: {app: reports}}
    spec:
      containers: [{name: main, image: reports, resources: {requests: {cpu: 3, memory: 6Gi}}}]
