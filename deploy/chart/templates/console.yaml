{{- if .Values.console.enabled }}
{{- $console := list . "console" }}
{{- $values := .Values.console }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "feedlog.metadata" $console | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "feedlog.selector" $console | nindent 6 }}
  template:
    metadata: {{- include "feedlog.podMetadata" (append $console .Values.pipeline) | nindent 6 }}
    spec:
      {{- include "feedlog.pod" $console | nindent 6 }}
      containers:
        - name: console
          command: [feedlog, console, --listen, "0.0.0.0:7878"{{ if $values.readOnly }}, --read-only{{ end }}]
          ports:
            - { name: console, containerPort: 7878 }
          readinessProbe:
            httpGet: { path: /, port: console }
            periodSeconds: 5
          {{- include "feedlog.container" $console | nindent 10 }}
            - name: FEEDLOG_CONSOLE_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ required "the console needs a token: name its Secret in console.token.name" $values.token.name | quote }}
                  key: {{ quote $values.token.key }}
---
apiVersion: v1
kind: Service
metadata: {{- include "feedlog.metadata" $console | nindent 2 }}
spec:
  selector: {{- include "feedlog.selector" $console | nindent 4 }}
  ports:
    - { name: http, port: 7878, targetPort: console }
{{- end }}
