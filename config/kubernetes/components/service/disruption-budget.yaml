apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bulkhop
spec:
  maxUnavailable: 1
  # While the broker or the engine is down no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhop}
