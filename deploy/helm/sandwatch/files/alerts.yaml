# Every gateway reports the whole fleet, so fleet metrics are combined with max, never with sum.
# docs/monitoring.md says what to do about each alert.
groups:
  - name: sandwatch-fleet
    rules:
      - alert: SandboxStuckTooLong
        expr: max by (cluster, cause, verdict) (sandwatch_longest_block_seconds) > 15 * 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A sandbox in {{ $labels.cluster }} has been blocked by {{ $labels.cause }} for over 15 minutes.
          command: sandwatch sandbox list --cluster {{ $labels.cluster }} --blocked --cause {{ $labels.cause }}

      # These are gone before they are stuck for long. The gauge sees those with new names, and survives
      # a gateway's restart; the counter sees the retries of one name.
      - alert: SandboxesKeepEndingBeforeReady
        expr: |
          max by (cluster, cause, role) (sandwatch_recently_ended_before_ready) >= 3
          or
          max by (cluster, cause, role) (increase(sandwatch_ended_before_ready_total[6h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Sandboxes in {{ $labels.cluster }} keep ending before they are ready (cause {{ $labels.cause }}, role {{ $labels.role }}).
          command: sandwatch sandbox list --cluster {{ $labels.cluster }} --deleted

  - name: sandwatch-pipeline
    rules:
      - alert: SandwatchStale
        expr: max by (cluster) (sandwatch_stale) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A gateway has given stale answers for 5 minutes.
          command: sandwatch status

      - alert: SandwatchAbsent
        expr: absent(sandwatch_stale)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gateway has been scraped for 5 minutes, so no fleet alert can fire.

      - alert: SandwatchLagging
        expr: histogram_quantile(0.95, sum by (le) (rate(sandwatch_projector_lag_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Facts take over 5 seconds to reach the store.
          command: sandwatch status

      - alert: SandwatchWritesFailing
        expr: |
          sum(rate(sandwatch_informer_publish_failures_total[5m])) > 0
          or
          sum(rate(sandwatch_informer_facts_dropped_total[5m])) > 0
          or
          sum(rate(sandwatch_projector_write_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: NATS has been refusing writes for 10 minutes; its disk may be full.
          command: sandwatch status

      - alert: SandwatchProvisionerFailing
        expr: sum(rate(sandwatch_provisioner_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The provisioner has been failing for 10 minutes; its log says why.

      - alert: SandwatchNoticesFailing
        expr: sum by (rule) (rate(sandwatch_notifier_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The receiver of the notify rule {{ $labels.rule }} has been failing for 10 minutes.
          command: sandwatch status

      - alert: SandwatchNoticesLate
        expr: max by (rule) (max_over_time(sandwatch_notifier_queue_wait_seconds[2m])) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Notices of the notify rule {{ $labels.rule }} wait over a minute for their turn.
          command: sandwatch status

      - alert: SandwatchCallsFailing
        expr: |
          sum(rate(sandwatch_gateway_requests_total{code=~"unknown|internal|unavailable|data_loss"}[5m]))
          / sum(rate(sandwatch_gateway_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of calls fail through no fault of the caller's.
          command: sandwatch status
