{{- /* Only incoming traffic is limited: the addresses of the API server and of an issuer differ in every cluster. */ -}}
{{- if .Values.networkPolicy.enabled }}
{{- range $service := list "informer" "projector" "gateway" "provisioner" "notifier" }}
{{- if (include "sandwatch.values" (list $ $service) | fromYaml).enabled }}
{{- $from := $.Values.networkPolicy.metricsFrom }}
{{- if eq $service "gateway" }}
{{- $from = empty $.Values.networkPolicy.gatewayFrom | ternary list (concat $.Values.networkPolicy.gatewayFrom $from) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sandwatch.metadata" (list $ $service) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "sandwatch.selector" (list $ $service) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7700}]
      {{- with $from }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
{{- if not .Values.nats.url }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sandwatch.metadata" (list $ "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "sandwatch.selector" (list $ "nats") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels: {{- include "sandwatch.release" $ | nindent 14 }}
        {{- with .Values.networkPolicy.natsFrom }}{{ toYaml . | nindent 8 }}{{ end }}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {{- include "sandwatch.selector" (list $ "nats") | nindent 14 }}
{{- end }}
{{- end }}
