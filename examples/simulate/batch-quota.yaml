# Two teams submit far more than their quotas allow, and share a department's quota with short, urgent jobs.
# The load is synthetic.
duration: 168h
target: {within: 2h, share: 0.95}

pools:
  - name: small
    allocatable: {cpu: 16, memory: 64Gi}
    max: 100
    pricePerHour: 0.70
    bootTime: 6m
  - name: large
    allocatable: {cpu: 32, memory: 256Gi}
    max: 100
    pricePerHour: 2.00
    bootTime: 8m

queues:
  partitions:
    - name: default
      placementrules: [{name: provided}]
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: science
              resources: {max: {vcore: 192}}
              queues:
                - {name: climate, resources: {max: {vcore: 128}}}
                - {name: genomes, resources: {max: {vcore: 128}}}
                - {name: reports}

workload:
  batches:
    - {name: climate, cron: "0 1,9,17 * * MON-SAT", jobs: 150, over: 10m, runFor: 25m, pool: small, queue: root.science.climate, requests: {cpu: 4, memory: 16Gi}}
    - {name: genomes, cron: "0 1,9,17 * * MON-SAT", shift: 90m, jobs: 16, runFor: 40m, pool: large, queue: root.science.genomes, requests: {cpu: 16, memory: 128Gi}}
    - {name: reports, cron: "*/20 * * * MON-SAT", jobs: 6, over: 5m, runFor: 5m, pool: small, queue: root.science.reports, requests: {cpu: 2, memory: 4Gi}}
