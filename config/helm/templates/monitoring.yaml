{{- /* The chart's folder `monitoring` is a link to config/monitoring. */ -}}
{{- define "bulkhop.monitoringFile" -}}
  {{- $path := printf "monitoring/%s" .name -}}
  {{- .root.Files.Get $path | required (printf "the chart lacks %s: copy it with `cp -rL` or `helm package`" $path) -}}
{{- end -}}

{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "bulkhop.metadata" (dict "root" . "labels" .Values.podMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "bulkhop.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: admin, path: /metrics, interval: {{ .Values.podMonitor.interval }}}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "bulkhop.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec: {{- include "bulkhop.monitoringFile" (dict "root" . "name" "alerts.yaml") | trim | nindent 2 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
{{- $name := printf "%s-dashboard" (include "bulkhop.name" .) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "bulkhop.metadata" (merge (dict "root" . "name" $name) (pick .Values.dashboard "labels" "annotations")) }}
data:
  bulkhop.json: {{ include "bulkhop.file" (include "bulkhop.monitoringFile" (dict "root" . "name" "dashboard.json")) }}
{{- end }}
