{{- $inputs := include "bulkhop.inputs" . | fromJson -}}
apiVersion: v1
kind: ConfigMap
{{ include "bulkhop.metadata" (dict "root" . "name" $inputs.configMap) }}
data:
  {{- range $name, $text := $inputs.files }}
  {{ quote $name }}: {{ include "bulkhop.file" $text }}
  {{- end }}
{{- with $inputs.secrets }}
---
apiVersion: v1
kind: Secret
{{ include "bulkhop.metadata" (dict "root" $ "name" $inputs.secret) }}
data:
  {{- range $name, $text := . }}
  {{ $name }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
