{{- if not .Values.nats.url }}
{{- $self := list $ "nats" }}
{{- $name := printf "%s-nats" (include "sandwatch.name" .) }}
apiVersion: v1
kind: Service
metadata: {{- include "sandwatch.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  # No server is ready until it has found the others.
  publishNotReadyAddresses: true
  selector: {{- include "sandwatch.selector" $self | nindent 4 }}
  ports:
    - {name: client, port: 4222}
    - {name: route, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "sandwatch.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: {{ .Values.nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sandwatch.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sandwatch.labels" $self | nindent 8 }}
      annotations:
        checksum/config: {{ include (print $.Template.BasePath "/nats-config.yaml") $ | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "sandwatch.pod" $self | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          command: [nats-server, --config, /etc/nats/nats.conf, --name, $(POD_NAME)]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- range list "informer" "projector" "gateway" "provisioner" "route" }}
            - name: PASSWORD_{{ upper . }}
              valueFrom: {secretKeyRef: {name: {{ include "sandwatch.natsSecret" $ | quote }}, key: {{ . }}}}
            {{- /* nats-server parses a variable's value, and would take a bare one that starts with a digit for a number. */}}
            - name: NATS_{{ upper . }}_PASSWORD
              value: '"$(PASSWORD_{{ upper . }})"'
            {{- end }}
            {{- /* A Secret of the user's own need not have the notifier's key until one runs. nats-server wants a password all the same. */}}
            {{- $hasKey := or (not .Values.nats.credentialsSecret) (include "sandwatch.values" (list $ "notifier") | fromYaml).enabled }}
            - name: PASSWORD_NOTIFIER
              valueFrom: {secretKeyRef: {name: {{ include "sandwatch.natsSecret" $ | quote }}, key: {{ $hasKey | ternary "notifier" "route" }}}}
            - name: NATS_NOTIFIER_PASSWORD
              value: '"$(PASSWORD_NOTIFIER)"'
            {{- range $i, $host := include "sandwatch.natsHosts" . | splitList " " }}
            - name: NATS_ROUTE_{{ $i }}
              value: '"nats://route:$(PASSWORD_ROUTE)@{{ $host }}:6222"'
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # This one waits for the streams to catch up, so that a rolling update never has two servers behind.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          # It restarts a server that hangs, or that a full disk has stopped, and none that only lacks a leader.
          livenessProbe:
            exec:
              command:
                - sh
                - -c
                - wget -q -O /dev/null 'http://127.0.0.1:8222/healthz?js-server-only=true' && ! sh /etc/nats/needs-restart.sh /data
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.nats.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "sandwatch.confined" $ | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats, readOnly: true}
            {{- if .Values.nats.tlsSecret }}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- with .Values.nats.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.nats.storage.size }}}}
        {{- with .Values.nats.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}
