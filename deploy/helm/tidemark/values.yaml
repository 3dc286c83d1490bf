# One image holds every binary. None is published: push it to your registry and name it here.
image:
  repository: tidemark
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For every pod of the chart, and for placeholders, which also pull the images of buffers.
imagePullSecrets: []
# Placeholders that pull images first take the program tidemark-true from this one. The default is the image
# above, unless autoscaleSignaler has an image of its own.
placeholderInitImage: ""

# The two files of the ConfigMap tidemark-config, each as text or as YAML. A change restarts nothing.
# An install or an upgrade fails before it changes anything if one is invalid, or empties the one in force.
config:
  # queues.yaml. Without it, every namespace is an unlimited queue.
  queues: null
  # tidemark.yaml
  settings: null
  # The iCalendar files that its buffers name, such as --set-file 'config.calendars.term\.ics=term.ics'.
  calendars: {}

crds:
  # The definitions of Queue and WarmRequest, which an uninstall leaves in place. With them,
  # users of `tidemark warm` need the ClusterRole and the Role tidemark-warm.
  install: false

# Of each service and of the console. One replica of a service works, and the others stand by.
replicaCount: 1
logLevel: info

# The memory limits are above the peaks at 5,000 nodes and 200,000 pods. Each of these six also takes
# podLabels, extraEnv, extraVolumes, extraVolumeMounts, and an image whose entry point is its binary.
watcher:
  resources: {requests: {cpu: 100m, memory: 192Mi}, limits: {memory: 1Gi}}
schedulerCore:
  resources: {requests: {cpu: 200m, memory: 256Mi}, limits: {memory: 1Gi}}
headroomAccountant:
  resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 1536Mi}}
autoscaleSignaler:
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 1Gi}}
idleCuller:
  resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 768Mi}}
console:
  resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 768Mi}}

# These apply to every pod of the chart.
podAnnotations: {}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
# In place of tidemark-services, which comes before every tenant's pod and preempts none.
priorityClassName: ""
# Added to what restricted Pod Security requires. Set each to null where the cluster assigns IDs.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

secrets:
  # False: make the three Secrets yourself, as you must where Helm only renders (Argo CD).
  create: true

# A Secret of CA certificates to trust besides the image's, for NATS, Redis, hubs, traces and forwarders.
trustedCASecret: ""

nats:
  enabled: true
  # Images are named in full, since CRI-O refuses short names.
  # Only an -alpine image has the shell that lets passwords hold any character.
  image: {repository: docker.io/library/nats, tag: 2.15.3-alpine}
  # 1, or a cluster of 3 or 5.
  replicaCount: 1
  # Records may fill half of the memory limit. NATS refuses more.
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
  # Keeps the history of public events when a pod is replaced. Scheduling does not need it.
  persistence:
    enabled: false
    size: 2Gi
    storageClass: ""

# Used when nats.enabled is false.
externalNats:
  # A URL without credentials, or else a Secret with the keys "url" (tls://USER@HOST) and, if needed, "password".
  url: ""
  existingSecret: ""
  # A kubernetes.io/tls Secret, if the server asks for a client certificate.
  tlsSecret: ""
  streamReplicas: 1
  # The same three, of a user who may only read CAPACITY. The forwarders need it.
  consumer: {url: "", existingSecret: "", tlsSecret: ""}

redis:
  enabled: true
  image: {repository: docker.io/library/redis, tag: 8.8.0-alpine}
  # Data may fill half of the memory limit. Redis then forgets the stories of pods, and at last refuses writes.
  resources: {requests: {cpu: 20m, memory: 128Mi}, limits: {memory: 2Gi}}
  # Keeps the ledger of usage, in the PersistentVolumeClaim tidemark-redis, which an uninstall leaves.
  # Without it, the ledger is lost whenever Redis restarts.
  persistence:
    enabled: true
    # At least twice the memory limit.
    size: 5Gi
    # Empty for the cluster's default, or "-" for a volume that has no class.
    storageClass: ""
    # A claim of your own, in place of the chart's.
    existingClaim: ""

# Used when redis.enabled is false: redis://, rediss:// or redis+sentinel://.
externalRedis:
  url: ""
  existingSecret: ""

# Each posts the public events to one URL with `tidemark forward`.
forwarders: []
#  - name: billing                # NATS keeps the position under this name
#    url: https://billing.example/events
#    urlFrom: {name: billing, key: url}          # a Secret's key, in place of a url that holds a secret
#    tokenFrom: {name: billing, key: token}      # a bearer token
#    headersFrom: {name: billing, key: headers}  # lines of "Name: value"
#    events: [budget, ask.ended]  # by default, all
#    since: all                   # where a new name starts; 0s for new events only
#    structured: false
#    timeout: 30s
#    skip: []                     # IDs of events to pass over
# It also takes replicaCount, and whatever console does.

admissionPolicy:
  enabled: true
  # Who may name any user or group in a pod, besides cluster admins and Kubernetes' own controllers.
  # A hub must be listed: system:serviceaccount:NAMESPACE:hub.
  trustedUsers: []
  trustedGroups: []
  # Charge a pod that names no user to whoever created it, or its workload. Needs MutatingAdmissionPolicy.
  stampCreator: false

# FlowSchemas that give Leases, the watcher and the services' writes separate queues in the API server.
flowControl:
  enabled: true
  # The writes' share of the API server's concurrency. Kubernetes' own levels have 245 together.
  shares: 60

routing:
  # New pods here go to Tidemark unless they name another scheduler. Needs MutatingAdmissionPolicy.
  namespaces: []

networkPolicy:
  enabled: true
  # Who may read /metrics: nobody until named. For a Prometheus in the namespace monitoring:
  #   - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  metricsFrom: []
  # Who, besides Tidemark, may connect to NATS.
  consumersFrom:
    - namespaceSelector: {}
      podSelector: {matchLabels: {tidemark.dev/consumer: "true"}}

# Both need the Prometheus Operator. Name its Prometheus in networkPolicy.metricsFrom.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

tracing:
  # An OTLP/HTTP base URL.
  otlpEndpoint: ""

# One Jaeger that keeps traces in memory, for trying things out.
jaeger:
  enabled: false
  image: {repository: docker.io/jaegertracing/jaeger, tag: 2.21.0}
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 1Gi}}
