{{- /* Only the informer, the provisioner and a notifier that writes Events have any rights. */ -}}

{{- /* Takes (list $ SERVICE NAMESPACE RULES). With no namespace, the grant is for the whole cluster. */ -}}
{{- define "sandwatch.grant" }}
{{- $root := index . 0 }}{{ $service := index . 1 }}{{ $namespace := index . 2 }}
{{- $account := printf "%s-%s" (include "sandwatch.name" $root) $service }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" (printf "%s:%s" $root.Release.Namespace $account) "labels" (include "sandwatch.labels" (list $root $service) | fromYaml) }}
{{- if $namespace }}{{ $metadata = set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml (index . 3) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $metadata.name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $root.Release.Namespace }}}]
{{- end }}

{{- if .Values.informer.enabled }}
{{- $read := list "get" "list" "watch" }}
{{- $kinds := .Files.Get "files/watched-kinds.yaml" | fromYaml }}
{{- $watched := $kinds.namespaced }}
{{- /* Some kinds are watched only if a profile asks. One with no selector or idLabel of its own may be an opt-in profile. */ -}}
{{- $asked := list }}
{{- range .Values.config.profiles }}
{{- if not (kindIs "invalid" .controllers) }}
{{- $asked = concat $asked .controllers }}
{{- else if not (or .selector .idLabel) }}
{{- $asked = concat $asked (get $kinds.profileControllers (toString .name) | default list) }}
{{- end }}
{{- end }}
{{- range $name, $rules := $kinds.optIn }}{{ if has $name $asked }}{{ $watched = concat $watched $rules }}{{ end }}{{ end }}
{{- if or .Values.informer.crashOutput .Values.config.crashOutput }}
{{- $watched = append $watched (dict "apiGroups" (list "") "resources" (list "pods/log") "verbs" (list "get")) }}
{{- end }}
{{- range .Values.config.namespaces }}{{ include "sandwatch.grant" (list $ "informer" . $watched) }}{{ end }}

{{- $everywhere := list }}
{{- if not .Values.config.namespaces }}
{{- $everywhere = $watched }}
{{- else if .Values.informer.readAllPods }}
{{- $everywhere = list (dict "apiGroups" (list "") "resources" (list "pods") "verbs" $read) }}
{{- end }}
{{- if .Values.informer.readNodes }}
{{- $everywhere = concat $everywhere $kinds.clusterScoped }}
{{- end }}
{{- if $everywhere }}{{ include "sandwatch.grant" (list $ "informer" "" $everywhere) }}{{ end }}
{{- end }}

{{- if .Values.provisioner.enabled }}
{{- $rules := list (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "create" "delete" "get" "list")) }}
{{- range .Values.config.provisionNamespaces | default (list "default") }}{{ include "sandwatch.grant" (list $ "provisioner" . $rules) }}{{ end }}
{{- end }}

{{- if include "sandwatch.writesEvents" . }}
{{- $rules := list (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create" "patch")) }}
{{- range .Values.config.namespaces | default (list "") }}{{ include "sandwatch.grant" (list $ "notifier" . $rules) }}{{ end }}
{{- end }}
