# Prometheus rules. docs/deploying.md says what to do about each alert.
# Replicas are folded together, so that a queue raises each alert once.
groups:
  - name: bulkhop
    rules:
      # A requeue resets the age of the oldest message, so lack of progress counts too.
      - alert: BulkhopStalled
        expr: |
          max by (namespace, job, queue) (bulkhop_oldest_unacked_seconds) > 300
          or (
            max by (namespace, job, queue) (bulkhop_queue_depth > 0 or bulkhop_unacked_messages > 0)
            unless
            sum by (namespace, job, queue) (
              rate(bulkhop_messages_total{outcome!="requeued"}[5m])
            ) > 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Messages wait in {{ $labels.queue }} and are not being indexed.

      - alert: BulkhopEngineFailing
        expr: min by (namespace, job, queue) (bulkhop_engine_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The engine does not take the writes of {{ $labels.queue }}.

      - alert: BulkhopBrokerFailing
        expr: min by (namespace, job, queue) (bulkhop_broker_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot consume {{ $labels.queue }}.

      - alert: BulkhopAbsent
        expr: absent(bulkhop_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus hears from no bulkhop.

      - alert: BulkhopParking
        expr: |
          sum by (namespace, job, queue) (rate(bulkhop_messages_total{outcome="parked"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages from {{ $labels.queue }} were parked.

      - alert: BulkhopBacklogGrowing
        expr: |
          max by (namespace, job, queue) (bulkhop_queue_depth) > 10000
          and
          max by (namespace, job, queue) (deriv(bulkhop_queue_depth[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog of {{ $labels.queue }} keeps growing.
