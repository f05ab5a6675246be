# promtool test rules deploy/prometheus/tests/*.yml
rule_files: [../daemon.rules.yml]
evaluation_interval: 1m

tests:
  - name: a daemon that stays down, but not a restart or another job
    interval: 1m
    input_series:
      - {series: 'up{job="cfstream", instance="dead"}', values: 1 0x20}
      - {series: 'up{job="cfstream", instance="restarted"}', values: 1 0 0 1x20}
      - {series: 'up{job="node", instance="other"}', values: 0x20}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamDown", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamDown", alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="dead", severity="critical"}', value: 1}

  - name: the last target leaves service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="cfstream", instance="a"}', values: 1x10 stale}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamAbsent", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamAbsent", alertstate="firing"})
        eval_time: 22m
        exp_samples:
          - {labels: '{severity="critical"}', value: 1}

  - name: a restore that does not end
    interval: 1m
    input_series:
      - {series: 'cfstream_ready{job="cfstream", instance="stuck"}', values: 0x20}
      - {series: 'cfstream_ready{job="cfstream", instance="slow"}', values: 0x10 1x10}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamNotReady", alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamNotReady", alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{instance="stuck", severity="critical"}', value: 1}

  - name: a heartbeat that stops
    interval: 1m
    input_series:
      - {series: 'cfstream_heartbeat_timestamp_seconds{job="cfstream", instance="frozen"}', values: 0+60x5 300x15}
      - {series: 'cfstream_heartbeat_timestamp_seconds{job="cfstream", instance="alive"}', values: 0+60x20}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamStalled", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamStalled", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{instance="frozen", severity="critical"}', value: 1}

  - name: a crash loop, but not one restart
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="cfstream", instance="looping"}', values: 0x4 300x4 600x4 900x4}
      - {series: 'process_start_time_seconds{job="cfstream", instance="upgraded"}', values: 0x4 300x15}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamRestarting", alertstate="firing"})
        eval_time: 12m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamRestarting", alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{instance="looping", severity="warning"}', value: 1}

  - name: a lag that grows, but not a backlog that shrinks or a small lag
    interval: 1m
    input_series:
      - {series: 'cfstream_stream_lag{job="cfstream", instance="slow", stream="decisions/0"}', values: 20000+1000x70}
      - {series: 'cfstream_stream_lag{job="cfstream", instance="backfill", stream="decisions/0"}', values: 900000-1000x70}
      - {series: 'cfstream_stream_lag{job="cfstream", instance="small", stream="decisions/0"}', values: 0+10x70}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamFallingBehind", alertstate="firing"})
        eval_time: 40m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamFallingBehind", alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{instance="slow", severity="warning"}', value: 1}

  - name: the share of rejected events sets the severity
    interval: 1m
    input_series:
      - {series: 'cfstream_events_read_total{job="cfstream", instance="few"}', values: 0+1000x40}
      - {series: 'cfstream_events_rejected_total{job="cfstream", instance="few"}', values: 0+1x40}
      - {series: 'cfstream_events_read_total{job="cfstream", instance="some"}', values: 0+1000x40}
      - {series: 'cfstream_events_rejected_total{job="cfstream", instance="some"}', values: 0+50x40}
      - {series: 'cfstream_events_read_total{job="cfstream", instance="most"}', values: 0+1000x40}
      - {series: 'cfstream_events_rejected_total{job="cfstream", instance="most"}', values: 0+900x40}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamRejectingEvents", alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamRejectingEvents", alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{instance="some", severity="warning"}', value: 1}
          - {labels: '{instance="most", severity="warning"}', value: 1}
          - {labels: '{instance="most", severity="critical"}', value: 1}

  - name: lasting back-pressure, but not a burst
    interval: 1m
    input_series:
      - {series: 'cfstream_ingest_throttled_total{job="cfstream", instance="full"}', values: 0+5x20}
      - {series: 'cfstream_ingest_throttled_total{job="cfstream", instance="burst"}', values: 0 50x20}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamThrottling", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamThrottling", alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {labels: '{instance="full", severity="warning"}', value: 1}

  - name: a receiver that keeps failing, but not one retry
    interval: 1m
    input_series:
      - {series: 'cfstream_notifications_failed_total{job="cfstream", instance="failing"}', values: 0+1x30}
      - {series: 'cfstream_notifications_failed_total{job="cfstream", instance="retried"}', values: 0 1x30}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamNotificationsFailing", alertstate="firing"})
        eval_time: 18m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamNotificationsFailing", alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{instance="failing", severity="warning"}', value: 1}

  - name: a source that stays down grows critical
    interval: 1m
    input_series:
      - {series: 'cfstream_stream_connected{job="cfstream", instance="cut", stream="decisions/0"}', values: 0x70}
      - {series: 'cfstream_stream_connected{job="cfstream", instance="blip", stream="decisions/0"}', values: 0 0 1x70}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="SourceDown", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="SourceDown", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{instance="cut", severity="warning"}', value: 1}
      - expr: sum by (instance, severity) (ALERTS{alertname="SourceDown", alertstate="firing"})
        eval_time: 61m
        exp_samples:
          - {labels: '{instance="cut", severity="warning"}', value: 1}
          - {labels: '{instance="cut", severity="critical"}', value: 1}

  - name: checkpoints that keep failing
    interval: 1m
    input_series:
      - {series: 'cfstream_daemon_alert{job="cfstream", instance="full", alert="CheckpointFailing"}', values: 1x10}
      - {series: 'cfstream_daemon_alert{job="cfstream", instance="other", alert="SourceDown"}', values: 1x10}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CheckpointFailing", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CheckpointFailing", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{instance="full", severity="critical"}', value: 1}

  - name: a checkpoint that hangs without failing
    interval: 1m
    input_series:
      - {series: 'cfstream_checkpoint_last_success_timestamp_seconds{job="cfstream", instance="hung"}', values: 0x70}
      - {series: 'cfstream_checkpoint_last_success_timestamp_seconds{job="cfstream", instance="saving"}', values: 0+60x70}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamCheckpointOld", alertstate="firing"})
        eval_time: 59m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamCheckpointOld", alertstate="firing"})
        eval_time: 67m
        exp_samples:
          - {labels: '{instance="hung", severity="warning"}', value: 1}

  - name: a refused reload, until it is mended
    interval: 1m
    input_series:
      - {series: 'cfstream_config_last_reload_successful{job="cfstream", instance="a"}', values: 1 0x10 1x5}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="ConfigReloadFailed", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="ConfigReloadFailed", alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{instance="a", severity="warning"}', value: 1}
      - expr: sum by (instance, severity) (ALERTS{alertname="ConfigReloadFailed", alertstate="firing"})
        eval_time: 13m
        exp_samples: []

  - name: trouble in a group of workers outlasts a change of publisher, and a rebalance is not it
    interval: 1m
    input_series:
      - {series: 'cfstream_daemon_alert{job="a", instance="1", alert="PartitionsBehind"}', values: 1x8 stale}
      - {series: 'cfstream_daemon_alert{job="a", instance="2", alert="PartitionsBehind"}', values: _x9 1x10}
      - {series: 'cfstream_daemon_alert{job="b", alert="WorkersDisagree"}', values: 1x20}
      - {series: 'cfstream_daemon_alert{job="c", alert="OutcomesUnmatched"}', values: 1x20}
      - {series: 'cfstream_daemon_alert{job="e", alert="RunningOutOfRoom"}', values: 1x20}
      - {series: 'cfstream_daemon_alert{job="d", alert="PartitionsBehind"}', values: _x13 1x5}
    promql_expr_test:
      - expr: &group sum by (alertname, job, severity) (ALERTS{alertstate="firing", job!=""})
        eval_time: 9m
        exp_samples: []
      - expr: *group
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="PartitionsBehind", job="a", severity="critical"}', value: 1}
          - {labels: '{alertname="WorkersDisagree", job="b", severity="critical"}', value: 1}
          - {labels: '{alertname="OutcomesUnmatched", job="c", severity="warning"}', value: 1}
          - {labels: '{alertname="RunningOutOfRoom", job="e", severity="warning"}', value: 1}
