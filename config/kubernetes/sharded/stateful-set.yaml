apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bulkhop
spec:
  replicas: 3
  podManagementPolicy: Parallel
  serviceName: bulkhop
  template:
    spec:
      containers:
        - name: bulkhop
          args: [run, --replica, $(POD_NAME)/REPLICAS, -c, /etc/bulkhop/bulkhop.conf]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
---
apiVersion: v1
kind: Service
metadata:
  name: bulkhop
spec:
  clusterIP: None
  publishNotReadyAddresses: true # /status matters most when a pod is not ready
  selector: {app.kubernetes.io/name: bulkhop}
  ports:
    - {name: admin, port: 9464, targetPort: admin}
