{{- $inputs := include "bulkhop.inputs" . | fromJson -}}
{{- /* Argo CD cannot look up what the old pods read, but it can wait until they are gone. */ -}}
{{- $late := dict "argocd.argoproj.io/sync-options" "PruneLast=true" -}}
apiVersion: v1
kind: ConfigMap
{{ include "bulkhop.metadata" (dict "root" . "name" $inputs.configMap "annotations" $late) }}
data:
  {{- range $name, $text := $inputs.files }}
  {{ quote $name }}: {{ include "bulkhop.file" $text }}
  {{- end }}
{{- with $inputs.secrets }}
---
apiVersion: v1
kind: Secret
{{ include "bulkhop.metadata" (dict "root" $ "name" $inputs.secret "annotations" $late) }}
data:
  {{- range $name, $text := . }}
  {{ $name }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
