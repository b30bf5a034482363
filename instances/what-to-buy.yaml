# What should I buy? Two workers wait. One large node holds both, and costs less than two small ones.
#   kubeplace solve instances/what-to-buy.yaml --prices instances/prices.csv --spare small=2 --spare large=2
apiVersion: v1
kind: Node
metadata: {name: small-1, labels: {kubernetes.io/hostname: small-1, node.kubernetes.io/instance-type: small}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: large-1, labels: {kubernetes.io/hostname: large-1, node.kubernetes.io/instance-type: large}}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
# Each new node runs this too.
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: logs}
  spec:
    selector: {matchLabels: {app: logs}}
    template:
      metadata: {labels: {app: logs}}
      spec: &spec
        containers: [{name: main, image: logs, resources: {requests: {cpu: 500m, memory: 512Mi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: logs-0
    labels: {app: logs}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
  spec: {<<: *spec, nodeName: small-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: logs-1}, spec: {<<: *spec, nodeName: large-1}}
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
        containers: [{name: main, image: web, resources: {requests: {cpu: 3, memory: 4Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &meta
    name: web-0
    labels: {app: web}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
  spec: {<<: *spec, nodeName: small-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-1}, spec: {<<: *spec, nodeName: large-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *meta, name: web-2}, spec: {<<: *spec, nodeName: large-1}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 2
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      containers: [{name: main, image: worker, resources: {requests: {cpu: 3, memory: 8Gi}}}]
