{{- if .Values.serviceAccount.create -}}
{{- $name := include "bulkhop.serviceAccount" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "bulkhop.metadata" (dict "root" . "name" $name "annotations" .Values.serviceAccount.annotations) }}
{{- else if .Values.serviceAccount.annotations -}}
{{- fail "serviceAccount.annotations need serviceAccount.create; annotate your own account yourself" -}}
{{- end }}
