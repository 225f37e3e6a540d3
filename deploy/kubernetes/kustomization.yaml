# Use this as the base of an overlay that sets the images, subtone.toml and the brokers in scaling.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [roles.yaml, serve.yaml, rebuild.yaml, scaling.yaml]
labels:
  - {pairs: {app.kubernetes.io/name: subtone}, includeSelectors: true}
configMapGenerator:
  - {name: subtone, files: [subtone.toml]}
patches:
  - {path: every-role.yaml, target: {kind: Deployment}}
images:
  - {name: subtone, newTag: 0.1.0}
  - {name: subtone-train, newTag: 0.1.0}
