apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # a patch: its target decides the kind and the name
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set BULKHOP_* variables
      terminationGracePeriodSeconds: 40 # longer than shutdown.timeout
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bulkhop
          image: bulkhop
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi} # batch.max_memory applies to each queue and shard
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/bulkhop, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: bulkhop}
        - name: secrets
          secret: {secretName: bulkhop, defaultMode: 288} # 0440
        - name: tmp # messages past batch.max_memory wait here
          emptyDir: {}
