# Pod affinity: the renderers must join the cache, so the cache must take the node with room for all.
# The scheduler follows the cache's own preference for the small node.
#   kubeplace compare instances/pod-affinity.yaml
apiVersion: v1
kind: Node
metadata: {name: small, labels: {kubernetes.io/hostname: small, disk: ssd}}
status: {allocatable: {cpu: 2, memory: 8Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: large, labels: {kubernetes.io/hostname: large}}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  replicas: 1
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 100, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}}
      containers: [{name: main, image: cache, resources: {requests: {cpu: 1, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: renderer}
spec:
  replicas: 3
  selector: {matchLabels: {app: renderer}}
  template:
    metadata: {labels: {app: renderer}}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
      containers: [{name: main, image: renderer, resources: {requests: {cpu: 2, memory: 4Gi}}}]
