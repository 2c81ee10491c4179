apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # a patch: its target decides the kind and the name
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhop}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bulkhop}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhop}
      containers:
        - name: bulkhop
          env:
            - {name: BULKHOP_ADMIN_LISTEN, value: ":9464"} # IPv4, and IPv6 if the node has it
          ports:
            - {name: admin, containerPort: 9464}
          livenessProbe: # depends on no server, so an outage restarts nothing
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe: # stops the rollout of settings that do not work
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
