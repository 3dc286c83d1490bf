# OpenShift assigns each namespace its IDs. Pools are discovered from MachineSets.
podSecurityContext:
  runAsUser: null
  runAsGroup: null
  fsGroup: null

config:
  settings: |
    culling:
      notebooks: {nodeSelector: {pool: notebooks}, timeout: 1h, dryRun: true}
