# A university's shared cluster.
partitions:
  - name: default
    nodesortpolicy:
      type: fair
      resourceweights: {vcore: 2, nvidia.com/gpu: 0.5}
    preemption:
      enabled: false
    placementrules:
      - name: provided
      - name: User
        create: true
        filter:
          groups: [staff]
        parent:
          name: fixed
          value: root.personal
    queues:
      - name: root
        submitacl: "*"
        properties:
          preemption.delay: 10s
        queues:
          - name: Students
            maxapplications: 300
            resources:
              guaranteed:
                vcore: 1500m
              max:
                vcore: 64
                memory: 256Gi
                nvidia.com/gpu: 0
            limits:
              - limit: each student
                users: ["*"]
                maxresources: {vcore: 2}
          - name: personal
            parent: true
            childtemplate:
              resources:
                max: {memory: 8G}
