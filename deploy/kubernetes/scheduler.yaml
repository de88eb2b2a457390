apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduler}
spec:
  replicas: 2  # one stands by
  selector:
    matchLabels: {app: muster-scheduler}
  template:
    metadata:
      labels: {app: muster-scheduler}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: scheduler
          image: muster
          args: ["scheduler", "--http", "0.0.0.0:8765"]
          envFrom:
            - secretRef: {name: muster}
          ports: [{name: http, containerPort: 8765}]
          readinessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 250m, memory: 300Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: scheduler
  labels: {app: muster-scheduler}
spec:
  selector: {app: muster-scheduler}
  ports: [{name: http, port: 8765}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: scheduler}
spec:
  selector:
    matchLabels: {app: muster-scheduler}
  endpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: {name: muster, key: MUSTER_TOKEN}
