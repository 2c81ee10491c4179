{{- $verify := .Values.verify }}
{{- if $verify.enabled }}
{{- range include "bulkhop.jobs" (dict "root" . "component" "verify") | fromJsonArray }}
---
apiVersion: batch/v1
kind: CronJob
{{ include "bulkhop.metadata" (dict "root" $ "name" .name) }}
spec:
  schedule: {{ quote $verify.schedule }}
  timeZone: {{ quote $verify.timeZone }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 0 # a second run would find the same differences
      {{- with $verify.activeDeadlineSeconds }}
      activeDeadlineSeconds: {{ int . }} # or one that is stuck would keep all later ones out
      {{- end }}
      {{- include "bulkhop.jobPolicy" . | nindent 6 }}
      template: {{- include "bulkhop.pod" (dict "root" $ "component" "verify" "args" .args "job" $verify) | nindent 8 }}
{{- end }}
{{- end }}
