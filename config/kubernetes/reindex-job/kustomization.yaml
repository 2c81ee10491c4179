# Rebuilds the index once, while the consumers keep running.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml]
components:
  - ../components/common
  # - ../components/shards # if the consumers are sharded
