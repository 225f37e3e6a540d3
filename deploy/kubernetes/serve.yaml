# What it shares with the other roles is in every-role.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: subtone-serve}
spec:
  selector: {matchLabels: {service: serve}}
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  template:
    metadata: {labels: {service: serve}}
    spec:
      containers:
        - name: subtone
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          env: [{name: SUBTONE_SERVE__TOKEN, valueFrom: {secretKeyRef: {name: subtone-serve, key: token}}}]
          ports: [{name: http, containerPort: 8000}]
          # New connections keep coming until every node has heard that the pod is going.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources: {requests: {memory: 1Gi}, limits: {memory: 2Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: subtone-serve}
spec:
  selector: {service: serve}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: subtone-serve}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: subtone-serve}
  minReplicas: 2
  maxReplicas: 6
  metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 600m}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: subtone-serve}
spec:
  selector: {matchLabels: {service: serve}}
  maxUnavailable: 1
