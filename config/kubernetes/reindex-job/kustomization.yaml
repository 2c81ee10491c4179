# Rebuilds the index once, while the consumers keep running.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml, consumers]
components:
  - ../components/common
# Whatever components or patches set for the consumers, such as versions or shards, holds here too.
replacements:
  - source: {group: apps, fieldPath: spec.template.spec.containers.0.env}
    targets:
      - select: {kind: Job}
        fieldPaths: [spec.template.spec.containers.0.env]
        options: {create: true}
