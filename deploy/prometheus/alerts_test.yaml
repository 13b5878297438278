# Run with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: an hourly canary that is rolled back after 170 seconds fires, though the gateway restarts every hour
    interval: 1m
    input_series:
      - series: sandwatch_longest_block_seconds{instance="a", cluster="east", cause="insufficient_cpu", verdict="waiting"}
        values: 10 70 130 stale _x56 10 70 130 stale _x56 10 70 130 stale
      - series: sandwatch_recently_ended_before_ready{instance="a", cluster="east", cause="insufficient_cpu", role="supervisor"}
        values: _x3 1x59 2x59 3x10
      - series: sandwatch_ended_before_ready_total{instance="a", cluster="east", cause="insufficient_cpu", role="supervisor"}
        values: _x3 1x30 stale _x28 1x30 stale _x28 1x10
      - series: sandwatch_recently_ended_before_ready{instance="b", cluster="east", cause="insufficient_cpu", role="supervisor"}
        values: _x3 1x59 2x59 3x10
    alert_rule_test:
      - {eval_time: 122m, alertname: SandboxStuckTooLong}
      # Two replicas that each report two must not make four.
      - {eval_time: 120m, alertname: SandboxesKeepEndingBeforeReady}
      - eval_time: 124m
        alertname: SandboxesKeepEndingBeforeReady
        exp_alerts: &ending
          - exp_labels: {severity: warning, cluster: east, cause: insufficient_cpu, role: supervisor}
            exp_annotations:
              summary: Sandboxes in east keep ending before they are ready (cause insufficient_cpu, role supervisor).
              command: sandwatch sandbox list --cluster east --deleted

  - name: the retries of one name fire too
    interval: 1m
    input_series:
      - series: sandwatch_recently_ended_before_ready{cluster="east", cause="insufficient_cpu", role="supervisor"}
        values: 1x40
      - series: sandwatch_ended_before_ready_total{cluster="east", cause="insufficient_cpu", role="supervisor"}
        values: 1x9 2x9 3x9 4x9
    alert_rule_test:
      - {eval_time: 15m, alertname: SandboxesKeepEndingBeforeReady}
      - {eval_time: 35m, alertname: SandboxesKeepEndingBeforeReady, exp_alerts: *ending}

  - name: a long block fires once for two replicas, and ends when it clears
    interval: 1m
    input_series:
      - series: sandwatch_longest_block_seconds{instance="a", cluster="east", cause="quota_exceeded", verdict="waiting"}
        values: 0+60x20 stale
      - series: sandwatch_longest_block_seconds{instance="b", cluster="east", cause="quota_exceeded", verdict="waiting"}
        values: 0+60x20 stale
    alert_rule_test:
      - {eval_time: 15m, alertname: SandboxStuckTooLong}
      - eval_time: 18m
        alertname: SandboxStuckTooLong
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, cause: quota_exceeded, verdict: waiting}
            exp_annotations:
              summary: A sandbox in east has been blocked by quota_exceeded for over 15 minutes.
              command: sandwatch sandbox list --cluster east --blocked --cause quota_exceeded
      - {eval_time: 22m, alertname: SandboxStuckTooLong}

  - name: a brief fault fires nothing, and a lasting one does
    interval: 1m
    input_series:
      - {series: 'sandwatch_stale{cluster="east"}', values: 0 1 1 0x16 1x20 stale}
      - {series: 'sandwatch_projector_lag_seconds_bucket{le="4.096"}', values: 0+10x19 190x20}
      - {series: 'sandwatch_projector_lag_seconds_bucket{le="16.384"}', values: 0+10x40}
      - {series: 'sandwatch_projector_lag_seconds_bucket{le="+Inf"}', values: 0+10x40}
      - {series: sandwatch_informer_publish_failures_total, values: 0x40}
      - {series: sandwatch_projector_write_failures_total, values: 0 5x18 5+5x20}
      - {series: sandwatch_provisioner_failures_total, values: 0 5x18 5+5x20}
      - {series: 'sandwatch_gateway_requests_total{code="not_found"}', values: 0+50x40}
      - {series: 'sandwatch_gateway_requests_total{code="unavailable"}', values: 0 50x18 50+10x20}
    promql_expr_test:
      - {eval_time: 18m, expr: 'count_over_time(ALERTS{alertstate="firing"}[18m])'}
      - eval_time: 38m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="SandwatchStale"}', value: 1}
          - {labels: '{alertname="SandwatchLagging"}', value: 1}
          - {labels: '{alertname="SandwatchWritesFailing"}', value: 1}
          - {labels: '{alertname="SandwatchProvisionerFailing"}', value: 1}
          - {labels: '{alertname="SandwatchCallsFailing"}', value: 1}
    alert_rule_test:
      - eval_time: 50m
        alertname: SandwatchAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No gateway has been scraped for 5 minutes, so no fleet alert can fire.

  - name: only the rule whose receiver keeps failing or lagging fires, once for all replicas
    interval: 1m
    input_series:
      - {series: 'sandwatch_notifier_failures_total{instance="a", rule="dead"}', values: 0+2x20}
      - {series: 'sandwatch_notifier_failures_total{instance="b", rule="dead"}', values: 0+2x20}
      - {series: 'sandwatch_notifier_failures_total{instance="a", rule="hiccup"}', values: 0 0 5x18}
      - {series: 'sandwatch_notifier_queue_wait_seconds{instance="a", rule="slow"}', values: 90x20}
      - {series: 'sandwatch_notifier_queue_wait_seconds{instance="a", rule="hiccup"}', values: 0 90 0x18}
    alert_rule_test:
      - eval_time: 15m
        alertname: SandwatchNoticesFailing
        exp_alerts:
          - exp_labels: {severity: warning, rule: dead}
            exp_annotations: {summary: The receiver of the notify rule dead has been failing for 10 minutes., command: sandwatch status}
      - eval_time: 15m
        alertname: SandwatchNoticesLate
        exp_alerts:
          - exp_labels: {severity: warning, rule: slow}
            exp_annotations: {summary: Notices of the notify rule slow wait over a minute for their turn., command: sandwatch status}
