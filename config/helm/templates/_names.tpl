{{/* At most 38 characters, since a CronJob's name adds 14 and may have 52. */}}
{{- define "bulkhop.name" -}}
  {{- $name := .Release.Name | replace "." "-" -}}
  {{- if not (contains .Chart.Name $name) -}}
    {{- $name = printf "%s-%s" $name .Chart.Name -}}
  {{- end -}}
  {{- if gt (len $name) 38 -}}
    {{- $name = printf "%s-%s" (trunc 31 $name) (sha256sum $name | trunc 6) -}}
  {{- end -}}
  {{- $name -}}
{{- end -}}

{{- define "bulkhop.serviceAccount" -}}
  {{- $account := .Values.serviceAccount -}}
  {{- $account.name | default (ternary (include "bulkhop.name" .) "default" $account.create) -}}
{{- end -}}

{{- define "bulkhop.release" -}}
app.kubernetes.io/name: {{ .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The consumers, without the pods of the Jobs. */}}
{{- define "bulkhop.selector" -}}
{{ include "bulkhop.release" . }}
app.kubernetes.io/component: consumer
{{- end -}}

{{/* Takes `root`, and perhaps `name`, `labels` and `annotations`. */}}
{{- define "bulkhop.metadata" -}}
{{- $labels := include "bulkhop.release" .root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" .root.Release.Service -}}
{{- $_ := set $labels "app.kubernetes.io/version" .root.Chart.AppVersion -}}
metadata:
  name: {{ .name | default (include "bulkhop.name" .root) | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge $labels (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}
