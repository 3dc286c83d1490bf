# A standby for each service and three NATS servers. Redis stays single, since no decision needs it.
replicaCount: 2
nats:
  replicaCount: 3
  persistence: {enabled: true}
