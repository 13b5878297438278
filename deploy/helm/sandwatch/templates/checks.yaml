{{- /* What values.schema.json cannot say in one clear line. */ -}}
{{- with .Values }}
{{- $access := .config.access | default dict }}
{{- $signsIn := or .gateway.tokenSecret $access.tokenFile $access.serviceAccountIssuers (dig "oidc" "issuer" "" $access) }}
{{- if and .gateway.enabled (not $signsIn) (not .gateway.allowUnauthenticated) }}
{{- fail "the gateway has no authentication: set gateway.tokenSecret, config.access.oidc or config.access.serviceAccountIssuers, or accept that whoever connects is an operator with gateway.allowUnauthenticated=true" }}
{{- end }}
{{- if and .ingress.enabled (not (and .ingress.host .gateway.enabled)) }}
{{- fail "an Ingress needs ingress.host and gateway.enabled" }}
{{- end }}
{{- if and (not .nats.url) (ne .nats.credentialsType "password") }}
{{- fail "the chart's own NATS takes passwords: remove nats.credentialsType, or set nats.url" }}
{{- end }}
{{- if and (not .nats.url) (gt (int (dig "log" "replicas" 1 .config)) (int .nats.replicas)) }}
{{- fail "config.log.replicas is more than nats.replicas: remove it, and it follows nats.replicas" }}
{{- end }}
{{- if and .provisioner.enabled (has $.Release.Namespace (.config.provisionNamespaces | default (list "default"))) }}
{{- fail "the provisioner may not create pods in Sandwatch's own namespace, where a pod could mount its Secrets: set config.provisionNamespaces to others" }}
{{- end }}
{{- end }}
