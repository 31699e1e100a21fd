apiVersion: apps/v1
kind: Deployment
metadata:
  name: word-count
spec:
  # Kubernetes restarts a container whatever its exit code, so two copies would replace each other for ever.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: word-count
  template:
    metadata:
      labels:
        app: word-count
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8081"
    spec:
      # Time for the last checkpoint and its output.
      terminationGracePeriodSeconds: 120
      enableServiceLinks: false
      containers:
        - name: job
          image: word-count:1
          command:
            - /bin/sh
            - -c
            - |
              # /run/job outlives the container but not the pod. A pod whose job was replaced (exit code 3) stays out.
              if [ -e /run/job/replaced ]; then
                echo "a newer copy has taken over; delete this pod to take the job back" >&2
                exit 3
              fi
              job "$@" &
              pid=$!
              trap 'kill -TERM "$pid"' TERM
              wait "$pid"
              code=$?
              # A signal ends the first wait early.
              if [ "$code" -gt 128 ]; then wait "$pid"; code=$?; fi
              if [ "$code" -eq 3 ]; then touch /run/job/replaced; fi
              exit "$code"
            - job
          args: [--profile, prod, --follow]
          env:
            - name: STREAM_JOB_STATUS_LISTEN
              value: 0.0.0.0:8081
            - name: RUST_LOG_FORMAT
              value: json
          envFrom:
            - secretRef:
                name: word-count
          ports:
            - name: status
              containerPort: 8081
          startupProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: status}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - {name: work, mountPath: /tmp}
            - {name: notes, mountPath: /run/job}
      volumes:
        - {name: work, emptyDir: {}}
        - {name: notes, emptyDir: {}}
