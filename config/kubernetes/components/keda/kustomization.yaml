# Needs KEDA. Scales the Deployment with the depth of the queue.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scaled-object.yaml]
patches:
  # More replicas help only if they compete, and that is safe only with versions.
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: bulkhop
      spec:
        replicas: null
        template:
          spec:
            containers:
              - name: bulkhop
                env:
                  - {name: BULKHOP_QUEUE_ORDERED, value: "false"}
                  - {name: BULKHOP_MAPPING_VERSION, value: "{/revision}"}
