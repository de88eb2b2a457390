apiVersion: apps/v1
kind: Deployment
metadata: {name: cpu-worker}
spec:
  selector:
    matchLabels: {app: muster-cpu-worker}
  template:
    metadata:
      labels: {app: muster-cpu-worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      terminationGracePeriodSeconds: 120  # to finish or checkpoint the running units
      containers:
        - name: worker
          image: muster
          args: ["worker", "--concurrency", "2"]
          envFrom:
            - secretRef: {name: muster}
          startupProbe:
            exec: {command: [muster, worker, --check, --queue, cpu]}
            timeoutSeconds: 20
            failureThreshold: 30
          livenessProbe:
            exec: {command: [muster, worker, --check, --queue, cpu]}
            periodSeconds: 30
            timeoutSeconds: 20
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu-worker}
spec:
  selector:
    matchLabels: {app: muster-gpu-worker}
  template:
    metadata:
      labels: {app: muster-gpu-worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      terminationGracePeriodSeconds: 120
      containers:
        - name: worker
          image: muster-cuda
          args: ["worker", "--queue", "gpu"]
          envFrom:
            - secretRef: {name: muster}
          startupProbe:
            exec: {command: [muster, worker, --check, --queue, gpu]}
            timeoutSeconds: 20
            failureThreshold: 60  # the GPU's trials come first
          livenessProbe:
            exec: {command: [muster, worker, --check, --queue, gpu]}
            periodSeconds: 30
            timeoutSeconds: 20
          resources:
            requests: {cpu: "1", memory: 8Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
