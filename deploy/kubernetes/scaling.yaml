# A busy process always shows a few seconds of work as lag, since that is how often it commits.
# KEDA asks the brokers from its own namespace, so their names, and those that they advertise, must hold theirs.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: subtone-worker}
spec:
  scaleTargetRef: {name: subtone-worker}
  minReplicaCount: 1
  maxReplicaCount: 6
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka.svc:9092
        consumerGroup: subtone-worker
        offsetResetPolicy: earliest
        lagThreshold: "50000"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: subtone-index}
spec:
  scaleTargetRef: {name: subtone-index}
  minReplicaCount: 1
  maxReplicaCount: 3
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka.svc:9092
        consumerGroup: subtone-index.article.articles
        offsetResetPolicy: earliest
        lagThreshold: "50000"
