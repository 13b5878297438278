{{- if not (or .Values.nats.url .Values.nats.credentialsSecret) }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "sandwatch.natsSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata: {{- include "sandwatch.metadata" (list $ "nats") | nindent 2 }}
data:
  {{- range list "informer" "projector" "gateway" "provisioner" "notifier" "route" }}
  {{ . }}: {{ get $kept . | default (randAlpha 40 | b64enc) }}
  {{- end }}
{{- end }}
