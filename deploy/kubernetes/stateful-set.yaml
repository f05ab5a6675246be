apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cfstream
  labels:
    app.kubernetes.io/name: cfstream
spec:
  # More than one needs scale_out = true in the Kafka source.
  replicas: 1
  podManagementPolicy: Parallel
  serviceName: cfstream
  selector:
    matchLabels:
      app.kubernetes.io/name: cfstream
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cfstream
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # SIGTERM saves the state.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Or each mount would open the state's files to the group again.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cfstream
          image: cfstream
          args: [run, --config, /etc/cfstream/cfstream.toml]
          env:
            - name: CFSTREAM_TOKEN
              valueFrom:
                secretKeyRef:
                  name: cfstream-token
                  key: token
          ports:
            - name: http
              containerPort: 9817
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/cfstream, readOnly: true}
            - {name: state, mountPath: /var/lib/cfstream}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: cfstream}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
