apiVersion: 1
providers:
  - name: cfstream
    folder: cfstream
    type: file
    options:
      path: /etc/grafana/dashboards/cfstream
