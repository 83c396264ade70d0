{{- /* `helm test`: the services report through Kafka, and none has trouble. It runs where the console would. */}}
apiVersion: v1
kind: Pod
metadata: {{- include "feedlog.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  {{- include "feedlog.pod" (list . "console") | nindent 2 }}
  containers:
    - name: status
      command: [feedlog, status, --check]
      {{- include "feedlog.container" (list . "console") | nindent 6 }}
