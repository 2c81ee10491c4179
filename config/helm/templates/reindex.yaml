{{- /*
The hook runs after the release's objects are applied. Before that, the new settings, the Secret and
the service account would be missing, and on a first install so would the consumers that a rebuild
waits for. The Job stays until the next one, for its log.
*/ -}}
{{- if .Values.reindex.enabled }}
{{- $hook := dict "helm.sh/hook" "post-install,post-upgrade,post-rollback" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- range include "bulkhop.jobs" (dict "root" . "component" "reindex") | fromJsonArray }}
---
apiVersion: batch/v1
kind: Job
{{ include "bulkhop.metadata" (dict "root" $ "name" .name "annotations" $hook) }}
spec:
  backoffLimit: 6 # each new pod resumes the run
  {{- include "bulkhop.jobPolicy" . | nindent 2 }}
  template: {{- include "bulkhop.pod" (dict "root" $ "component" "reindex" "args" .args "job" $.Values.reindex) | nindent 4 }}
{{- end }}
{{- end }}
