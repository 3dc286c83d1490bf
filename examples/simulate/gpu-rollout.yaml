# Two one-replica GPU Deployments that roll on working days. A new pod needs a node of its own.
# The load is synthetic. Add restartTime to the pool to see what stopping nodes instead would do.
warmUp: 1h
duration: 168h

pools:
  - name: gpu
    allocatable: {cpu: 6, memory: 110Gi, nvidia.com/gpu: 1}
    max: 6
    pricePerHour: 3.00
    bootTime: 7m
    pullTime: 4m

tidemark:
  buffers:
    # Tidemark keeps no spare node: each pipeline runs `tidemark warm` before it rolls.
    - {name: spare, pool: gpu, requests: &gpu {cpu: 4, memory: 32Gi, nvidia.com/gpu: 1}, images: [model], replicas: 0}

fixedPlaceholders: {spare: 1}

workload:
  rollouts:
    - {name: ranker, cron: "0 10,15 * * MON-FRI", shift: 1h, warmAhead: 12m, pool: gpu, requests: *gpu}
    - {name: embedder, cron: "0 13 * * TUE,THU", shift: 1h, warmAhead: 12m, pool: gpu, requests: *gpu}
