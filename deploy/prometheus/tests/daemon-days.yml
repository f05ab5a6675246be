# The daemon's rules that span hours or days, evaluated hourly to keep the tests quick.
rule_files: [../daemon.rules.yml]
evaluation_interval: 1h

tests:
  - name: events that stop, or never start
    interval: 1h
    input_series:
      - {series: 'process_start_time_seconds{job="cfstream", instance="dry"}', values: 0x26}
      - {series: 'process_start_time_seconds{job="cfstream", instance="never"}', values: 0x26}
      - {series: 'process_start_time_seconds{job="cfstream", instance="busy"}', values: 0x26}
      - {series: 'cfstream_last_ingest_timestamp_seconds{job="cfstream", instance="dry"}', values: 60x8}
      - {series: 'cfstream_last_ingest_timestamp_seconds{job="cfstream", instance="busy"}', values: 0+3600x8}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamNoEvents", alertstate="firing"})
        eval_time: 5h
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamNoEvents", alertstate="firing"})
        eval_time: 8h
        exp_samples:
          - {labels: '{instance="dry", severity="warning"}', value: 1}
          - {labels: '{instance="never", severity="warning"}', value: 1}

  - name: events whose time does not move, but not a daily clock or an idle one
    interval: 1h
    input_series:
      - {series: 'cfstream_as_of_timestamp_seconds{job="cfstream", instance="stuck"}', values: 100x52}
      - {series: 'cfstream_events_read_total{job="cfstream", instance="stuck"}', values: 0+10x52}
      - {series: 'cfstream_as_of_timestamp_seconds{job="cfstream", instance="daily"}', values: 0x23 86400x23 172800x4}
      - {series: 'cfstream_events_read_total{job="cfstream", instance="daily"}', values: 0+10x52}
      - {series: 'cfstream_as_of_timestamp_seconds{job="cfstream", instance="idle"}', values: 100x52}
      - {series: 'cfstream_events_read_total{job="cfstream", instance="idle"}', values: 10x52}
    promql_expr_test:
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamClockStuck", alertstate="firing"})
        eval_time: 47h
        exp_samples: []
      - expr: sum by (instance, severity) (ALERTS{alertname="CfstreamClockStuck", alertstate="firing"})
        eval_time: 50h
        exp_samples:
          - {labels: '{instance="stuck", severity="warning"}', value: 1}

  - name: a loss fires for a day, also if the first scrape already shows it
    interval: 1h
    input_series:
      - {series: 'cfstream_stream_lost_records_total{stream="early"}', values: 500x26}
      - {series: 'cfstream_stream_lost_records_total{stream="again"}', values: 7x20 9x6}
      - {series: 'cfstream_stream_lost_records_total{stream="whole"}', values: 0x26}
    promql_expr_test:
      - expr: &lost sum by (stream) (ALERTS{alertname="RecordsLost", severity="critical"})
        eval_time: 1h
        exp_samples:
          - {labels: '{stream="early"}', value: 1}
          - {labels: '{stream="again"}', value: 1}
      - expr: *lost
        eval_time: 25h
        exp_samples:
          - {labels: '{stream="again"}', value: 1}
