{{- $name := include "sandwatch.name" . }}
{{- $natsSecret := include "sandwatch.natsSecret" . }}
{{- range $service := list "informer" "projector" "gateway" "provisioner" "notifier" }}
{{- $own := include "sandwatch.values" (list $ $service) | fromYaml }}
{{- if $own.enabled }}
{{- $self := list $ $service }}
{{- $scheme := empty $own.tlsSecret | ternary "HTTP" "HTTPS" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sandwatch.metadata" $self | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  # Any number of each service may run, so a new replica is ready before an old one goes.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "sandwatch.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sandwatch.labels" $self | nindent 8 }}
      annotations:
        checksum/config: {{ include (print $.Template.BasePath "/config.yaml") $ | sha256sum }}
        {{- with $.Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "sandwatch.pod" $self | nindent 6 }}
      containers:
        - name: {{ $service }}
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - serve
            - {{ $service }}
            - --listen=:7700
            - --config=/etc/sandwatch/config/sandwatch.yaml
            - --log-level={{ $.Values.logLevel }}
            - {{ printf "--nats=%s" (include "sandwatch.natsURL" $) | quote }}
            - --nats-wait=5m
            {{- if and $natsSecret (eq $.Values.nats.credentialsType "creds") }}
            - --nats-creds=/etc/sandwatch/nats/{{ $service }}
            {{- else if $natsSecret }}
            - --nats-user={{ $service }}
            - --nats-password-file=/etc/sandwatch/nats/{{ $service }}
            {{- end }}
            {{- if $.Values.nats.tlsSecret }}
            - --nats-ca=/etc/sandwatch/nats-ca/ca.crt
            {{- end }}
            {{- if eq $service "gateway" }}
            - --drain=5s
            {{- end }}
            {{- if $own.crashOutput }}
            - --crash-output
            {{- end }}
            {{- if $own.tokenSecret }}
            - --token-file=/etc/sandwatch/tokens/tokens.yaml
            {{- end }}
            {{- if $own.tlsSecret }}
            - --tls-cert=/etc/sandwatch/tls/tls.crt
            - --tls-key=/etc/sandwatch/tls/tls.key
            {{- end }}
            {{- if $own.allowUnauthenticated }}
            {{- $host := printf "%s-gateway.%s" $name $.Release.Namespace }}
            - --allow-unauthenticated
            - --allowed-host={{ list (print $name "-gateway") $host (print $host ".svc") (print $host ".svc.cluster.local") $.Values.ingress.host | compact | join "," }}
            {{- end }}
          {{- if dig "limits" "memory" "" (default dict $own.resources) }}
          # Go's collector does not know the container's limit otherwise, and would let garbage reach it.
          env:
            - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
          {{- end }}
          ports:
            - {name: http, containerPort: 7700}
          # It answers once it has reached NATS, which at an install may still be waiting for its volumes.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 160
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{ toJson $own.resources }}
          # A service that cannot start says why in its last line, which `kubectl describe` then shows.
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "sandwatch.confined" $ | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/sandwatch, readOnly: true}
            {{- if $own.secret }}
            - {name: notify, mountPath: /etc/sandwatch-notify, readOnly: true}
            {{- end }}
            {{- with $.Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: settings
          projected:
            sources:
              - configMap:
                  name: {{ $name }}-config
                  items: [{key: sandwatch.yaml, path: config/sandwatch.yaml}]
              {{- with $natsSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: {{ $service }}, path: nats/{{ $service }}}]
              {{- end }}
              {{- with $.Values.nats.tlsSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: ca.crt, path: nats-ca/ca.crt}]
              {{- end }}
              {{- with $own.tokenSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: tokens.yaml, path: tokens/tokens.yaml}]
              {{- end }}
              {{- with $own.tlsSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: tls.crt, path: tls/tls.crt}, {key: tls.key, path: tls/tls.key}]
              {{- end }}
        {{- with $own.secret }}
        - {name: notify, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $.Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
{{- end }}
