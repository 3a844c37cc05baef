# These series exist only where workers run. Every worker reports on every bridge.
groups:
  - name: predinf-cluster
    rules:
      - alert: PredinfBridgeNotReady
        expr: max by (job, bridge) (predinf_bridge_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Bridge {{ $labels.bridge }} is not carrying. `predinf streams` says why."

      - alert: PredinfBridgeDropping
        expr: max by (job, bridge) (rate(predinf_bridge_dropped_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Bridge {{ $labels.bridge }} is dropping input."

      - alert: PredinfLogFilling
        expr: max by (job) (predinf_log_bytes / predinf_log_limit_bytes) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The log is over half full. Bridges stop at 80%.

      - alert: PredinfPartitionsUnowned
        expr: max by (job) (predinf_cluster_partitions) - sum by (job) (predinf_worker_partitions) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no worker that Prometheus can see."
