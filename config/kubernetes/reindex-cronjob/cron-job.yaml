apiVersion: batch/v1
kind: CronJob
metadata:
  name: bulkhop-reindex
spec:
  schedule: 0 3 * * 0
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
