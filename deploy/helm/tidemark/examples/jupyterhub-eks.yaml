# Zero to JupyterHub in the namespace jhub, with its users on a managed node group of their own.
# First: kubectl -n tidemark-system create secret generic jupyterhub --from-file=token
admissionPolicy:
  trustedUsers: ["system:serviceaccount:jhub:hub"]

# The hub's own network policies admit pods by these labels, once its values have
# networkPolicy.interNamespaceAccessLabels: accept under both hub and singleuser.
idleCuller:
  podLabels:
    hub.jupyter.org/network-access-hub: "true"
    hub.jupyter.org/network-access-singleuser: "true"
  extraVolumes: [{name: hub, secret: {secretName: jupyterhub}}]
  extraVolumeMounts: [{name: hub, mountPath: /etc/jupyterhub, readOnly: true}]

config:
  queues: |
    partitions:
      - name: default
        placementrules:
          - {name: provided}
          - {name: tag, value: namespace, create: true}
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: students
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
        queue: root.students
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
