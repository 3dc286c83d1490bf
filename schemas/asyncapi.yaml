# Written by `make generate` from the Go types in this directory.
asyncapi: 3.0.0
info:
  description: CloudEvents 1.0 on the JetStream stream CAPACITY, delivered at least once. A repeat of one transition has the same id. Within v1, fields, values and events are only added.
  license:
    name: Apache-2.0
  title: Tidemark capacity events
  version: v1
defaultContentType: application/cloudevents+json
servers:
  local:
    description: tidemark up --nats-listen 127.0.0.1:4222
    host: 127.0.0.1:4222
    protocol: nats
channels:
  AskEnded:
    address: tidemark.capacity.ask.ended.{namespace}
    messages:
      AskEnded:
        $ref: '#/components/messages/AskEnded'
    parameters:
      namespace:
        description: The namespace of the pod.
  AskPlaced:
    address: tidemark.capacity.ask.placed.{namespace}
    messages:
      AskPlaced:
        $ref: '#/components/messages/AskPlaced'
    parameters:
      namespace:
        description: The namespace of the pod.
  AskPreempted:
    address: tidemark.capacity.ask.preempted.{namespace}
    messages:
      AskPreempted:
        $ref: '#/components/messages/AskPreempted'
    parameters:
      namespace:
        description: The namespace of the pod.
  AskWaiting:
    address: tidemark.capacity.ask.waiting.{namespace}
    messages:
      AskWaiting:
        $ref: '#/components/messages/AskWaiting'
    parameters:
      namespace:
        description: The namespace of the pod.
  BudgetReached:
    address: tidemark.capacity.budget.reached
    messages:
      BudgetReached:
        $ref: '#/components/messages/BudgetReached'
  BufferResized:
    address: tidemark.capacity.buffer.resized
    messages:
      BufferResized:
        $ref: '#/components/messages/BufferResized'
  EventsLost:
    address: tidemark.capacity.events.lost
    messages:
      EventsLost:
        $ref: '#/components/messages/EventsLost'
  GangChanged:
    address: tidemark.capacity.gang.changed.{namespace}
    messages:
      GangChanged:
        $ref: '#/components/messages/GangChanged'
    parameters:
      namespace:
        description: The namespace of the gang.
  HeadroomChanged:
    address: tidemark.capacity.headroom.changed
    messages:
      HeadroomChanged:
        $ref: '#/components/messages/HeadroomChanged'
  NotebookCulled:
    address: tidemark.capacity.notebook.culled.{namespace}
    messages:
      NotebookCulled:
        $ref: '#/components/messages/NotebookCulled'
    parameters:
      namespace:
        description: The namespace of the pod.
  NotebookCulledWithoutPod:
    address: tidemark.capacity.notebook.culled
    messages:
      NotebookCulled:
        $ref: '#/components/messages/NotebookCulled'
  NotebookIdle:
    address: tidemark.capacity.notebook.idle.{namespace}
    messages:
      NotebookIdle:
        $ref: '#/components/messages/NotebookIdle'
    parameters:
      namespace:
        description: The namespace of the pod.
  NotebookIdleWithoutPod:
    address: tidemark.capacity.notebook.idle
    messages:
      NotebookIdle:
        $ref: '#/components/messages/NotebookIdle'
  NotebookResumed:
    address: tidemark.capacity.notebook.resumed.{namespace}
    messages:
      NotebookResumed:
        $ref: '#/components/messages/NotebookResumed'
    parameters:
      namespace:
        description: The namespace of the pod.
  NotebookResumedWithoutPod:
    address: tidemark.capacity.notebook.resumed
    messages:
      NotebookResumed:
        $ref: '#/components/messages/NotebookResumed'
  PoolChanged:
    address: tidemark.capacity.pool.changed
    messages:
      PoolChanged:
        $ref: '#/components/messages/PoolChanged'
  ScaleUpFulfilled:
    address: tidemark.capacity.scaleup.fulfilled.{namespace}
    messages:
      ScaleUpFulfilled:
        $ref: '#/components/messages/ScaleUpFulfilled'
    parameters:
      namespace:
        description: The namespace of the pod.
  ScaleUpRequested:
    address: tidemark.capacity.scaleup.requested.{namespace}
    messages:
      ScaleUpRequested:
        $ref: '#/components/messages/ScaleUpRequested'
    parameters:
      namespace:
        description: The namespace of the pod.
  ScaleUpRetracted:
    address: tidemark.capacity.scaleup.retracted.{namespace}
    messages:
      ScaleUpRetracted:
        $ref: '#/components/messages/ScaleUpRetracted'
    parameters:
      namespace:
        description: The namespace of the pod.
  UsageSampled:
    address: tidemark.capacity.usage.sampled
    messages:
      UsageSampled:
        $ref: '#/components/messages/UsageSampled'
operations:
  sendAskEnded:
    action: send
    channel:
      $ref: '#/channels/AskEnded'
  sendAskPlaced:
    action: send
    channel:
      $ref: '#/channels/AskPlaced'
  sendAskPreempted:
    action: send
    channel:
      $ref: '#/channels/AskPreempted'
  sendAskWaiting:
    action: send
    channel:
      $ref: '#/channels/AskWaiting'
  sendBudgetReached:
    action: send
    channel:
      $ref: '#/channels/BudgetReached'
  sendBufferResized:
    action: send
    channel:
      $ref: '#/channels/BufferResized'
  sendEventsLost:
    action: send
    channel:
      $ref: '#/channels/EventsLost'
  sendGangChanged:
    action: send
    channel:
      $ref: '#/channels/GangChanged'
  sendHeadroomChanged:
    action: send
    channel:
      $ref: '#/channels/HeadroomChanged'
  sendNotebookCulled:
    action: send
    channel:
      $ref: '#/channels/NotebookCulled'
  sendNotebookCulledWithoutPod:
    action: send
    channel:
      $ref: '#/channels/NotebookCulledWithoutPod'
  sendNotebookIdle:
    action: send
    channel:
      $ref: '#/channels/NotebookIdle'
  sendNotebookIdleWithoutPod:
    action: send
    channel:
      $ref: '#/channels/NotebookIdleWithoutPod'
  sendNotebookResumed:
    action: send
    channel:
      $ref: '#/channels/NotebookResumed'
  sendNotebookResumedWithoutPod:
    action: send
    channel:
      $ref: '#/channels/NotebookResumedWithoutPod'
  sendPoolChanged:
    action: send
    channel:
      $ref: '#/channels/PoolChanged'
  sendScaleUpFulfilled:
    action: send
    channel:
      $ref: '#/channels/ScaleUpFulfilled'
  sendScaleUpRequested:
    action: send
    channel:
      $ref: '#/channels/ScaleUpRequested'
  sendScaleUpRetracted:
    action: send
    channel:
      $ref: '#/channels/ScaleUpRetracted'
  sendUsageSampled:
    action: send
    channel:
      $ref: '#/channels/UsageSampled'
components:
  messages:
    AskEnded:
      name: dev.tidemark.ask.ended.v1
      payload:
        $ref: ./events/ask.ended.json
      summary: AskEnded says that a pod that had a node has finished or is gone. It is not sent for a placeholder, nor for a pod that ends while no core is at work.
    AskPlaced:
      name: dev.tidemark.ask.placed.v1
      payload:
        $ref: ./events/ask.placed.json
      summary: AskPlaced says that a pod was bound to a node.
    AskPreempted:
      name: dev.tidemark.ask.preempted.v1
      payload:
        $ref: ./events/ask.preempted.json
      summary: AskPreempted says that a running pod was told to stop, to make room.
    AskWaiting:
      name: dev.tidemark.ask.waiting.v1
      payload:
        $ref: ./events/ask.waiting.json
      summary: AskWaiting says that a pod was given a new reason for waiting, which may be the mark.
    BudgetReached:
      name: dev.tidemark.budget.reached.v1
      payload:
        $ref: ./events/budget.reached.json
      summary: BudgetReached says that a queue, or one of its users, has used 80% or all of a budget's hours of one resource.
    BufferResized:
      name: dev.tidemark.buffer.resized.v1
      payload:
        $ref: ./events/buffer.resized.json
      summary: BufferResized says that a buffer wants another number of seats. A removed buffer wants none.
    EventsLost:
      name: dev.tidemark.events.lost.v1
      payload:
        $ref: ./events/events.lost.json
      summary: EventsLost says that events of one service are, or may be, missing from the stream.
    GangChanged:
      name: dev.tidemark.gang.changed.v1
      payload:
        $ref: ./events/gang.changed.json
      summary: GangChanged says that a gang, a set of pods that start together, is in a new phase.
    HeadroomChanged:
      name: dev.tidemark.headroom.changed.v1
      payload:
        $ref: ./events/headroom.changed.json
      summary: HeadroomChanged gives the current standing of one limit. Changes within a second are reported together. Each map has the limited resources only; "applications" counts those.
    NotebookCulled:
      name: dev.tidemark.notebook.culled.v1
      payload:
        $ref: ./events/notebook.culled.json
      summary: NotebookCulled says that a server was told to stop.
    NotebookIdle:
      name: dev.tidemark.notebook.idle.v1
      payload:
        $ref: ./events/notebook.idle.json
      summary: NotebookIdle says that a server is going to be stopped. A later one about the same run replaces it, and NotebookResumed withdraws it.
    NotebookResumed:
      name: dev.tidemark.notebook.resumed.v1
      payload:
        $ref: ./events/notebook.resumed.json
      summary: NotebookResumed says that the stop which a NotebookIdle announced is off.
    PoolChanged:
      name: dev.tidemark.pool.changed.v1
      payload:
        $ref: ./events/pool.changed.json
      summary: PoolChanged gives the current standing of one pool. Changes within a second are reported together.
    ScaleUpFulfilled:
      name: dev.tidemark.scaleup.fulfilled.v1
      payload:
        $ref: ./events/scaleup.fulfilled.json
      summary: 'ScaleUpFulfilled says that a marked pod got a node: it was bound, or only waits to be.'
    ScaleUpRequested:
      name: dev.tidemark.scaleup.requested.v1
      payload:
        $ref: ./events/scaleup.requested.json
      summary: 'ScaleUpRequested says that a pod was marked: a new node would let it run.'
    ScaleUpRetracted:
      name: dev.tidemark.scaleup.retracted.v1
      payload:
        $ref: ./events/scaleup.retracted.json
      summary: ScaleUpRetracted says that a pod's mark was taken back.
    UsageSampled:
      name: dev.tidemark.usage.sampled.v1
      payload:
        $ref: ./events/usage.sampled.json
      summary: UsageSampled says how many people the cluster serves, and with how many cores. It comes once a minute, and sooner on a change, but at most once in five seconds.
