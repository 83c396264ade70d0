{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "feedlog.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "feedlog.selector" (list . "") | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      relabelings:
        - action: replace
          targetLabel: pipeline
          replacement: {{ (include "feedlog.pipeline" . | fromJson).name | quote }}
{{- end }}
{{- if $monitoring.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "feedlog.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- include "feedlog.shared" (list . "alerts.yaml") | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "feedlog.metadata" (list . "dashboard") | nindent 2 }}
    {{- with $monitoring.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  feedlog.json: {{ include "feedlog.shared" (list . "dashboard.json") | toJson }}
{{- end }}

{{- define "feedlog.shared" }}
  {{- (first .).Files.Get (print "monitoring/" (last .)) | required "the chart's link to deploy/monitoring is broken: copy the chart with `helm package`" }}
{{- end }}
