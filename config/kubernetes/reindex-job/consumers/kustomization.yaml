# The consumers, only for the Job to copy their environment.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../deployment # or ../../sharded
commonAnnotations:
  config.kubernetes.io/local-config: "true" # keeps them out of the output
patches:
  - patch: |-
      $patch: delete
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: bulkhop
