{{- range $component := list "informer" "projector" "gateway" "provisioner" "notifier" "nats" }}
{{- $own := include "sandwatch.values" (list $ $component) | fromYaml }}
{{- if and (gt (int $own.replicas) 1) (eq $component "nats" | ternary (not $own.url) $own.enabled) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "sandwatch.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "sandwatch.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
