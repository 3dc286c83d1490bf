# No autoscaler: quotas and reasons only, and no pod is ever marked.
config:
  settings:
    signal: {enabled: false}
