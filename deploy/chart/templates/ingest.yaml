{{- $pipeline := include "feedlog.pipeline" . | fromJson }}
{{- if $pipeline.ingestReplicas }}
{{- $ingest := list . "ingest" }}
{{- $values := .Values.ingest }}
{{- $takesRestart := .Values.pipeline }}
{{- if eq $values.onChange "reload" }}
  {{- $takesRestart = pick $pipeline.file "name" "kafka" "limits" "spool" | toJson }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "feedlog.metadata" $ingest | nindent 2 }}
spec:
  replicas: {{ int $pipeline.ingestReplicas }}
  serviceName: {{ include "feedlog.name" . }}-pods
  {{- /* No pod is ready while Kafka is away, and all must start then, to spool. Upgrades still go one by one. */}}
  podManagementPolicy: Parallel
  minReadySeconds: {{ int $values.minReadySeconds }}
  selector:
    matchLabels: {{- include "feedlog.selector" $ingest | nindent 6 }}
  template:
    metadata: {{- include "feedlog.podMetadata" (append $ingest $takesRestart) | nindent 6 }}
    spec:
      {{- include "feedlog.pod" $ingest | nindent 6 }}
      containers:
        - {{ include "feedlog.service" $ingest | indent 10 | trim }}
            - { name: FEEDLOG_INSTANCES, value: {{ int $pipeline.ingestReplicas | quote }} }
            - name: FEEDLOG_INSTANCE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" $values.spool.storageClass }}
        storageClassName: {{ quote $values.spool.storageClass }}
        {{- end }}
        resources:
          requests: { storage: {{ $values.spool.size }} }
---
apiVersion: v1
kind: Service
metadata: {{- include "feedlog.metadata" (list . "pods") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "feedlog.selector" $ingest | nindent 4 }}
  ports:
    - { name: admin, port: {{ include "feedlog.adminPort" . }} }
{{- with $pipeline.ports }}
---
apiVersion: v1
kind: Service
metadata: {{- include "feedlog.metadata" $ingest | nindent 2 }}
  annotations: {{ toJson $values.service.annotations }}
spec:
  type: {{ $values.service.type }}
  {{- /* Trouble with any feed makes every pod unready. The listeners still work then, or say why not. */}}
  publishNotReadyAddresses: true
  selector: {{- include "feedlog.selector" $ingest | nindent 4 }}
  ports:
    {{- range $name, $port := . }}
    - { name: {{ $name }}, port: {{ int $port }} }
    {{- end }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "feedlog.metadata" $ingest | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "feedlog.selector" $ingest | nindent 6 }}
{{- end }}
