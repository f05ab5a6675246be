# Alerts about a model go to analysts, and alerts about the daemon to whoever is on call.
# Into an existing config, copy the route that matches service="cfstream", the inhibit rules and
# the two receivers. A receiver sends nothing until you give it an integration.
route:
  receiver: cfstream-on-call
  routes:
    - matchers: ['service="cfstream"']
      receiver: cfstream-on-call
      group_by: [alertname, job]
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 4h
      routes:
        - matchers: ['subject="model"']
          receiver: cfstream-analysts
          group_by: [job, monitor]
          # Changing a policy takes a meeting, so a daily reminder is enough.
          repeat_interval: 24h

inhibit_rules:
  - source_matchers: ['service="cfstream"', 'severity="critical"']
    target_matchers: ['service="cfstream"', 'severity="warning"']
    equal: [alertname, job, instance, monitor, stream]
  # Void bounds say nothing about the target. Cohorts outlast them, so their alerts go out.
  - source_matchers: ['service="cfstream"', 'subject="model"', 'severity="critical"']
    target_matchers:
      ['service="cfstream"', 'subject="model"', 'severity=~"warning|info"', 'alertname!~"Cohort.*|Figure.*"']
    equal: [job, monitor]
  # Report the cause, not its symptoms.
  - source_matchers: ['service="cfstream"', 'alertname=~"CfstreamStalled|CfstreamNotReady"']
    target_matchers: ['service="cfstream"', 'subject="daemon"', 'severity="warning"']
    equal: [job, instance]
  - source_matchers: ['service="cfstream"', 'alertname="CheckpointFailing"']
    target_matchers: ['alertname="CfstreamCheckpointOld"']
    equal: [job, instance]

receivers:
  - name: cfstream-analysts
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack-url
    #     channel: "#model-risk"
    #     send_resolved: true
    #     text: "{{ range .Alerts }}{{ .Annotations.summary }}. {{ .Annotations.description }}\n{{ end }}"
  - name: cfstream-on-call
    # webhook_configs:
    #   - {url: "https://pager.example.com/hook", send_resolved: true}
