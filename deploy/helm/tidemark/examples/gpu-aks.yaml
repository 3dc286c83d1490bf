# A tainted GPU pool on AKS with one node kept warm, and Tidemark itself on the system pool.
nodeSelector: {kubernetes.azure.com/mode: system}
tolerations: [{key: CriticalAddonsOnly, operator: Exists}]

config:
  settings: |
    pools:
      - name: gpu
        nodeSelector: {agentpool: gpunp}
        taints: [{key: sku, value: gpu, effect: NoSchedule}]
        allocatable: {cpu: 5, memory: 100Gi, nvidia.com/gpu: 1}
        max: 10
    buffers:
      - name: spare-gpu
        pool: gpu
        requests: {nvidia.com/gpu: 1}
        replicas: 1
