{{- /* What the chart reads from the pipeline file. The pods get the file's text untouched. */ -}}

{{- /* (list $ VALUE): the value with ${VAR} and ${VAR:-default} filled in from `env`, as far as can be known. */ -}}
{{- define "feedlog.expand" -}}
  {{- $env := (first .).Values.env -}}
  {{- $text := toString (last .) -}}
  {{- range $use := regexFindAll `\$\{[^}]*\}` $text -1 -}}
    {{- $parts := splitn ":-" 2 ($use | trimPrefix "${" | trimSuffix "}") -}}
    {{- $value := get $env $parts._0 | default $parts._1 -}}
    {{- if and $value (not (kindIs "map" $value)) -}}
      {{- $text = replace $use (include "feedlog.text" $value) $text -}}
    {{- end -}}
  {{- end -}}
  {{- $text -}}
{{- end -}}

{{- /* Helm reads numbers as floats, and would print a million as 1e+06. */ -}}
{{- define "feedlog.text" -}}
  {{- if kindIs "float64" . }}{{ int64 . }}{{ else }}{{ . }}{{ end -}}
{{- end -}}

{{- /* (list $ PLACE VALUE): the same, for a value that the chart cannot do without. */ -}}
{{- define "feedlog.known" -}}
  {{- $text := include "feedlog.expand" (list (first .) (last .)) -}}
  {{- if contains "${" $text -}}
    {{- fail (printf "the chart needs the pipeline's %s, which is %s: give the variable as plain text in `env`" (index . 1) $text) -}}
  {{- end -}}
  {{- $text -}}
{{- end -}}

{{- /* The pipeline as JSON, in `file`, with what follows from it. */ -}}
{{- define "feedlog.pipeline" -}}
  {{- $file := required "give the pipeline file: --set-file pipeline=feedlog.yaml" .Values.pipeline | fromYaml -}}
  {{- with $file.Error }}{{ fail (printf "`pipeline` must be the text of a pipeline file, as --set-file gives it: %s" .) }}{{ end -}}

  {{- $legs := 1 -}}
  {{- $ports := dict -}}
  {{- range $name, $feed := $file.feeds -}}
    {{- $feed = $feed | default dict -}}
    {{- $legs = max $legs (include "feedlog.known" (list $ (printf "feeds.%s.legs" $name) ($feed.legs | default 1))) -}}
    {{- range $kind, $settings := pick $feed "http" "tcp" -}}
      {{- if and (kindIs "map" $settings) (not $settings.connect) -}}
        {{- $place := printf "feeds.%s.%s.listen" $name $kind -}}
        {{- $listen := include "feedlog.known" (list $ $place ($settings.listen | default "127.0.0.1:8080")) -}}
        {{- if not (regexMatch `^(0\.0\.0\.0|\[::\]):[1-9][0-9]*$` $listen) -}}
          {{- fail (printf "%s is %s, which no other pod can reach: listen on 0.0.0.0:PORT, with a token" $place $listen) -}}
        {{- end -}}
        {{- $port := splitList ":" $listen | last -}}
        {{- if eq $port (include "feedlog.adminPort" $) -}}
          {{- fail (printf "%s takes port %s, where the pods serve metrics: choose another" $place $port) -}}
        {{- end -}}
        {{- $_ := set $ports (printf "%s-%s" $kind $port) (atoi $port) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}

  {{- $drain := include "feedlog.known" (list . "limits.drain" (($file.limits).drain | default "20s")) | nospace -}}
  {{- if not (regexMatch `^([0-9]+(ms|s|m|h))+$` $drain) -}}
    {{- fail (printf "write the pipeline's limits.drain (%s) with the units ms, s, m or h" $drain) -}}
  {{- end -}}
  {{- $drainSeconds := toDate "2006-01-02Z07:00" "1970-01-01Z" | mustDateModify $drain | unixEpoch -}}

  {{- dict
    "file" $file
    "name" (include "feedlog.known" (list . "name" ($file.name | default "feedlog")))
    "legs" $legs
    "ingestReplicas" (kindIs "invalid" .Values.ingest.replicas | ternary $legs .Values.ingest.replicas)
    "ports" $ports
    "graceSeconds" (add $drainSeconds 10)
    | toJson -}}
{{- end -}}
