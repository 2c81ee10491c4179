# One active consumer and a hot standby.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml]
components:
  - ../components/common
  - ../components/service
  # - ../components/pod-monitor
  # - ../components/keda
