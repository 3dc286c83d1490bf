formatVersion: 1
signal:
  enabled: true
  disabledQueues: [root.personal]
  holdHeadroom: 5m
  grantTimeout: 20m
  poolsComplete: true
preemption:
  delay: 3s
scaleDown:
  protectNotebooks: false
pools:
  - name: gpu
    nodeSelector: {pool: gpu}
    labels: {topology.kubernetes.io/zone: b}
    taints: [{key: dedicated, value: gpu, effect: NoSchedule}]
    allocatable: {cpu: 7.5, memory: 60Gi, nvidia.com/gpu: 1}
    min: 1
    max: 12
buffers:
  - name: class
    pool: gpu
    nodeSelector: {spot: false}
    tolerations: [{key: spot, operator: Exists}]
    images: ["example.com/lab:1"]
    queue: root.Students
    requests: {cpu: 500m, memory: 2Gi}
    replicas: 2
    lead: 10m
    schedule:
      - {cron: "30 8 * * MON-FRI", for: 90m, timezone: Europe/Berlin, seats: 120}
      - {cron: "@daily", for: 1h, replicas: 5, lead: 0s}
    forecast: {max: 40}
culling:
  hubs:
    - url: http://hub.example:8081/hub/api/
      tokenFile: /var/run/hub/token
      namespace: hub
      proxyUrl: https://proxy.example/
      timeout: 2h
      pressureTimeout: 20m
      every: 30s
      activity: kernels
      keepBusy: 12h
      dryRun: true
    - url: http://other.example/hub/api
  notebooks: {timeout: 4h}
