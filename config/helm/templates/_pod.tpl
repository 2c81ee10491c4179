{{/*
A pod template. Takes `root`, `component` and `args`. A Job's also takes `job`, its values.
*/}}
{{- define "bulkhop.pod" -}}
{{- $values := .root.Values -}}
{{- $inputs := include "bulkhop.inputs" .root | fromJson -}}
{{- $job := .job | default dict -}}
{{- $labels := set (include "bulkhop.release" .root | fromYaml) "app.kubernetes.io/component" .component -}}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) -}}
{{- if not (or $job $values.podMonitor.enabled) -}}
  {{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9464") -}}
{{- end -}}
{{- $image := printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) -}}
metadata:
  labels: {{- merge $labels ($values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "bulkhop.serviceAccount" .root | quote }}
  automountServiceAccountToken: false # IRSA and Pod Identity mount tokens of their own
  enableServiceLinks: false # they would set BULKHOP_* variables
  terminationGracePeriodSeconds: {{ include "bulkhop.gracePeriod" .root }}
  securityContext: {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range $key, $value := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with $value }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- if $job }}
  restartPolicy: Never
  {{- else }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "bulkhop.selector" .root | nindent 10 }}
  {{- end }}
  containers:
    - name: bulkhop
      image: {{ $job.image | default $image | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [bulkhop] # an application's image has an entry point of its own
      args:
        {{- range .args }}
        - {{ include "bulkhop.quote" . }}
        {{- end }}
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        {{- if not $job }}
        - {name: BULKHOP_ADMIN_LISTEN, value: ":9464"} # IPv4, and IPv6 if the node has it
        {{- end }}
        {{- range $inputs.variables }}
        - name: {{ .name }}
          valueFrom:
            secretKeyRef: {{ toJson .secretKeyRef }}
        {{- end }}
        {{- range $values.env }}
        - {{ toJson . }}
        {{- end }}
      {{- with $values.envFrom }}
      envFrom: {{ toJson . }}
      {{- end }}
      {{- if not $job }}
      ports:
        - {name: admin, containerPort: 9464}
      livenessProbe: # depends on no server, so an outage restarts nothing
        httpGet: {path: /healthz, port: admin}
        timeoutSeconds: 5
      readinessProbe: # stops the rollout of settings that do not work
        httpGet: {path: /readyz, port: admin}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{- $job.resources | default $values.resources | toYaml | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: settings, mountPath: /etc/bulkhop, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- range $at, $name := $values.secretMounts }}
        - {name: secret-{{ $at }}, mountPath: /secrets/{{ $name }}, readOnly: true}
        {{- end }}
        {{- range $values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: settings
      configMap: {name: {{ $inputs.configMap }}}
    - name: tmp # messages past batch.max_memory wait here
      emptyDir: {}
    {{- range $at, $name := $values.secretMounts }}
    - name: secret-{{ $at }}
      secret: {secretName: {{ quote $name }}, defaultMode: 288} # 0440
    {{- end }}
    {{- range $values.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end -}}

{{/* 15 s more than shutdown.timeout. Templates can read a duration only by adding it to a date. */}}
{{- define "bulkhop.gracePeriod" -}}
  {{- $start := toDate "2006" "2000" -}}
  {{- $end := mustDateModify ((.Values.settings.shutdown).timeout | default "25s") $start -}}
  {{- add 15 (sub (unixEpoch $end) (unixEpoch $start)) -}}
{{- end -}}
