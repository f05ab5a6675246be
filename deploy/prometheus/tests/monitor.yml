# promtool test rules deploy/prometheus/tests/*.yml
rule_files: [../monitor.rules.yml]
evaluation_interval: 1m

tests:
  - name: a blocked target is reported with its recommendation, and resolves at once
    interval: 1m
    input_series:
      - {series: 'cfstream_valid{job="cfstream", instance="a", monitor="loans"}', values: 1x30}
      - series: 'cfstream_alert{job="cfstream", instance="a", monitor="loans", alert="TargetBlocked"}'
        values: 1x20 stale
      - {series: 'cfstream_target_eta{job="cfstream", monitor="loans"}', values: 0.08x30}
      - {series: 'cfstream_recommendation_epsilon{job="cfstream", monitor="loans"}', values: 0.2x30}
      - series: 'cfstream_recommendation_explore_limit{job="cfstream", monitor="loans"}'
        values: 0.05x30
    alert_rule_test:
      - {alertname: TargetBlocked, eval_time: 14m, exp_alerts: []}
      - alertname: TargetBlocked
        eval_time: 16m
        exp_alerts:
          - exp_labels: &blocked
              alert: TargetBlocked
              job: cfstream
              monitor: loans
              service: cfstream
              severity: warning
              subject: model
            exp_annotations:
              summary: loans cannot reach its target by waiting
              description: >-
                Cases that never get a label keep eta above the target of 0.08.
                More exploration or a larger baseline would help.
                The planner forecasts that epsilon = 0.2 with explore_limit = 0.05 is enough.
              runbook_url: docs/operations/runbooks.md#targetblocked
      - {alertname: TargetBlocked, eval_time: 21m, exp_alerts: []}

  - name: an alert outlasts a restart and a change of worker, but not a monitor that is gone
    interval: 1m
    input_series:
      - {series: 'cfstream_valid{job="cfstream", instance="a", monitor="loans"}', values: 1x20 stale}
      - series: 'cfstream_alert{job="cfstream", instance="a", monitor="loans", alert="TargetBlocked"}'
        values: 1x20 stale
      - series: 'cfstream_valid{job="cfstream", instance="b", monitor="loans"}'
        values: _x30 1x10 stale
      - series: 'cfstream_alert{job="cfstream", instance="b", monitor="loans", alert="TargetBlocked"}'
        values: _x30 1x10 stale
    alert_rule_test:
      - alertname: TargetBlocked
        eval_time: 29m
        exp_alerts: &still_blocked
          - exp_labels: *blocked
            exp_annotations:
              summary: loans cannot reach its target by waiting
              description: >-
                Cases that never get a label keep eta above the target.
                More exploration or a larger baseline would help.
              runbook_url: docs/operations/runbooks.md#targetblocked
      - {alertname: TargetBlocked, eval_time: 31m, exp_alerts: *still_blocked}
      - {alertname: TargetBlocked, eval_time: 95m, exp_alerts: *still_blocked}
      - {alertname: TargetBlocked, eval_time: 105m, exp_alerts: []}

  - name: an alert that had resolved does not come back when the daemon dies
    interval: 1m
    input_series:
      - {series: 'cfstream_valid{job="cfstream", monitor="loans"}', values: 1x25 stale}
      - series: 'cfstream_alert{job="cfstream", monitor="loans", alert="TargetBlocked"}'
        values: 1x20 stale
    alert_rule_test:
      - {alertname: TargetBlocked, eval_time: 50m, exp_alerts: []}

  - name: each of a monitor's alerts fires for that monitor alone, with its own severity
    interval: 1m
    input_series:
      - {series: 'cfstream_alert{monitor="a", alert="OutcomesMissing"}', values: 1x70}
      - {series: 'cfstream_alert{monitor="b", alert="BaselineStale"}', values: 1x70}
      - {series: 'cfstream_alert{monitor="c", alert="OutcomeDrift"}', values: 1x70}
      - {series: 'cfstream_alert{monitor="d", alert="ExplorationRateMismatch"}', values: 1x70}
      - {series: 'cfstream_alert{monitor="e", alert="ScoreDrift"}', values: 1x70}
      - {series: 'cfstream_alerting_segments{monitor="f", alert="TargetBlocked"}', values: 3x70}
      - {series: 'cfstream_alert{monitor="g", alert="SelfSelectionMismatch"}', values: 1x70}
      - {series: 'cfstream_valid{monitor="quiet"}', values: 1x70}
    promql_expr_test:
      - expr: &firing sum by (alertname, monitor, severity) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="OutcomesMissing", monitor="a", severity="warning"}', value: 1}
          - {labels: '{alertname="BaselineStale", monitor="b", severity="critical"}', value: 1}
          - {labels: '{alertname="OutcomeDrift", monitor="c", severity="critical"}', value: 1}
          - labels: '{alertname="ExplorationRateMismatch", monitor="d", severity="critical"}'
            value: 1
          - {labels: '{alertname="ScoreDrift", monitor="e", severity="info"}', value: 1}
          - {labels: '{alertname="SegmentsAlerting", monitor="f", severity="warning"}', value: 1}
          - labels: '{alertname="SelfSelectionMismatch", monitor="g", severity="critical"}'
            value: 1

  - name: crossed limits are a warning that says since when, unless they part again soon
    interval: 1m
    input_series:
      - {series: 'cfstream_valid{job="cfstream", monitor="loans"}', values: 1x30}
      - {series: 'cfstream_alert{job="cfstream", monitor="loans", alert="LimitsCross"}', values: 1x30}
      - series: 'cfstream_since_timestamp_seconds{job="cfstream", monitor="loans"}'
        values: 1209945600x30
      - {series: 'cfstream_valid{job="cfstream", monitor="brief"}', values: 1x30}
      - series: 'cfstream_alert{job="cfstream", monitor="brief", alert="LimitsCross"}'
        values: 1x10 stale
    alert_rule_test:
      - {alertname: LimitsCross, eval_time: 14m, exp_alerts: []}
      - alertname: LimitsCross
        eval_time: 16m
        exp_alerts:
          - exp_labels:
              alert: LimitsCross
              job: cfstream
              monitor: loans
              service: cfstream
              severity: warning
              subject: model
            exp_annotations:
              summary: The evidence about loans contradicts itself
              description: >-
                Limits from the baseline and from the cases since 2008-05-05 do not overlap, so the
                bounds are widened to take in both.
              runbook_url: docs/operations/runbooks.md#limitscross

  - name: alerts give the dates of the figures and of a failure
    interval: 1m
    input_series:
      - {series: 'cfstream_alert{job="cfstream", monitor="loans", alert="OutcomeDrift"}', values: 1x20}
      - {series: 'cfstream_alert{job="cfstream", monitor="loans", alert="TargetBlocked"}', values: 1x20}
      - series: 'cfstream_since_timestamp_seconds{job="cfstream", monitor="loans"}'
        values: 1209945600x20
      - series: 'cfstream_void_since_timestamp_seconds{job="cfstream", monitor="loans"}'
        values: 1225152000x20
    alert_rule_test:
      - alertname: OutcomeDrift
        eval_time: 6m
        exp_alerts:
          - exp_labels:
              alert: OutcomeDrift
              job: cfstream
              monitor: loans
              service: cfstream
              severity: critical
              subject: model
            exp_annotations:
              summary: "The bounds of loans are void: its outcomes have drifted"
              description: >-
                Labels no longer depend on scores as they did. The bounds are void from 2008-10-28.
              runbook_url: docs/operations/runbooks.md#outcomedrift
      - alertname: TargetBlocked
        eval_time: 16m
        exp_alerts:
          - exp_labels: *blocked
            exp_annotations:
              summary: loans cannot reach its target by waiting
              description: >-
                Cases that never get a label keep eta above the target for the cases since 2008-05-05.
                More exploration or a larger baseline would help.
              runbook_url: docs/operations/runbooks.md#targetblocked

  - name: a target that is breached is named with its cohort and its interval
    interval: 1m
    input_series:
      - {series: 'cfstream_valid{job="cfstream", monitor="loans"}', values: 1x20}
      - series: 'cfstream_alert{job="cfstream", monitor="loans", alert="FigureBreached"}'
        values: 1x10 stale
      - series: 'cfstream_cohort_target_start_timestamp_seconds{job="cfstream", monitor="loans", target="recall at least 40%", status="breached"}'
        values: 1735689600x20
      - series: 'cfstream_cohort_target_lower{job="cfstream", monitor="loans", target="recall at least 40%", status="breached"}'
        values: 0.125x20
      - series: 'cfstream_cohort_target_upper{job="cfstream", monitor="loans", target="recall at least 40%", status="breached"}'
        values: 0.25x20
      - series: 'cfstream_cohort_target_start_timestamp_seconds{job="cfstream", monitor="loans", target="psi at most 0.1", status="met"}'
        values: 1738368000x20
    alert_rule_test:
      - {alertname: FigureBreached, eval_time: 4m, exp_alerts: []}
      - alertname: FigureBreached
        eval_time: 6m
        exp_alerts:
          - exp_labels:
              alert: FigureBreached
              job: cfstream
              monitor: loans
              service: cfstream
              severity: warning
              subject: model
            exp_annotations:
              summary: A cohort of loans breaches a target
              description: >-
                A figure's whole interval is on the wrong side of its target.
                For "recall at least 40%" see the cohort from 2025-01-01 00:00 UTC, where it is 0.125 to 0.25.
                Find what moved with `cfstream cohorts`.
              runbook_url: docs/operations/runbooks.md#figurebreached
      - {alertname: FigureBreached, eval_time: 12m, exp_alerts: []}

  - name: a target that is blocked is named with its cohort and its interval
    interval: 1m
    input_series:
      - {series: 'cfstream_valid{job="cfstream", monitor="loans"}', values: 1x20}
      - series: 'cfstream_alert{job="cfstream", monitor="loans", alert="FigureBlocked"}'
        values: 1x10 stale
      - series: 'cfstream_cohort_target_start_timestamp_seconds{job="cfstream", monitor="loans", target="recall at least 40%", status="blocked"}'
        values: 1735689600x20
      - series: 'cfstream_cohort_target_lower{job="cfstream", monitor="loans", target="recall at least 40%", status="blocked"}'
        values: 0.125x20
      - series: 'cfstream_cohort_target_upper{job="cfstream", monitor="loans", target="recall at least 40%", status="blocked"}'
        values: 0.75x20
      - series: 'cfstream_cohort_target_start_timestamp_seconds{job="cfstream", monitor="loans", target="psi at most 0.1", status="met"}'
        values: 1738368000x20
    alert_rule_test:
      - {alertname: FigureBlocked, eval_time: 4m, exp_alerts: []}
      - alertname: FigureBlocked
        eval_time: 6m
        exp_alerts:
          - exp_labels:
              alert: FigureBlocked
              job: cfstream
              monitor: loans
              service: cfstream
              severity: warning
              subject: model
            exp_annotations:
              summary: A target of loans cannot be judged by waiting
              description: >-
                What is never learned about some cases keeps a target undecided.
                For "recall at least 40%" see the cohort from 2025-01-01 00:00 UTC, where it is 0.125 to 0.75.
                The snapshot's alert says what would settle it.
              runbook_url: docs/operations/runbooks.md#figureblocked
      - {alertname: FigureBlocked, eval_time: 12m, exp_alerts: []}

  - name: an exceeded budget warns after five minutes
    interval: 1m
    input_series:
      - {series: 'cfstream_valid{job="cfstream", monitor="loans"}', values: 1x20}
      - series: 'cfstream_alert{job="cfstream", monitor="loans", alert="BudgetExceeded"}'
        values: 1x10 stale
    alert_rule_test:
      - {alertname: BudgetExceeded, eval_time: 3m}
      - alertname: BudgetExceeded
        eval_time: 6m
        exp_alerts:
          - exp_labels:
              alert: BudgetExceeded
              job: cfstream
              monitor: loans
              service: cfstream
              severity: warning
              subject: model
            exp_annotations:
              summary: Exploration in loans is set to cost more than its budget
              description: >-
                The latest cohort's explored cases are expected to cost more than cohort_budget, or will at this pace.
                The snapshot's alert has the sums.
              runbook_url: docs/operations/runbooks.md#budgetexceeded

  - name: a cohort whose coin fails is named by its start
    interval: 1m
    input_series:
      - {series: 'cfstream_valid{job="cfstream", monitor="loans"}', values: 1x20}
      - series: 'cfstream_alert{job="cfstream", monitor="loans", alert="CohortInvalid"}'
        values: 1x10 stale
      - {series: 'cfstream_cohort_valid{job="cfstream", monitor="loans", cohort="open"}', values: 1x20}
      - {series: 'cfstream_cohort_valid{job="cfstream", monitor="loans", cohort="ended"}', values: 0x20}
      - series: 'cfstream_cohort_start_timestamp_seconds{job="cfstream", monitor="loans", cohort="open"}'
        values: 1738368000x20
      - series: 'cfstream_cohort_start_timestamp_seconds{job="cfstream", monitor="loans", cohort="ended"}'
        values: 1735689600x20
    alert_rule_test:
      - {alertname: CohortInvalid, eval_time: 4m, exp_alerts: []}
      - alertname: CohortInvalid
        eval_time: 6m
        exp_alerts:
          - exp_labels:
              alert: CohortInvalid
              job: cfstream
              monitor: loans
              service: cfstream
              severity: warning
              subject: model
            exp_annotations:
              summary: Exploration failed its check in a recent cohort of loans
              description: >-
                Cases were not explored with their stated chance, so only the labels that were seen count.
                See the cohort from 2025-01-01 00:00 UTC.
              runbook_url: docs/operations/runbooks.md#cohortinvalid
      - {alertname: CohortInvalid, eval_time: 12m, exp_alerts: []}
