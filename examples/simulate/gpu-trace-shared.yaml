# The trace of gpu-trace.yaml, which says where to get it, with all pods in one queue of 32 GPUs.
# The quota, pools, prices and boot times are invented.
duration: 864h
target: {within: 10m, share: 0.95}

pools:
  - {name: cpu, allocatable: {cpu: 96, memory: 512Gi}, max: 20, pricePerHour: 5, bootTime: 4m}
  - {name: gpu2, allocatable: {cpu: 64, memory: 256Gi, nvidia.com/gpu: 2}, max: 40, pricePerHour: 7, bootTime: 7m, pullTime: 2m}
  - {name: gpu8, allocatable: {cpu: 128, memory: 768Gi, nvidia.com/gpu: 8}, max: 10, pricePerHour: 25, bootTime: 7m, pullTime: 2m}

queues:
  partitions:
    - name: default
      placementrules: [{name: fixed, value: root.shared}]
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: shared, resources: {max: {nvidia.com/gpu: 32}}}

workload:
  file: openb_pod_list_default.csv
  skip: 2736h
  columns: {arrival: creation_time, start: scheduled_time, end: deletion_time, gpu: num_gpu}
