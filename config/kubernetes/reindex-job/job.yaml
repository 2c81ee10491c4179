apiVersion: batch/v1
kind: Job
metadata:
  name: bulkhop-reindex
spec:
  backoffLimit: 6 # each new pod resumes the run
  podReplacementPolicy: Failed # but not before the old one has ended
  podFailurePolicy:
    rules:
      - action: Ignore # an eviction does not count as a failure
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob # wrong usage or settings
        onExitCodes: {operator: In, values: [2]}
  ttlSecondsAfterFinished: 604800
  template:
    metadata:
      labels: {app.kubernetes.io/name: bulkhop-reindex}
    spec:
      restartPolicy: Never
      containers:
        - name: bulkhop
          args: [reindex, run, -c, /etc/bulkhop/bulkhop.conf, --from, "stream:products.history"]
