# The last 35 days of Alibaba's GPU cluster trace of 2023. Get openb_pod_list_default.csv from
# https://github.com/alibaba/clusterdata (cluster-trace-gpu-v2023/csv), and pass it with --workload.
# Credit: Alibaba Group and HKUST, "Beware of Fragmentation", USENIX ATC 2023.
#
# The trace has no queues, quotas, prices or boot times. All of those here are invented: each QoS
# class is made a queue. A pod that asks for part of a GPU gets a whole one.
duration: 864h
target: {within: 10m, share: 0.95}

pools:
  - {name: cpu, allocatable: {cpu: 96, memory: 512Gi}, max: 20, pricePerHour: 5, bootTime: 4m}
  - {name: gpu2, allocatable: {cpu: 64, memory: 256Gi, nvidia.com/gpu: 2}, max: 40, pricePerHour: 7, bootTime: 7m, pullTime: 2m}
  - {name: gpu8, allocatable: {cpu: 128, memory: 768Gi, nvidia.com/gpu: 8}, max: 10, pricePerHour: 25, bootTime: 7m, pullTime: 2m}

queues:
  partitions:
    - name: default
      placementrules: [{name: provided}]
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: ls, resources: {max: {nvidia.com/gpu: 28}}}
            - {name: be, resources: {max: {nvidia.com/gpu: 4}}}
            - {name: burstable, resources: {max: {nvidia.com/gpu: 16}}}
            - {name: guaranteed}

workload:
  file: openb_pod_list_default.csv
  skip: 2736h
  columns: {arrival: creation_time, start: scheduled_time, end: deletion_time, gpu: num_gpu, queue: qos}
