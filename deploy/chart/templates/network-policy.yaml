{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $ports := (include "feedlog.pipeline" . | fromJson).ports }}
{{- /* A rule with no peers or no ports would let in everything, so such a rule is left out. */}}
{{- $rules := list }}
{{- range $door := list
  (dict "from" $policy.senders "ports" (values $ports | sortAlpha))
  (dict "from" $policy.scrapers "ports" (list "admin"))
  (dict "from" $policy.visitors "ports" (list "console")) }}
  {{- $open := list }}
  {{- range $door.ports }}{{ $open = append $open (dict "port" (atoi . | default .)) }}{{ end }}
  {{- if and $door.from $open }}{{ $rules = append $rules (dict "from" $door.from "ports" $open) }}{{ end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "feedlog.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "feedlog.selector" (list . "") | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress: {{- toYaml $rules | nindent 4 }}
  {{- with $policy.egress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
