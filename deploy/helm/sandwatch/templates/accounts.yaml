{{- range $component := list "informer" "projector" "gateway" "provisioner" "notifier" "nats" }}
{{- $own := include "sandwatch.values" (list $ $component) | fromYaml }}
{{- if eq $component "nats" | ternary (not $own.url) $own.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "sandwatch.metadata" (list $ $component) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- end }}
