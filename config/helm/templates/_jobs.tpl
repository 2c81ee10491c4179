{{/*
The Jobs of `component`, which is reindex or verify: a JSON list of {name, args}, one an index.
*/}}
{{- define "bulkhop.jobs" -}}
  {{- $job := get .root.Values .component -}}
  {{- $queues := include "bulkhop.queues" .root | fromJsonArray -}}
  {{- $indexes := $job.indexes | default (include "bulkhop.indexes" . | fromJson) -}}
  {{- $jobs := list -}}
  {{- range $index, $own := $indexes -}}
    {{- $source := ternary $own $job (not (empty (or $own.from $own.command))) -}}
    {{- $from := $source.from | default (ternary "" "-" (empty $source.command)) -}}
    {{- $options := concat ($job.args | default list) ($own.args | default list) -}}
    {{- $args := list "verify" "--json" -}}
    {{- if eq $.component "reindex" -}}
      {{- $args = list "reindex" "run" "--if-changed" -}}
      {{- $from = $from | default (printf "index:%s" $index) -}}
    {{- else if not $from -}}
      {{- fail (printf "verify needs a source for %s: set verify.from or verify.command" $index) -}}
    {{- end -}}
    {{- if not (has "--no-live" $options) -}}
      {{- include "bulkhop.checkLive" (dict "component" $.component "queues" $queues "index" $index "from" $from) -}}
    {{- end -}}
    {{- $args = concat $args (list "-c" "/etc/bulkhop/bulkhop.conf" "--index" $index "--from" $from) $options -}}
    {{- with $source.command -}}
      {{- $args = concat $args (list "--") . -}}
    {{- end -}}
    {{- /* The kubelet reads $(NAME) as a variable, and $$ as $. */ -}}
    {{- $args = toJson $args | replace "$" "$$" | fromJsonArray -}}
    {{- $name := printf "%s-%s-%s" (include "bulkhop.name" $.root) $.component (sha256sum $index | trunc 6) -}}
    {{- $jobs = append $jobs (dict "name" $name "args" $args) -}}
  {{- end -}}
  {{- toJson $jobs -}}
{{- end -}}

{{/* The default for `indexes`, as JSON. */}}
{{- define "bulkhop.indexes" -}}
  {{- $job := get .root.Values .component -}}
  {{- $indexes := dict -}}
  {{- range include "bulkhop.queues" .root | fromJsonArray -}}
    {{- $index := .mapping.index -}}
    {{- if and $index (not (contains "{" $index)) (or .mapping.definition (eq $.component "verify")) -}}
      {{- $_ := set $indexes $index dict -}}
    {{- end -}}
  {{- end -}}
  {{- if and (not $job.indexes) (not $indexes) -}}
    {{- $wanted := ternary "a mapping.definition" "a fixed name" (eq .component "reindex") -}}
    {{- fail (printf "%s: no queue has an index with %s; give it one, or set %s.indexes" .component $wanted .component) -}}
  {{- else if and (not $job.indexes) (gt (len $indexes) 1) (or $job.from $job.command) -}}
    {{- fail (printf "%s has one source for several indexes; give each its own in %s.indexes" .component .component) -}}
  {{- end -}}
  {{- toJson $indexes -}}
{{- end -}}

{{/* What bulkhop would refuse only that night, or at the first change of a definition. */}}
{{- define "bulkhop.checkLive" -}}
  {{- range .queues -}}
    {{- if and (eq (toString .mapping.index) $.index) (ne (toString .lane) "background") -}}
      {{- if not .exchange -}}
        {{- fail (printf "%s must see the live changes, so the queue %s needs its exchange and bindings in the settings" $.component .name) -}}
      {{- else if and (eq (toString .ordered) "false") (or (eq $.component "verify") (hasPrefix "index:" $.from)) -}}
        {{- fail (printf "%s from %s waits for the queue %s, which `ordered: false` does not allow" $.component $.from .name) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* What both kinds of Job have. */}}
{{- define "bulkhop.jobPolicy" -}}
podReplacementPolicy: Failed # the old pod must have given up the lock
podFailurePolicy:
  rules:
    - action: Ignore # an eviction does not count as a failure
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
    - action: FailJob # wrong usage or settings
      onExitCodes: {operator: In, values: [2]}
ttlSecondsAfterFinished: 604800
{{- end -}}
