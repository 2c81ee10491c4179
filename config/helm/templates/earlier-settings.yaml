{{- /*
Helm deletes what an upgrade no longer renders, and an old pod could then not be replaced while the
rollout is stuck. So the ConfigMaps and Secrets of earlier settings stay in the release: those that
the consumers name now or, if their last rollout has not ended, all of them.
*/ -}}
{{- $name := include "bulkhop.name" . }}
{{- $inputs := include "bulkhop.inputs" . | fromJson }}
{{- $namespace := .Release.Namespace }}
{{- with lookup "apps/v1" "Deployment" $namespace $name | default (lookup "apps/v1" "StatefulSet" $namespace $name) }}
{{- $pods := toJson .spec.template }}
{{- $status := .status | default dict }}
{{- $ended := and (eq (int $status.observedGeneration) (int .metadata.generation)) (eq (int $status.updatedReplicas) (int $status.replicas)) }}
{{- range $kind, $current := dict "ConfigMap" $inputs.configMap "Secret" $inputs.secret }}
{{- range (lookup "v1" $kind $namespace "").items }}
{{- $found := .metadata.name }}
{{- $ours := and (regexMatch (printf "^%s-[0-9a-f]{10}$" $name) $found) (eq (dig "annotations" "meta.helm.sh/release-name" "" .metadata) $.Release.Name) }}
{{- if and $ours (ne $found $current) (or (not $ended) (contains $found $pods)) }}
---
apiVersion: v1
kind: {{ $kind }}
{{ include "bulkhop.metadata" (dict "root" $ "name" $found) }}
data:
  {{- range $key, $text := .data }}
  {{ quote $key }}: {{ include "bulkhop.file" $text }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
