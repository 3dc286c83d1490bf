# Zero to JupyterHub in the namespace jhub, with its users on a managed node group of their own.
# First: kubectl -n tidemark-system create secret generic jupyterhub --from-file=token
admissionPolicy:
  trustedUsers: ["system:serviceaccount:jhub:hub"]

# The hub's own values need the network rules of docs/guides/culling.md, and hub.consecutiveFailureLimit: 0.
# To tell users why they wait and before a stop, give the hub the token in the Secret tidemark-console: see docs/guides/notices.md.
idleCuller:
  extraVolumes: [{name: hub, secret: {secretName: jupyterhub}}]
  extraVolumeMounts: [{name: hub, mountPath: /etc/jupyterhub, readOnly: true}]

config:
  queues: |
    partitions:
      - name: default
        placementrules:
          - {name: tag, value: namespace, create: true}
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: jhub
                resources:
                  max: {vcore: 150, memory: 600Gi}
  settings: |
    pools:
      - name: users
        nodeSelector: {eks.amazonaws.com/nodegroup: users}
        labels: {hub.jupyter.org/node-purpose: user}
        taints: [{key: hub.jupyter.org/dedicated, value: user, effect: NoSchedule}]
        max: 20
    buffers:
      - name: notebooks
        pool: users
        queue: root.jhub
        requests: {cpu: 500m, memory: 2Gi}
        replicas: 3
    culling:
      hubs:
        - url: http://hub.jhub:8081/hub/api
          tokenFile: /etc/jupyterhub/token
          namespace: jhub
          timeout: 1h
          # Remove this once the log shows only what you want stopped.
          dryRun: true
