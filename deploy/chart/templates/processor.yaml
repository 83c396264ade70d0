{{- $processor := list . "processor" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "feedlog.metadata" $processor | nindent 2 }}
spec:
  {{- if not .Values.processor.autoscaling.enabled }}
  replicas: {{ int .Values.processor.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "feedlog.selector" $processor | nindent 6 }}
  template:
    metadata: {{- include "feedlog.podMetadata" (append $processor .Values.pipeline) | nindent 6 }}
    spec:
      {{- include "feedlog.pod" $processor | nindent 6 }}
      containers:
        - {{ include "feedlog.service" $processor | indent 10 | trim }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "feedlog.metadata" $processor | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* A processor holds nothing of its own, so an outage of the database need not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "feedlog.selector" $processor | nindent 6 }}
