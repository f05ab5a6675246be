# For the Compose stack. Elsewhere, copy the scrape job and the rule files into your own config.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - monitor.rules.yml
  - daemon.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: cfstream
    static_configs:
      - targets: [cfstream:9817]
    # Where [server] has a token and a certificate:
    # authorization: {credentials_file: /etc/prometheus/cfstream-token}
    # scheme: https
