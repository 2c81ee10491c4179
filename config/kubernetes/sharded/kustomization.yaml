# Replicas that each work on a share of the shards, and stand by for the rest.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [stateful-set.yaml]
components:
  - ../components/common
  - ../components/service
  - ../components/shards
  # - ../components/pod-monitor
# Keeps the count in --replica equal to spec.replicas.
replacements:
  - source: {kind: StatefulSet, fieldPath: spec.replicas}
    targets:
      - select: {kind: StatefulSet}
        fieldPaths: [spec.template.spec.containers.0.args.2]
        options: {delimiter: /, index: 1}
