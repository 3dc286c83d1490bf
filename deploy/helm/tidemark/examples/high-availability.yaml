# A standby for each service and three NATS servers. Redis stays single, since scheduling goes on without it and the ledger catches up.
replicaCount: 2
nats:
  replicaCount: 3
  persistence: {enabled: true}
