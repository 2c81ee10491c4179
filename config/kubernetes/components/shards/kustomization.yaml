# Splits each queue into shards.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: StatefulSet|Job}
    patch: |-
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: any
      spec:
        template:
          spec:
            containers:
              - name: bulkhop
                env:
                  - {name: BULKHOP_QUEUE_SHARDS, value: "6"}
                  # Every message about one document must have the same value here.
                  - {name: BULKHOP_QUEUE_SHARD_BY, value: header.id}
                  # For each shard, and the last replica left works on them all.
                  - {name: BULKHOP_BATCH_MAX_MEMORY, value: 32MB}
