# An Alertmanager configuration that sends one message for each cause, however many sandboxes it blocks.
# See docs/notices.md. Check a change with: amtool check-config alertmanager.yaml
route:
  receiver: nobody
  routes:
    - matchers: ['alertname="SandboxBlocked"']
      receiver: operators
      # Not by workspace, namespace or sandbox: each of those would be a message of its own.
      group_by: [cluster, cause]
      # Sandboxes that meet one fault are told of within moments of each other.
      group_wait: 30s
      # Those that join or recover later come together, in one update.
      group_interval: 10m
      repeat_interval: 4h

receivers:
  - name: nobody
  - name: operators
    slack_configs:
      - api_url_file: /etc/alertmanager/slack-url
        channel: "#sandboxes"
        send_resolved: true
        title: >-
          {{ with .Alerts.Firing }}{{ len . }} blocked{{ else }}No longer blocked{{ end }}
          by {{ .GroupLabels.cause }} in cluster {{ .GroupLabels.cluster }}
        # A label or an annotation can quote a tenant's words, and to Slack "<" starts a link or a mention.
        text: |-
          {{ with .Alerts.Firing }}{{ with index . 0 -}}
          For example {{ print .Labels.workspace "/" .Labels.sandbox ": " .Annotations.description " " .Annotations.fix | reReplaceAll "<" "&lt;" }}
          {{ end }}`sandwatch sandbox list -A --cluster {{ $.GroupLabels.cluster }} --blocked --cause {{ $.GroupLabels.cause }}`{{ end }}
