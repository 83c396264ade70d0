apiVersion: v1
kind: ConfigMap
metadata: {{- include "feedlog.metadata" (list . "") | nindent 2 }}
data:
  {{- dict "feedlog.yaml" .Values.pipeline | toYaml | nindent 2 }}
  {{- /* For the next upgrade to compare with. */}}
  name: {{ (include "feedlog.pipeline" . | fromJson).name | quote }}
  partitions: {{ int .Values.partitions | quote }}
