apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: bulkhop
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhop}
  podMetricsEndpoints:
    - {port: admin, path: /metrics, interval: 30s}
