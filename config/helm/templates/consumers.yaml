{{- include "bulkhop.check" . -}}
{{- $sharded := false -}}
{{- range include "bulkhop.queues" . | fromJsonArray -}}
  {{- $sharded = or $sharded (gt (int .shards) 1) -}}
{{- end -}}
{{- $args := list "run" "-c" "/etc/bulkhop/bulkhop.conf" -}}
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $sharded }}
{{ include "bulkhop.metadata" (dict "root" .) }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  {{- if $sharded }}
  {{- $args = concat $args (list "--replica" (printf "$(POD_NAME)/%d" (max 1 .Values.replicas))) }}
  podManagementPolicy: Parallel
  serviceName: {{ include "bulkhop.name" . }}
  {{- else }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "bulkhop.selector" . | nindent 6 }}
  template: {{- include "bulkhop.pod" (dict "root" . "component" "consumer" "args" $args) | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "bulkhop.metadata" (dict "root" .) }}
spec:
  maxUnavailable: 1
  # While the broker or the engine is down no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "bulkhop.selector" . | nindent 6 }}
{{- if $sharded }}
---
apiVersion: v1
kind: Service
{{ include "bulkhop.metadata" (dict "root" .) }}
spec:
  clusterIP: None
  ipFamilyPolicy: PreferDualStack
  publishNotReadyAddresses: true # /status matters most when a pod is not ready
  selector: {{- include "bulkhop.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 9464, targetPort: admin}
{{- end }}
