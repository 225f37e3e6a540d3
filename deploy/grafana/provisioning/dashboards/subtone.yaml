apiVersion: 1
providers:
  - {name: Subtone, type: file, options: {path: /dashboards}}
