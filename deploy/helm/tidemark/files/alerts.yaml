# Prometheus rules for one installation of Tidemark. docs/metrics.md describes the metrics.
groups:
  - name: tidemark.services
    rules:
      - alert: TidemarkServiceDown
        expr: |
          absent(tidemark_at_work{service="watcher"} == 1)
          or absent(tidemark_at_work{service="scheduler-core"} == 1)
          or absent(tidemark_at_work{service="headroom-accountant"} == 1)
          or absent(tidemark_at_work{service="autoscale-signaler"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A service that scheduling needs is not at work.
          description: Pods are not being placed or marked. Each replica's /readyz says what it waits for.
      - alert: TidemarkCullerDown
        expr: absent(tidemark_at_work{service="idle-culler"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The idle-culler is not at work.
          description: Idle notebooks are not being stopped. Its /readyz says what it waits for.
      - alert: TidemarkViewStale
        expr: max by (service) (tidemark_view_age_seconds) > 5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} has paused its writes."
          description: The watcher is down or listing, or this service is far behind. Start with the watcher's /readyz.
      - alert: TidemarkConsoleStale
        expr: max(tidemark_console_view_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica of the console has no current view of the cluster.
          description: The page and the commands show old data. tidemark status names the cause.
      - alert: TidemarkBusLagging
        expr: min_over_time(tidemark_bus_lag_records[5m]) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} does not catch up with the stream."
          description: Check whether it or NATS is short of CPU.
      - alert: TidemarkStartingOver
        expr: sum by (service) (increase(tidemark_terms_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} keeps starting over."
          description: Its log says why each term ended. The usual causes are NATS restarting and Lease renewals that are late.
      - alert: TidemarkConfigurationRefused
        expr: max(tidemark_config_invalid) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The configuration is refused, and the last good one is in force.
          description: Run tidemark validate on the ConfigMap tidemark-config.
      - alert: TidemarkBindsRefused
        expr: sum(rate(tidemark_binds_total{result="refused"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing binds.
          description: The log of scheduler-core names the webhook or the missing permission.
      - alert: TidemarkWritesSlow
        expr: histogram_quantile(0.9, sum by (service, le) (rate(tidemark_api_write_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The API server takes over a second for writes of {{ $labels.service }}."
          description: Writes time out after five seconds. Check etcd, admission webhooks and API priority and fairness.
      - alert: TidemarkRedisFailing
        expr: sum(rate(tidemark_redis_failures_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis cannot be written to.
          description: Scheduling goes on, but tidemark explain shows less, and usage may be waiting too. The log of scheduler-core has the cause.
      - alert: TidemarkPublicEventsParked
        expr: max by (service) (tidemark_bus_announcements_parked) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} cannot publish capacity events."
          description: They wait, up to a limit, until the stream CAPACITY works again. The service's log has the cause.
      - alert: TidemarkPublicEventsLost
        expr: sum by (service) (increase(tidemark_bus_announcements_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} gave up on capacity events."
          description: Consumers have missed them. The event events.lost gives the cause and the times.

  - name: tidemark.capacity
    rules:
      - alert: TidemarkPoolStuck
        expr: max by (pool, condition) (tidemark_pool_condition{condition=~"Stuck|BackedOff"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} is {{ $labels.condition }}."
          description: A node was asked for and has not come. Check the autoscaler's log, and the cloud's quota and stock.
      - alert: TidemarkBufferCold
        expr: max by (buffer) (tidemark_buffer_warm_seats) == 0 and max by (buffer) (tidemark_buffer_wanted_seats) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The buffer {{ $labels.buffer }} wants seats and has none warm."
          description: The next person will wait for a node. tidemark buffers says why.
      - alert: TidemarkMarksOftenReset
        expr: |
          sum(increase(tidemark_resets_total{reason="QuotaExceeded"}[1h])) > 20
          and sum(increase(tidemark_resets_total{reason="QuotaExceeded"}[1h])) > sum(increase(tidemark_marks_total[1h])) / 2
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Most pods that ask for a node lose their quota before it comes.
          description: Nodes may be booting for nothing. signal.holdHeadroom keeps a marked pod's quota for it.
      - alert: TidemarkGangBroken
        expr: max(tidemark_gangs{phase=~"Broken|Stopping"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A gang runs below its minimum.
          description: Its other members hold their nodes and may do no work. tidemark gangs -A says what it lacks, and when it is stopped.
      - alert: TidemarkCullingFails
        expr: sum by (source) (increase(tidemark_cull_passes_total{result="failed"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The servers of {{ $labels.source }} cannot be listed."
          description: Idle notebooks there are not being stopped. The idle-culler's log has the cause.
      - alert: TidemarkCullerLacksScope
        expr: max by (source, scope) (tidemark_cull_missing_scope) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The token for {{ $labels.source }} lacks the scope {{ $labels.scope }}."
          description: What the culler cannot see is kept. Add the scope to its role at the hub.

  - name: tidemark.ledger
    rules:
      - alert: TidemarkLedgerBehind
        expr: max(tidemark_ledger_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Usage is not being stored.
          description: It waits in the headroom-accountant's memory, and is lost if that restarts or fills. Check whether Redis is down, full or without a volume.
      - alert: TidemarkLedgerFailing
        expr: sum(increase(tidemark_ledger_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reads or writes of the ledger keep failing.
          description: Budgets go by the last known figures. tidemark status and the headroom-accountant's log have the cause.
      - alert: TidemarkLedgerGap
        expr: sum by (cause) (increase(tidemark_ledger_gap_seconds_total[1h])) > 60
        labels: {severity: warning}
        annotations:
          summary: "The ledger has a new gap: {{ $labels.cause }}."
          description: Its figures are too low for that time. tidemark report lists the gaps.
      - alert: TidemarkGPUUseUnknown
        expr: max(tidemark_gpu_use_unknown) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tidemark cannot see how busy GPUs are.
          description: No GPU counts as idle meanwhile, and the ledger does not catch up on that time. tidemark status has the cause.
      - alert: TidemarkBudgetNearlySpent
        expr: max by (budget, resource) (tidemark_budget_used_ratio) >= 0.8 < 1
        labels: {severity: info}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.resource }} in the budget {{ $labels.budget }} is used."
          description: In a budget for each user, that is the user who has used most. The event budget.reached names them.
      - alert: TidemarkBudgetSpent
        expr: max by (budget, resource) (tidemark_budget_used_ratio) >= 1
        labels: {severity: info}
        annotations:
          summary: "The {{ $labels.resource }} in the budget {{ $labels.budget }} is spent."
          description: New pods that it covers wait until it renews, and running ones go on. tidemark asks -A --reason BudgetExhausted lists those that wait.
      - alert: TidemarkPodsWaitForBudget
        expr: max(tidemark_asks{reason="BudgetExhausted"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Pods have been waiting for a spent budget for an hour.
          description: tidemark asks -A --reason BudgetExhausted lists them, and each pod says when its budget renews.

  - name: tidemark.forwarding
    rules:
      - alert: TidemarkForwardingStuck
        expr: max by (forwarder) (tidemark_forward_stuck_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "The receiver of {{ $labels.forwarder }} has not taken an event for five minutes."
          description: All later events wait. The forwarder's log has the answer, and the ID to give to --skip if the event will never be taken.
      - alert: TidemarkForwarderNotReading
        expr: max by (forwarder) (tidemark_forward_reading) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The forwarder {{ $labels.forwarder }} cannot read from NATS."
          description: No events are being posted. Its log has the cause.
      - alert: TidemarkForwardedEventsExpired
        expr: sum by (forwarder) (increase(tidemark_forward_gaps_total{cause="expired"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events left the stream before {{ $labels.forwarder }} could post them."
          description: Its receiver was away for longer than the stream CAPACITY keeps events, or is too slow.
