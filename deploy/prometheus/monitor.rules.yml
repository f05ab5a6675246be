# Alerts about the models that cfstream watches. They bear the names that the snapshot uses.
groups:
  - name: cfstream-monitors
    rules:
      # A daemon that restarts or dies publishes no alerts, which must not read as "resolved".
      # So each alert keeps its last state for up to an hour while its monitor is not published.
      # Instance and pod are dropped, because the worker that publishes a monitor can change.
      - record: monitor_alert:cfstream_alert:held
        expr: |
          max without (instance, pod) (cfstream_alert)
          or (
            monitor_alert:cfstream_alert:held
            and ignoring (alert) max without (instance, pod) (last_over_time(cfstream_valid[1h]))
            unless ignoring (alert) max without (instance, pod) (cfstream_valid)
          )

      - alert: TargetBlocked
        expr: monitor_alert:cfstream_alert:held{alert="TargetBlocked"}
        for: 15m
        labels: {service: cfstream, subject: model, severity: warning}
        annotations:
          summary: "{{ $labels.monitor }} cannot reach its target by waiting"
          description: >-
            {{- $own := printf "{job=%q,monitor=%q}" $labels.job $labels.monitor -}}
            Cases that never get a label keep eta above the target
            {{- with print "cfstream_target_eta" $own | query }} of {{ first . | value }}{{ end }}
            {{- with print "cfstream_since_timestamp_seconds" $own | query }}
            for the cases since {{ (first . | value | toTime).Format "2006-01-02" }}{{ end }}.
            More exploration or a larger baseline would help.
            {{- with print "cfstream_recommendation_epsilon" $own | query }}
            The planner forecasts that epsilon = {{ first . | value }}
            {{- with print "cfstream_recommendation_explore_limit" $own | query }}
            with explore_limit = {{ first . | value }}{{ end }} is enough.{{ end }}
          runbook_url: docs/operations/runbooks.md#targetblocked

      - alert: OutcomesMissing
        expr: monitor_alert:cfstream_alert:held{alert="OutcomesMissing"}
        for: 1h
        labels: {service: cfstream, subject: model, severity: warning}
        annotations:
          summary: "Missing labels keep {{ $labels.monitor }} from its target"
          description: Accepted cases that never got a label widen the bounds by the worst case.
          runbook_url: docs/operations/runbooks.md#outcomesmissing

      - alert: BaselineStale
        expr: monitor_alert:cfstream_alert:held{alert="BaselineStale"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: critical}
        annotations:
          summary: "The bounds of {{ $labels.monitor }} are void: its baseline is stale"
          description: >-
            Arrivals no longer come from the baseline's population.
            {{- $own := printf "{job=%q,monitor=%q}" $labels.job $labels.monitor }}
            {{- with print "cfstream_void_since_timestamp_seconds" $own | query }}
            The bounds are void from {{ (first . | value | toTime).Format "2006-01-02" }}.{{ end }}
          runbook_url: docs/operations/runbooks.md#baselinestale

      - alert: OutcomeDrift
        expr: monitor_alert:cfstream_alert:held{alert="OutcomeDrift"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: critical}
        annotations:
          summary: "The bounds of {{ $labels.monitor }} are void: its outcomes have drifted"
          description: >-
            Labels no longer depend on scores as they did.
            {{- $own := printf "{job=%q,monitor=%q}" $labels.job $labels.monitor }}
            {{- with print "cfstream_void_since_timestamp_seconds" $own | query }}
            The bounds are void from {{ (first . | value | toTime).Format "2006-01-02" }}.{{ end }}
          runbook_url: docs/operations/runbooks.md#outcomedrift

      - alert: ExplorationRateMismatch
        expr: monitor_alert:cfstream_alert:held{alert="ExplorationRateMismatch"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: critical}
        annotations:
          summary: "The bounds of {{ $labels.monitor }} are void: exploration is not as configured"
          description: >-
            Cases in the exploration region are not accepted with the stated chance.
            {{- $own := printf "{job=%q,monitor=%q}" $labels.job $labels.monitor }}
            {{- with print "cfstream_void_since_timestamp_seconds" $own | query }}
            The bounds are void from {{ (first . | value | toTime).Format "2006-01-02" }}.{{ end }}
          runbook_url: docs/operations/runbooks.md#explorationratemismatch

      - alert: SelfSelectionMismatch
        expr: monitor_alert:cfstream_alert:held{alert="SelfSelectionMismatch"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: critical}
        annotations:
          summary: "The bounds of {{ $labels.monitor }} are void: labels are not volunteered as assumed"
          description: >-
            The volunteered labels, the audits and the prevalence contradict each other.
            {{- $own := printf "{job=%q,monitor=%q}" $labels.job $labels.monitor }}
            {{- with print "cfstream_void_since_timestamp_seconds" $own | query }}
            The bounds are void from {{ (first . | value | toTime).Format "2006-01-02" }}.{{ end }}
          runbook_url: docs/operations/runbooks.md#selfselectionmismatch

      - alert: LimitsCross
        expr: monitor_alert:cfstream_alert:held{alert="LimitsCross"}
        for: 15m
        labels: {service: cfstream, subject: model, severity: warning}
        annotations:
          summary: "The evidence about {{ $labels.monitor }} contradicts itself"
          description: >-
            {{- $own := printf "{job=%q,monitor=%q}" $labels.job $labels.monitor -}}
            Limits from the baseline and from the cases
            {{- with print "cfstream_since_timestamp_seconds" $own | query }}
            since {{ (first . | value | toTime).Format "2006-01-02" }}{{ end }}
            do not overlap, so the bounds are widened to take in both.
          runbook_url: docs/operations/runbooks.md#limitscross

      - alert: BudgetExceeded
        expr: monitor_alert:cfstream_alert:held{alert="BudgetExceeded"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: warning}
        annotations:
          summary: "Exploration in {{ $labels.monitor }} is set to cost more than its budget"
          description: >-
            The latest cohort's explored cases are expected to cost more than cohort_budget, or will at this pace.
            The snapshot's alert has the sums.
          runbook_url: docs/operations/runbooks.md#budgetexceeded

      - alert: CohortInvalid
        expr: monitor_alert:cfstream_alert:held{alert="CohortInvalid"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: warning}
        annotations:
          summary: "Exploration failed its check in a recent cohort of {{ $labels.monitor }}"
          description: >-
            {{- $own := printf "{job=%q,monitor=%q,cohort!=%q}" $labels.job $labels.monitor "final" -}}
            Cases were not explored with their stated chance, so only the labels that were seen count.
            {{- range print "cfstream_cohort_start_timestamp_seconds" $own " and cfstream_cohort_valid == 0" | query }}
            See the cohort from {{ (. | value | toTime).Format "2006-01-02 15:04 MST" }}.{{ end }}
          runbook_url: docs/operations/runbooks.md#cohortinvalid

      - alert: FigureBreached
        expr: monitor_alert:cfstream_alert:held{alert="FigureBreached"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: warning}
        annotations:
          summary: "A cohort of {{ $labels.monitor }} breaches a target"
          description: >-
            {{- $own := printf "{job=%q,monitor=%q,status=%q" $labels.job $labels.monitor "breached" -}}
            A figure's whole interval is on the wrong side of its target.
            {{- range print "max by (target) (cfstream_cohort_target_start_timestamp_seconds" $own "})" | query | sortByLabel "target" }}
            {{- $one := printf "%s,target=%q}" $own .Labels.target }}
            For "{{ .Labels.target }}" see the cohort from {{ (. | value | toTime).Format "2006-01-02 15:04 MST" }}
            {{- with print "cfstream_cohort_target_lower" $one | query }}, where it is {{ first . | value | printf "%.6g" }}{{ end }}
            {{- with print "cfstream_cohort_target_upper" $one | query }} to {{ first . | value | printf "%.6g" }}{{ end }}.{{ end }}
            Find what moved with `cfstream cohorts`.
          runbook_url: docs/operations/runbooks.md#figurebreached

      - alert: FigureBlocked
        expr: monitor_alert:cfstream_alert:held{alert="FigureBlocked"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: warning}
        annotations:
          summary: "A target of {{ $labels.monitor }} cannot be judged by waiting"
          description: >-
            {{- $own := printf "{job=%q,monitor=%q,status=%q" $labels.job $labels.monitor "blocked" -}}
            What is never learned about some cases keeps a target undecided.
            {{- range print "max by (target) (cfstream_cohort_target_start_timestamp_seconds" $own "})" | query | sortByLabel "target" }}
            {{- $one := printf "%s,target=%q}" $own .Labels.target }}
            For "{{ .Labels.target }}" see the cohort from {{ (. | value | toTime).Format "2006-01-02 15:04 MST" }}
            {{- with print "cfstream_cohort_target_lower" $one | query }}, where it is {{ first . | value | printf "%.6g" }}{{ end }}
            {{- with print "cfstream_cohort_target_upper" $one | query }} to {{ first . | value | printf "%.6g" }}{{ end }}.{{ end }}
            The snapshot's alert says what would settle it.
          runbook_url: docs/operations/runbooks.md#figureblocked

      - alert: ScoreDrift
        expr: monitor_alert:cfstream_alert:held{alert="ScoreDrift"}
        for: 5m
        labels: {service: cfstream, subject: model, severity: info}
        annotations:
          summary: "The scores of {{ $labels.monitor }} have shifted"
          description: This is an early warning, which does not void the bounds.
          runbook_url: docs/operations/runbooks.md#scoredrift

      - alert: SegmentsAlerting
        expr: max without (instance, pod) (cfstream_alerting_segments) > 0
        for: 15m
        labels: {service: cfstream, subject: model, severity: warning}
        annotations:
          summary: "Segments of {{ $labels.monitor }} have the alert {{ $labels.alert }}"
          description: "The review page names them. Segments affected: {{ $value }}."
          runbook_url: docs/operations/runbooks.md#segmentsalerting
