# What the roles share is in every-role.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: subtone-worker}
spec:
  selector: {matchLabels: {service: worker}}
  template:
    metadata: {labels: {service: worker}}
    spec:
      containers:
        - {name: subtone, args: [worker], resources: {requests: {memory: 512Mi}, limits: {memory: 512Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: subtone-archive}
spec:
  selector: {matchLabels: {service: archive}}
  template:
    metadata: {labels: {service: archive}}
    spec:
      containers:
        - {name: subtone, args: [archive], resources: {requests: {memory: 1Gi}, limits: {memory: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: subtone-monitor}
spec:
  selector: {matchLabels: {service: monitor}}
  template:
    metadata: {labels: {service: monitor}}
    spec:
      containers:
        - {name: subtone, args: [monitor], resources: {requests: {memory: 1Gi}, limits: {memory: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: subtone-index}
spec:
  selector: {matchLabels: {service: index}}
  template:
    metadata: {labels: {service: index}}
    spec:
      containers:
        - {name: subtone, args: [index], resources: {requests: {memory: 1Gi}, limits: {memory: 1Gi}}}
