# Two receivers of the public events. The Secrets are yours to create.
forwarders:
  # Everything, from the oldest event that NATS holds.
  - name: archive
    url: https://events.example/tidemark
    tokenFrom: {name: archive, key: token}
    structured: true
  # New events about notebooks, to a URL that is itself the secret.
  - name: notices
    urlFrom: {name: notices, key: url}
    events: [notebook]
    since: 0s

# Events that wait for a receiver, and each forwarder's position, then outlast NATS' pod.
nats:
  persistence: {enabled: true}
