apiVersion: apps/v1
kind: Deployment
metadata: {name: every-role}
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      # Kubernetes would set a SUBTONE_* variable for a Service of that name.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: subtone
          image: subtone
          env:
            - {name: SUBTONE_CONFIG, value: /config/subtone.toml}
            - {name: OMP_NUM_THREADS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          envFrom: [{secretRef: {name: subtone, optional: true}}]
          ports: [{name: metrics, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          resources: {requests: {cpu: 250m}, limits: {cpu: "1"}}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: config, mountPath: /config}, {name: scratch, mountPath: /tmp}]
      volumes: [{name: config, configMap: {name: subtone}}, {name: scratch, emptyDir: {}}]
