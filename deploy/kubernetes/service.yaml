apiVersion: v1
kind: Service
metadata:
  name: cfstream
  labels:
    app.kubernetes.io/name: cfstream
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: cfstream
  ports:
    - name: http
      port: 9817
      targetPort: http
