# A university's JupyterHub: classes that arrive within minutes, and people who drop in all day.
# The load is synthetic. Two weeks teach the forecast, and the third is measured.
start: 2027-01-18
timezone: Europe/Berlin
warmUp: 336h
duration: 168h
target: {within: 5s, share: 0.95}

pools:
  - name: notebooks
    allocatable: {cpu: 16, memory: 64Gi}
    pricePerHour: 0.80
    bootTime: 5m
    pullTime: 3m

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
      - {url: "http://hub.jhub:8081/hub/api", namespace: jhub, timeout: 1h, pressureTimeout: 20m}

# What the model of fixed placeholders keeps.
fixedPlaceholders: {seats: 64}

workload:
  classes:
    - {name: statistics, cron: "0 9 * * MON,WED", users: 180, over: 15m, stay: 80m, requests: *seat}
    - {name: programming, cron: "0 11 * * TUE,THU", users: 240, over: 15m, stay: 90m, requests: *seat}
    - {name: genomics, cron: "0 14 * * MON,THU", users: 90, over: 10m, stay: 2h, requests: *seat}
    - {name: economics, cron: "30 10 * * FRI", users: 120, over: 10m, stay: 50m, requests: *seat}
  officeHours:
    - {name: homework, cron: "0 8 * * MON-FRI", users: 400, attendance: 0.4, over: 14h, stay: 90m, requests: *seat}
    - {name: weekend, cron: "0 10 * * SAT,SUN", users: 400, attendance: 0.1, over: 12h, stay: 90m, requests: *seat}
