apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: cfstream
  labels:
    app.kubernetes.io/name: cfstream
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cfstream
  endpoints:
    - port: http
      interval: 30s
      authorization:
        credentials:
          name: cfstream-token
          key: token
