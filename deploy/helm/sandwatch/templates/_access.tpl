{{/*
Not empty for a gateway that asks its own API server for the keys of service-account tokens. Takes (list $ COMPONENT).
It needs a token for that and no role: Kubernetes binds system:service-account-issuer-discovery to every service account.
*/}}
{{- define "sandwatch.discoversOwnCluster" -}}
{{- if eq (last .) "gateway" -}}
{{- range dig "access" "serviceAccountIssuers" list (first .).Values.config -}}
{{- if not (or .url .apiServer) }}true{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
