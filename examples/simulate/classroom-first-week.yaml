# The hub of classroom.yaml in its first week with Tidemark, with fewer classes. The load is synthetic.
# Its forecast has imported two earlier weeks. Remove history to start from nothing.
start: 2027-01-18
timezone: Europe/Berlin
history: {weeks: 2, seed: 2}    # or your own log: {file: starts.csv}

pools:
  - {name: notebooks, allocatable: {cpu: 16, memory: 64Gi}, pricePerHour: 0.80, bootTime: 5m, pullTime: 3m}

tidemark:
  buffers:
    - name: seats
      pool: notebooks
      requests: &seat {cpu: 1, memory: 4Gi}
      images: [lab]
      replicas: 16
      forecast: {max: 300, timezone: Europe/Berlin}
  culling:
    hubs:
      - {url: "http://hub.jhub:8081/hub/api", namespace: jhub, timeout: 1h}

workload:
  classes:
    - {name: statistics, cron: "0 9 * * MON,WED", users: 180, over: 15m, stay: 80m, requests: *seat}
  officeHours:
    - {name: homework, cron: "0 8 * * MON-FRI", users: 400, attendance: 0.4, over: 14h, stay: 90m, requests: *seat}
