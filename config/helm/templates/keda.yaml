{{- /* The {name, key} of the Secret that has the broker's URL, as JSON. */ -}}
{{- define "bulkhop.brokerSecret" -}}
  {{- $broker := .Values.settings.broker | default dict -}}
  {{- $found := dict -}}
  {{- range (include "bulkhop.inputs" . | fromJson).variables -}}
    {{- if and (has .setting (list "broker.url" "broker.url.0")) (not $broker.url_file) -}}
      {{- $found = .secretKeyRef -}}
    {{- end -}}
  {{- end -}}
  {{- range .Values.secretMounts -}}
    {{- if eq (dir (toString $broker.url_file)) (printf "/secrets/%s" .) -}}
      {{- $found = dict "name" . "key" (base $broker.url_file) -}}
    {{- end -}}
  {{- end -}}
  {{- if or (not $found) $broker.username $broker.password $broker.password_file $broker.tls -}}
    {{- fail "KEDA needs more than a broker URL in a Secret here: name a TriggerAuthentication in keda.authentication" -}}
  {{- end -}}
  {{- toJson $found -}}
{{- end -}}

{{- $keda := .Values.keda }}
{{- if $keda.enabled }}
{{- $name := include "bulkhop.name" . }}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}
  {{- fail "keda.minReplicas is above keda.maxReplicas" }}
{{- end }}
{{- $queues := include "bulkhop.queues" . | fromJsonArray }}
{{- $active := list }}
{{- range $queues }}
  {{- if or (ne (toString .ordered) "false") (gt (int .shards) 1) }}
    {{- fail (printf "keda: more replicas help only if they compete, so the queue %s needs `ordered: false`, a mapping.version and no shards" .name) }}
  {{- else if not .paused }}
    {{- $active = append $active . }}
  {{- end }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "bulkhop.metadata" (dict "root" .) }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  minReplicaCount: {{ int $keda.minReplicas }}
  # The backlog of a paused queue is no reason to scale, but KEDA needs one trigger.
  maxReplicaCount: {{ ternary $keda.minReplicas $keda.maxReplicas (empty $active) | int }}
  triggers:
    {{- range $active | default $queues }}
    - type: rabbitmq
      metadata:
        protocol: amqp
        queueName: {{ include "bulkhop.quote" .name }}
        mode: QueueLength
        value: {{ int $keda.queueLength | quote }}
      authenticationRef: {name: {{ $keda.authentication | default $name | quote }}}
    {{- end }}
{{- if not $keda.authentication }}
{{- $secret := include "bulkhop.brokerSecret" . | fromJson }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
{{ include "bulkhop.metadata" (dict "root" .) }}
spec:
  secretTargetRef:
    - {parameter: host, name: {{ quote $secret.name }}, key: {{ quote $secret.key }}}
{{- end }}
{{- end }}
