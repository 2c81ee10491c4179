# What the pods of `bulkhop run` add: the admin port, probes and a disruption budget.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [disruption-budget.yaml]
patches:
  - path: pod.yaml
    target: {kind: Deployment|StatefulSet}
