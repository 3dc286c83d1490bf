# Your own NATS cluster and Redis. Each Secret has the key "password", and the key "url":
#   tls://tidemark@nats.example:4222
#   redis+sentinel://sentinel-0.example,sentinel-1.example,sentinel-2.example/main
# Redis holds the ledger of usage, so it must persist, and must not evict keys that do not expire.
nats: {enabled: false}
externalNats:
  existingSecret: my-nats
  tlsSecret: my-nats-client
  streamReplicas: 3
redis: {enabled: false}
externalRedis:
  existingSecret: my-redis
trustedCASecret: my-ca
