{{- $scaling := .Values.processor.autoscaling }}
{{- if $scaling.enabled }}
{{- $pipeline := include "feedlog.pipeline" . | fromJson }}
{{- /* A feed that fills no table has no consumer group, and its lag would never end. */}}
{{- $feeds := list }}
{{- range $table := $pipeline.file.tables }}
  {{- $inputs := kindIs "slice" $table.inputs | ternary $table.inputs (list $table.inputs) }}
  {{- range $input := append $inputs $table }}{{ $feeds = append $feeds ($input).feed }}{{ end }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "feedlog.metadata" (list . "processor") | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "feedlog.name" . }}-processor
  minReplicaCount: {{ int .Values.processor.replicas }}
  maxReplicaCount: {{ $scaling.maxReplicas | default .Values.partitions | int }}
  triggers:
    {{- range $name := compact $feeds | uniq | sortAlpha }}
    {{- $group := printf "%s.%s" $pipeline.name $name }}
    {{- $topic := ((get $pipeline.file.feeds $name | default dict).kafka).topic | default $group }}
    - type: kafka
      metadata:
        bootstrapServers: {{ include "feedlog.known" (list $ "kafka.brokers" (join "," ($pipeline.file.kafka).brokers)) | quote }}
        topic: {{ include "feedlog.known" (list $ (printf "feeds.%s.kafka.topic" $name) $topic) | quote }}
        consumerGroup: {{ quote $group }}
        lagThreshold: {{ int $scaling.lagPerReplica | quote }}
        offsetResetPolicy: earliest
        {{- /* More processors cannot help a partition that is paused, or whose database is down. */}}
        excludePersistentLag: "true"
      {{- with $scaling.authentication }}
      authenticationRef: { name: {{ quote . }} }
      {{- end }}
    {{- end }}
{{- end }}
