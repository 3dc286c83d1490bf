# Your own NATS cluster and Redis. The key "url" of each Secret holds the URL with its credentials:
#   tls://tidemark:PASSWORD@nats.example:4222
#   redis+sentinel://:PASSWORD@sentinel-0.example,sentinel-1.example,sentinel-2.example/main
nats: {enabled: false}
externalNats:
  existingSecret: my-nats
  tlsSecret: my-nats-client
  streamReplicas: 3
redis: {enabled: false}
externalRedis:
  existingSecret: my-redis
trustedCASecret: my-ca
