apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.tidemark.dev
spec:
  group: tidemark.dev
  scope: Cluster
  names: {kind: Queue, listKind: QueueList, plural: queues, singular: queue, shortNames: [tmq], categories: [tidemark]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parent}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Accepted")].reason'}
        - {name: Used, type: string, jsonPath: .status.summary}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Waiting, type: integer, jsonPath: .status.waiting}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Held-By, type: string, priority: 1, jsonPath: .status.heldBy}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Accepted")].message'}
      schema:
        openAPIV3Schema:
          description: A queue of the Tidemark scheduler, beside those of queues.yaml. Its path is its parent's and its name.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              type: object
              required: [parent]
              properties:
                parent:
                  description: The path of a parent in queues.yaml or of another Queue, such as root.teams. It cannot change once the Queue is accepted.
                  type: string
                  maxLength: 520
                  pattern: '^[-a-zA-Z0-9_:#/@]{1,64}(\.[-a-zA-Z0-9_:#/@]{1,64}){0,7}$'
                max:
                  description: The most that the queue and those under it may use. 0 forbids a resource. It may not exceed the max of any queue above.
                  type: object
                  maxProperties: 128
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    pattern: '^\+?[0-9.]{1,32}([a-zA-Z]{0,2}|[eE][-+]?[0-9]{1,2}|/[0-9]{1,4})$'
                guaranteed:
                  description: What the queue may take back by preemption. It comes out of the parent's own guarantee.
                  type: object
                  maxProperties: 128
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    pattern: '^\+?[0-9.]{1,32}([a-zA-Z]{0,2}|[eE][-+]?[0-9]{1,2}|/[0-9]{1,4})$'
                maxApplications:
                  description: The most applications that may run at once.
                  type: integer
                  format: int64
                  minimum: 1
                users:
                  description: Users who may use the queue, besides those whom a queue above it admits. "*" is everyone.
                  type: array
                  maxItems: 256
                  items: {type: string, minLength: 1, maxLength: 253}
                groups:
                  description: Groups whose members may use the queue, besides those whom a queue above it admits.
                  type: array
                  maxItems: 256
                  items: {type: string, minLength: 1, maxLength: 253}
                userLimits:
                  description: Limits for users in this queue and those under it. Those of the queues above hold as well.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    required: [users]
                    x-kubernetes-validations:
                      - {rule: "has(self.max) || has(self.maxApplications)", message: a limit needs max or maxApplications}
                    properties:
                      users:
                        description: Users who each get the full amount. "*" is each user whom no limit of the queue names.
                        type: array
                        minItems: 1
                        maxItems: 256
                        items: {type: string, minLength: 1, maxLength: 253}
                      max:
                        description: The most that each may use.
                        type: object
                        maxProperties: 128
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                          minimum: 0
                          pattern: '^\+?[0-9.]{1,32}([a-zA-Z]{0,2}|[eE][-+]?[0-9]{1,2}|/[0-9]{1,4})$'
                      maxApplications: {description: The most applications that each may run at once., type: integer, format: int64, minimum: 1}
                sortPolicy:
                  description: fifo serves the oldest application first. With fair, users take turns. The default is the parent's.
                  type: string
                  enum: [fifo, fair]
            status:
              description: What Tidemark has made of the Queue. The condition Accepted says whether its spec is in force.
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                path: {description: The path that pods name. It is absent while no generation is in force., type: string}
                used: {description: What the pods of the queue and of those under it use., type: object, additionalProperties: {type: string}}
                max: {description: The maximum that is in force., type: object, additionalProperties: {type: string}}
                guaranteed: {description: The guarantee that is in force., type: object, additionalProperties: {type: string}}
                running: {description: The pods that have a node., type: integer}
                waiting: {description: The pods that wait for quota or for room., type: integer}
                heldBy: {description: "The queue on which an operator has put a hold, if this one is held.", type: string}
                summary: {description: Use and maximum in one line., type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: warmrequests.tidemark.dev
spec:
  group: tidemark.dev
  scope: Cluster
  names: {kind: WarmRequest, listKind: WarmRequestList, plural: warmrequests, singular: warmrequest, categories: [tidemark]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Seats, type: integer, jsonPath: .spec.seats}
        - {name: Warm, type: integer, jsonPath: .status.warm}
        - {name: Taken, type: integer, jsonPath: .status.taken}
        - {name: Expires, type: string, jsonPath: .status.expires}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Pool, type: string, priority: 1, jsonPath: .spec.pool}
        - {name: Queue, type: string, priority: 1, jsonPath: .spec.queue}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: Asks the Tidemark scheduler to keep seats warm for a while. It is deleted when they have been taken or its time is up.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 58, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: "has(self.requests) || has(self.resourceClaimTemplates)", message: a seat needs requests or resourceClaimTemplates}
                - {rule: "!has(self.expires) || !has(self.__for__)", message: "give expires or for, not both"}
              properties:
                seats: {description: How many pods are expected., type: integer, default: 1, minimum: 1, maximum: 10000}
                for:
                  description: How long after the object's creation the seats that nobody took are given back, such as 2h. The default is 30m.
                  type: string
                  maxLength: 32
                  pattern: '^([0-9]+(\.[0-9]+)?[smh])+$'
                expires: {description: When the seats that nobody took are given back. It is in place of for., type: string, format: date-time}
                pool: {description: "The pool to warm. The seats take its selector, and tolerate its taints.", type: string, maxLength: 1024}
                queue: {description: Never warm more than this queue could use., type: string, maxLength: 4096}
                requests:
                  description: The size of one seat.
                  type: object
                  maxProperties: 128
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    pattern: '^\+?[0-9.]{1,32}([a-zA-Z]{0,2}|[eE][-+]?[0-9]{1,2})$'
                nodeSelector: {description: As in a pod., type: object, additionalProperties: {type: string}}
                nodeAffinity: {description: As in a pod's affinity., type: object, x-kubernetes-preserve-unknown-fields: true}
                tolerations:
                  description: As in a pod.
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      operator: {type: string}
                      value: {type: string}
                      effect: {type: string}
                      tolerationSeconds: {type: integer, format: int64}
                images: {description: Images to pull ahead., type: array, maxItems: 16, items: {type: string}}
                resourceClaimTemplates:
                  description: ResourceClaimTemplates in Tidemark's namespace, of which each seat has a claim.
                  type: array
                  maxItems: 16
                  items: {type: string, maxLength: 253}
                like:
                  description: The workload whose new pods take the seats. Without it, any pod of the seats' kind does.
                  type: object
                  required: [name, namespace, selector]
                  properties:
                    name: {description: "For people, such as deployment/web.", type: string}
                    namespace: {type: string}
                    selector:
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchLabels: {type: object, additionalProperties: {type: string}}
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required: [key, operator]
                            properties:
                              key: {type: string}
                              operator: {type: string}
                              values: {type: array, items: {type: string}}
                    existing: {description: The UIDs of pods that are not to be counted., type: array, items: {type: string}}
            status:
              description: How the seats stand. The condition Ready is true while every seat that is not taken is warm.
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                warm: {description: The seats whose node is ready and has their images., type: integer}
                pending: {description: The seats that have no node., type: integer}
                taken: {description: The seats that pods have taken., type: integer}
                expires: {description: When the request ends., type: string, format: date-time}
