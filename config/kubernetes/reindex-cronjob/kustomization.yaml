# The reindex Job, on a schedule.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../reindex-job, cron-job.yaml]
replacements:
  - source: {kind: Job, fieldPath: spec}
    targets:
      - select: {kind: CronJob}
        fieldPaths: [spec.jobTemplate.spec]
        options: {create: true}
# The Job is only the pattern: this keeps it out of the output.
patches:
  - patch: |-
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: bulkhop-reindex
        annotations: {config.kubernetes.io/local-config: "true"}
