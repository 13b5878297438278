{{/*
A component's values, as YAML. Takes (list $ COMPONENT).
The notifier runs only if it has rules. It has its defaults here too, because `helm upgrade --reuse-values` from a chart without it brings none.
*/}}
{{- define "sandwatch.values" -}}
{{- $values := (first .).Values -}}
{{- $own := get $values (last .) | default dict -}}
{{- if eq (last .) "notifier" -}}
{{- $resources := dict "requests" (dict "cpu" "20m" "memory" "64Mi") "limits" (dict "memory" "512Mi") -}}
{{- $own = dict "enabled" (and (dig "enabled" true $own) (not (empty $values.config.notify))) "replicas" (dig "replicas" 1 $own) "resources" (dig "resources" $resources $own) "secret" $own.secret -}}
{{- end -}}
{{- toYaml $own -}}
{{- end -}}

{{/* Not empty if the notifier runs, and has a rule for Kubernetes Events. */}}
{{- define "sandwatch.writesEvents" -}}
{{- if (include "sandwatch.values" (list . "notifier") | fromYaml).enabled -}}
{{- range .Values.config.notify }}{{ if .kubernetesEvents }}yes{{ end }}{{ end -}}
{{- end -}}
{{- end -}}
