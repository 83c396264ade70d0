{{- /* Contradictions, which fail the rendering. This file makes no object. */ -}}
{{- $pipeline := include "feedlog.pipeline" . | fromJson -}}
{{- $file := $pipeline.file -}}
{{- $partitions := int .Values.partitions -}}
{{- $processor := .Values.processor -}}

{{- if not $file.feeds }}{{ fail "the pipeline has no `feeds`" }}{{ end -}}
{{- if and (not $file.tables) (or $processor.replicas $processor.autoscaling.enabled) -}}
  {{- fail "the pipeline has no `tables`, so processors have nothing to do: set processor.replicas to 0" -}}
{{- end -}}

{{- range $key, $count := dict "replicas" $processor.replicas "autoscaling.maxReplicas" $processor.autoscaling.maxReplicas -}}
  {{- if gt (int $count) $partitions -}}
    {{- fail (printf "processor.%s is %d, and only %d can work, one for each partition: raise `partitions`" $key (int $count) $partitions) -}}
  {{- end -}}
{{- end -}}
{{- if and $processor.autoscaling.enabled (gt (int $processor.replicas) (int ($processor.autoscaling.maxReplicas | default $partitions))) -}}
  {{- fail "processor.replicas is the least that autoscaling keeps, and cannot be above autoscaling.maxReplicas" -}}
{{- end -}}

{{- /* `helm template` has no cluster to ask. The services never remove a partition, whatever they are told. */ -}}
{{- with (lookup "v1" "ConfigMap" .Release.Namespace (include "feedlog.name" .)).data -}}
  {{- if and (eq (toString .name) $pipeline.name) (lt $partitions (int .partitions)) -}}
    {{- fail (printf "`partitions` cannot go down from %s to %d, because Kafka cannot remove a partition: lower processor.replicas instead" .partitions $partitions) -}}
  {{- end -}}
{{- end -}}

{{- if and $pipeline.ingestReplicas (lt (int $pipeline.ingestReplicas) (int $pipeline.legs)) -}}
  {{- fail (printf "a feed has %v legs, which need a pod each: raise ingest.replicas from %v" $pipeline.legs $pipeline.ingestReplicas) -}}
{{- end -}}

{{- $secrets := dict "kafka.sasl.password" (($file.kafka).sasl).password "cql.password" ($file.cql).password -}}
{{- range $name, $feed := $file.feeds -}}
  {{- $own := include "feedlog.expand" (list $ (($feed).partitions | default 0)) | int -}}
  {{- if gt $own $partitions -}}
    {{- fail (printf "feed %s asks for %d partitions, and `partitions` gives every feed %d: raise it" $name $own $partitions) -}}
  {{- end -}}
  {{- range $kind, $settings := pick ($feed | default dict) "http" "tcp" -}}
    {{- $_ := set $secrets (printf "feeds.%s.%s.token" $name $kind) ($settings).token -}}
  {{- end -}}
{{- end -}}
{{- range $place, $value := $secrets -}}
  {{- if and $value (not (include "feedlog.expand" (list $ $value) | contains "${")) -}}
    {{- fail (printf "the pipeline's %s would be stored as plain text: write ${NAME} there, and give env.NAME a secretKeyRef" $place) -}}
  {{- end -}}
{{- end -}}

{{- $servers := dict "kafka.brokers" ($file.kafka).brokers -}}
{{- if $file.tables }}{{ $_ := set $servers "cql.nodes" ($file.cql).nodes }}{{ end -}}
{{- range $place, $value := $servers -}}
  {{- if include "feedlog.expand" (list $ ($value | default "localhost" | join ",")) | regexMatch `^(localhost|127\.0\.0\.1)(:|$)` -}}
    {{- fail (printf "the pipeline's %s is localhost, which in a pod is the pod: name the servers, in the file or through `env`" $place) -}}
  {{- end -}}
{{- end -}}

{{- range $name := list "CONFIG" "PARTITIONS" "ADMIN" "NAME" "INSTANCE" "INSTANCES" "SPOOL_DIR" "CONSOLE" "CONSOLE_TOKEN" -}}
  {{- if hasKey $.Values.env (print "FEEDLOG_" $name) -}}
    {{- fail (printf "env.FEEDLOG_%s is the chart's to set: remove it" $name) -}}
  {{- end -}}
{{- end -}}
