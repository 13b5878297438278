{{/* What every pod's spec has. Takes (list $ COMPONENT). With the next, it meets the restricted Pod Security profile. */}}
{{- define "sandwatch.pod" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
serviceAccountName: {{ include "sandwatch.name" $root }}-{{ last . }}
automountServiceAccountToken: {{ or (has (last .) (list "informer" "provisioner")) (include "sandwatch.discoversOwnCluster" . | empty | not) (and (eq (last .) "notifier") (include "sandwatch.writesEvents" $root | empty | not)) }}
# A Service's variables, such as SANDWATCH_NATS_PORT, would be read as flags.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- if not ($root.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  runAsUser: {{ int $values.runAsUser }}
  runAsGroup: {{ int $values.runAsUser }}
  fsGroup: {{ int $values.runAsUser }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: {{ $values.spread }}
    nodeTaintsPolicy: Honor
    labelSelector:
      matchLabels: {{- include "sandwatch.selector" . | nindent 8 }}
{{- range $key, $value := dict "imagePullSecrets" $values.image.pullSecrets "nodeSelector" $values.nodeSelector "tolerations" $values.tolerations "priorityClassName" $values.priorityClassName }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "sandwatch.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}
