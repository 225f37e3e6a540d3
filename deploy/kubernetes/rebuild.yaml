apiVersion: batch/v1
kind: CronJob
metadata: {name: subtone-rebuild}
spec:
  schedule: "0 3 * * 0"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 10000
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: subtone
              image: subtone-train
              args: [rebuild, --task, intent]
              env:
                - {name: SUBTONE_CONFIG, value: /config/subtone.toml}
                - {name: HF_HOME, value: /tmp/huggingface}
                # PyTorch would start a thread for each of the node's cores.
                - {name: OMP_NUM_THREADS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
              envFrom: [{secretRef: {name: subtone, optional: true}}]
              resources: {requests: {cpu: "2", memory: 6Gi}, limits: {cpu: "2", memory: 6Gi}}
              securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts: [{name: config, mountPath: /config}, {name: scratch, mountPath: /tmp}]
          volumes: [{name: config, configMap: {name: subtone}}, {name: scratch, emptyDir: {}}]
