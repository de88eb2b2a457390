# Redis's lists hold only what the present workers can take, so their length says nothing of the
# work that waits. muster_backlog_units does; both schedulers report it, hence max().
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: cpu-worker}
spec:
  scaleTargetRef: {name: cpu-worker}
  minReplicaCount: 1
  maxReplicaCount: 50
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(muster_backlog_units{queue="cpu"})
        threshold: "20"  # units a pod
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: gpu-worker}
spec:
  scaleTargetRef: {name: gpu-worker}
  minReplicaCount: 0
  maxReplicaCount: 4
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(muster_backlog_units{queue="gpu"})
        threshold: "50"
