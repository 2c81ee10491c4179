apiVersion: apps/v1
kind: Deployment
metadata:
  name: bulkhop
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      containers:
        - name: bulkhop
          args: [run, -c, /etc/bulkhop/bulkhop.conf]
