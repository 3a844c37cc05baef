rule_files: [rules_cluster.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'predinf_bridge_ready{job="predinf", bridge="a"}', values: 1x5 0x20}
      - {series: 'predinf_bridge_dropped_total{job="predinf", bridge="a"}', values: 0x5 1+1x20}
      - {series: 'predinf_log_bytes{job="predinf"}', values: 10x5 60x20}
      - {series: 'predinf_log_limit_bytes{job="predinf"}', values: 100x26}
      - {series: 'predinf_cluster_partitions{job="predinf"}', values: 32x26}
      - {series: 'predinf_worker_partitions{job="predinf", instance="1"}', values: 16x26}
      - {series: 'predinf_worker_partitions{job="predinf", instance="2"}', values: 16x5 0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: PredinfBridgeNotReady}
      - {eval_time: 5m, alertname: PredinfBridgeDropping}
      - {eval_time: 5m, alertname: PredinfLogFilling}
      - {eval_time: 5m, alertname: PredinfPartitionsUnowned}
      - eval_time: 20m
        alertname: PredinfBridgeNotReady
        exp_alerts:
          - exp_labels: {job: predinf, bridge: a, severity: critical}
            exp_annotations: {summary: "Bridge a is not carrying. `predinf streams` says why."}
      - eval_time: 20m
        alertname: PredinfBridgeDropping
        exp_alerts:
          - exp_labels: {job: predinf, bridge: a, severity: warning}
            exp_annotations: {summary: Bridge a is dropping input.}
      - eval_time: 20m
        alertname: PredinfLogFilling
        exp_alerts:
          - exp_labels: {job: predinf, severity: warning}
            exp_annotations: {summary: The log is over half full. Bridges stop at 80%.}
      - eval_time: 20m
        alertname: PredinfPartitionsUnowned
        exp_alerts:
          - exp_labels: {job: predinf, severity: critical}
            exp_annotations: {summary: 16 partitions have no worker that Prometheus can see.}
