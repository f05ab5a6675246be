# Alerts about the daemon. Those without the Cfstream prefix are in the snapshot too; the others
# need an outside observer. The scrape job's name must contain "cfstream".
groups:
  - name: cfstream-daemon
    rules:
      - alert: CfstreamDown
        expr: up{job=~".*cfstream.*"} == 0
        for: 5m
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations:
          summary: "cfstream on {{ $labels.instance }} cannot be scraped"
          description: No bound or alert of its monitors is being updated.
          runbook_url: docs/operations/runbooks.md#cfstreamdown

      - alert: CfstreamAbsent
        expr: absent(up{job=~".*cfstream.*"})
        for: 10m
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations:
          summary: Prometheus knows of no cfstream
          description: No scrape job with cfstream in its name has a target.
          runbook_url: docs/operations/runbooks.md#cfstreamabsent

      - alert: CfstreamNotReady
        expr: cfstream_ready == 0
        for: 15m
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations:
          summary: "cfstream on {{ $labels.instance }} is not ready"
          description: It has been restoring its state for 15 minutes, and publishes no bounds.
          runbook_url: docs/operations/runbooks.md#cfstreamnotready

      - alert: CfstreamStalled
        expr: time() - cfstream_heartbeat_timestamp_seconds > 120
        for: 3m
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations:
          summary: "cfstream on {{ $labels.instance }} has stalled"
          description: It answers scrapes, but its figures are frozen.
          runbook_url: docs/operations/runbooks.md#cfstreamstalled

      - alert: CfstreamRestarting
        expr: changes(process_start_time_seconds{job=~".*cfstream.*"}[30m]) > 2
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "cfstream on {{ $labels.instance }} keeps restarting"
          description: "It has restarted {{ $value }} times in 30 minutes."
          runbook_url: docs/operations/runbooks.md#cfstreamrestarting

      - alert: CfstreamNoEvents
        expr: |
          time() - (
            cfstream_last_ingest_timestamp_seconds
            or process_start_time_seconds{job=~".*cfstream.*"}
          ) > 6 * 3600
        for: 5m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "cfstream on {{ $labels.instance }} receives no events"
          description: It has read nothing for six hours.
          runbook_url: docs/operations/runbooks.md#cfstreamnoevents

      # Two days, because events that carry only a date move the clock once a day.
      - alert: CfstreamClockStuck
        expr: |
          cfstream_as_of_timestamp_seconds == cfstream_as_of_timestamp_seconds offset 2d
          and increase(cfstream_events_read_total[1d]) > 0
        for: 1h
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "Event time stands still on {{ $labels.instance }}"
          description: Events arrive, but for two days no case has matured and no window has moved.
          runbook_url: docs/operations/runbooks.md#cfstreamclockstuck

      - alert: CfstreamFallingBehind
        expr: |
          min_over_time(cfstream_stream_lag[10m]) > 10000
          > max_over_time(cfstream_stream_lag[10m] offset 20m)
        for: 30m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "cfstream on {{ $labels.instance }} is falling behind {{ $labels.stream }}"
          description: The lag has been growing for 30 minutes.
          runbook_url: docs/operations/runbooks.md#cfstreamfallingbehind

      - record: instance:cfstream_events_rejected:ratio_rate15m
        expr: rate(cfstream_events_rejected_total[15m]) / (rate(cfstream_events_read_total[15m]) > 0)

      - alert: CfstreamRejectingEvents
        expr: instance:cfstream_events_rejected:ratio_rate15m > 0.01
        for: 30m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations: &rejecting
          summary: "cfstream on {{ $labels.instance }} is rejecting events"
          description: "{{ $value | humanizePercentage }} of events are malformed and not counted."
          runbook_url: docs/operations/runbooks.md#cfstreamrejectingevents

      - alert: CfstreamRejectingEvents
        expr: instance:cfstream_events_rejected:ratio_rate15m > 0.25
        for: 30m
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations: *rejecting

      - alert: CfstreamThrottling
        expr: rate(cfstream_ingest_throttled_total[5m]) > 0
        for: 15m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "cfstream on {{ $labels.instance }} is turning posts away"
          description: It answers 429 or 503, and senders that do not retry lose events.
          runbook_url: docs/operations/runbooks.md#cfstreamthrottling

      - alert: CfstreamNotificationsFailing
        expr: increase(cfstream_notifications_failed_total[15m]) > 0
        for: 20m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "cfstream on {{ $labels.instance }} cannot notify its {{ $labels.receiver }}"
          description: Changes of its alerts are not reaching that receiver.
          runbook_url: docs/operations/runbooks.md#cfstreamnotificationsfailing

      - alert: SourceDown
        expr: cfstream_stream_connected == 0
        for: 5m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations: &source_down
          summary: "cfstream on {{ $labels.instance }} cannot read {{ $labels.stream }}"
          description: It keeps trying, and will resume where it stopped.
          runbook_url: docs/operations/runbooks.md#sourcedown

      - alert: SourceDown
        expr: cfstream_stream_connected == 0
        for: 1h
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations: *source_down

      # The count is saved for good, so this fires for a day after it rises. increase() would miss
      # a loss that is found at start-up, before the first scrape.
      - alert: RecordsLost
        expr: |
          max without (instance, pod) (cfstream_stream_lost_records_total) > 0
          unless max without (instance, pod) (cfstream_stream_lost_records_total)
          == max without (instance, pod) (last_over_time(cfstream_stream_lost_records_total[7d] offset 1d))
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations:
          summary: "Records of {{ $labels.stream }} were removed before cfstream read them"
          description: 'The figures leave out up to {{ printf "%.0f" $value }} records.'
          runbook_url: docs/operations/runbooks.md#recordslost

      - alert: RunningOutOfRoom
        expr: cfstream_daemon_alert{alert="RunningOutOfRoom"}
        for: 15m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "cfstream on {{ $labels.instance }} is running out of memory or disk"
          description: Give it more, or set or shorten the retention of its monitors.
          runbook_url: docs/operations/runbooks.md#runningoutofroom

      - alert: CheckpointFailing
        expr: cfstream_daemon_alert{alert="CheckpointFailing"}
        for: 5m
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations:
          summary: "cfstream on {{ $labels.instance }} cannot save its state"
          description: The last good checkpoint is intact. The usual cause is a full disk.
          runbook_url: docs/operations/runbooks.md#checkpointfailing

      - alert: CfstreamCheckpointOld
        expr: time() - cfstream_checkpoint_last_success_timestamp_seconds > 3600
        for: 5m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "cfstream on {{ $labels.instance }} has saved no state for an hour"
          description: A restart would have to read everything since the last checkpoint again.
          runbook_url: docs/operations/runbooks.md#cfstreamcheckpointold

      - alert: ConfigReloadFailed
        expr: cfstream_config_last_reload_successful == 0
        for: 5m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "cfstream on {{ $labels.instance }} refused its new config"
          description: The old config is still in force, and a restart with the new one may fail.
          runbook_url: docs/operations/runbooks.md#configreloadfailed

  - name: cfstream-scale-out
    rules:
      - alert: PartitionsBehind
        expr: max without (instance, pod) (cfstream_daemon_alert{alert="PartitionsBehind"})
        for: 10m
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations:
          summary: "The bounds of {{ $labels.job }} are waiting for a partition"
          description: A partition has no current summary, so the bounds and the clock stand still.
          runbook_url: docs/operations/runbooks.md#partitionsbehind

      - alert: WorkersDisagree
        expr: max without (instance, pod) (cfstream_daemon_alert{alert="WorkersDisagree"})
        for: 15m
        labels: {service: cfstream, subject: daemon, severity: critical}
        annotations:
          summary: "The workers of {{ $labels.job }} have different configs"
          description: Their summaries cannot be merged, so no bounds are published.
          runbook_url: docs/operations/runbooks.md#workersdisagree

      - alert: OutcomesUnmatched
        expr: max without (instance, pod) (cfstream_daemon_alert{alert="OutcomesUnmatched"})
        for: 15m
        labels: {service: cfstream, subject: daemon, severity: warning}
        annotations:
          summary: "Many outcomes of {{ $labels.job }} find no decision"
          description: Decisions and outcomes may spell their ids differently, or be on different partitions.
          runbook_url: docs/operations/runbooks.md#outcomesunmatched
