{{- /* Names, labels, and what all pods share. Most take (list $ COMPONENT). */ -}}

{{- define "feedlog.adminPort" }}9464{{ end -}}

{{- /* Short enough for the 52 characters that a StatefulSet's name may have. */ -}}
{{- define "feedlog.name" -}}
  {{- $name := contains "feedlog" .Release.Name | ternary .Release.Name (print .Release.Name "-feedlog") -}}
  {{- if gt (len $name) 45 }}{{ printf "%s-%s" (trunc 36 $name) (sha256sum $name | trunc 8) }}{{ else }}{{ $name }}{{ end -}}
{{- end -}}

{{- /* Without a component, it selects the whole release. */ -}}
{{- define "feedlog.selector" -}}
app.kubernetes.io/name: feedlog
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{- /* It ends with the labels, so that more can follow. */ -}}
{{- define "feedlog.metadata" -}}
{{- $root := first . -}}
name: {{ list (include "feedlog.name" $root) (last .) | compact | join "-" }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "feedlog.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end -}}

{{- /* (list $ COMPONENT TEXT): a pod's metadata. Pods are replaced when the text changes. */ -}}
{{- define "feedlog.podMetadata" -}}
{{- $own := get (first .).Values (index . 1) -}}
labels: {{- merge (include "feedlog.selector" (initial .) | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 2 }}
annotations: {{- merge (dict "checksum/pipeline" (last . | sha256sum)) ($own.podAnnotations | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- /* A pod's spec, but for its containers. */ -}}
{{- define "feedlog.pod" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
{{- $own := get $values (last .) -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: {{ (include "feedlog.pipeline" $root | fromJson).graceSeconds | int }}
securityContext: {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- with $values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with pick $own "nodeSelector" "tolerations" "priorityClassName" }}
{{ toYaml . }}
{{- end }}
affinity:
  {{- with pick $own "nodeAffinity" }}{{ toYaml . | nindent 2 }}{{ end }}
  {{- $peers := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "feedlog.selector" . | fromYaml)) }}
  podAntiAffinity:
    {{- if eq (toString $own.spread) "require" }}
    requiredDuringSchedulingIgnoredDuringExecution: {{- list $peers | toYaml | nindent 6 }}
    {{- else }}
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm: {{- toYaml $peers | nindent 10 }}
    {{- end }}
volumes:
  - name: pipeline
    configMap:
      name: {{ include "feedlog.name" $root }}
      items: [{ key: feedlog.yaml, path: feedlog.yaml }]
  {{- range $name, $source := $values.mounts }}
  - name: mnt-{{ $name }}
    {{- toYaml $source | nindent 4 }}
  {{- end }}
{{- end -}}

{{- /* A container, but for its name and command. It ends with its variables, so that more can follow. */ -}}
{{- define "feedlog.container" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
{{- $own := get $values (last .) -}}
image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
resources: {{- toYaml $own.resources | nindent 2 }}
volumeMounts:
  {{- if eq (toString $own.onChange) "reload" }}
  - { name: pipeline, mountPath: /etc/feedlog, readOnly: true }
  {{- else }}
  {{- /* A subPath keeps the file as it was at the start. Otherwise all legs would reload at once. */}}
  - { name: pipeline, mountPath: /etc/feedlog/feedlog.yaml, subPath: feedlog.yaml, readOnly: true }
  {{- end }}
  {{- if $own.spool }}
  - { name: spool, mountPath: /var/lib/feedlog }
  {{- end }}
  {{- range $name, $_ := $values.mounts }}
  - { name: mnt-{{ $name }}, mountPath: /mnt/{{ $name }}, readOnly: true }
  {{- end }}
env:
  {{- range $name, $value := $values.env }}
  - name: {{ quote $name }}
    {{- if kindIs "map" $value }}
    valueFrom: {{ toJson $value }}
    {{- else }}
    {{- /* Kubernetes would expand $(NAME), and halve $$. */}}
    value: {{ include "feedlog.text" $value | replace "$" "$$" | quote }}
    {{- end }}
  {{- end }}
  - { name: FEEDLOG_PARTITIONS, value: {{ int $values.partitions | quote }} }
{{- end -}}

{{- /* The container of ingest or a processor. /healthz asks only the program's own loops, never a server. */ -}}
{{- define "feedlog.service" -}}
name: {{ last . }}
command: [feedlog-{{ last . }}, --admin, "0.0.0.0:{{ include "feedlog.adminPort" . }}"]
ports:
  - { name: admin, containerPort: {{ include "feedlog.adminPort" . }} }
livenessProbe:
  httpGet: { path: /healthz, port: admin }
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: admin }
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 2
{{ include "feedlog.container" . }}
{{- end -}}
