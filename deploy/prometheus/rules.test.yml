# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: A restart is forgiven, an outage is not
    interval: 1m
    input_series:
      - series: 'up{job="predinf", instance="a:9464"}'
        values: 1 0 1 1 0x5
    alert_rule_test:
      - {alertname: PredinfDown, eval_time: 2m, exp_alerts: []}
      - alertname: PredinfDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: predinf, instance: "a:9464"}
            exp_annotations:
              summary: "a:9464 does not answer."

  - name: A short reconnection is forgiven
    interval: 1m
    input_series:
      - series: 'predinf_ready{instance="a:9464"}'
        values: 1 0 1 1 0x5
    alert_rule_test:
      - {alertname: PredinfNotReady, eval_time: 1m, exp_alerts: []}
      - alertname: PredinfNotReady
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "a:9464"}
            exp_annotations:
              summary: "a:9464 is not receiving or not storing. /readyz says why."

  - name: One idle worker is fine, an idle fleet is not
    interval: 1m
    input_series:
      - series: 'predinf_learned_total{job="predinf", instance="a:9464"}'
        values: 0x400
      - series: 'predinf_learned_total{job="predinf", instance="b:9464"}'
        values: 0+1x150 150x250
    alert_rule_test:
      - {alertname: PredinfHearsNothing, eval_time: 140m, exp_alerts: []}
      - alertname: PredinfHearsNothing
        eval_time: 280m
        exp_alerts:
          - exp_labels: {severity: warning, job: predinf}
            exp_annotations:
              summary: "No reading has been learned for two hours."

  - name: One failure is forgiven, a flapping link is not
    interval: 1m
    input_series:
      - series: 'predinf_failures_total{instance="a:9464", reason="connection"}'
        values: 0 1x20 2+1x15
    alert_rule_test:
      - {alertname: PredinfKeepsFailing, eval_time: 10m, exp_alerts: []}
      - alertname: PredinfKeepsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9464", reason: connection}
            exp_annotations:
              summary: "a:9464 keeps failing (connection). See its log."

  - name: One burst of drops is forgiven
    interval: 1m
    input_series:
      - series: 'predinf_dropped_total{instance="a:9464", reason="overload"}'
        values: 0 50x20 60+10x15
    alert_rule_test:
      - {alertname: PredinfDropping, eval_time: 12m, exp_alerts: []}
      - alertname: PredinfDropping
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9464", reason: overload}
            exp_annotations:
              summary: "a:9464 is dropping input (overload)."

  - name: Catching up after a restart is forgiven
    interval: 1m
    input_series:
      - series: 'predinf_lag_seconds{instance="a:9464"}'
        values: 300 100 0 0 90x10
    alert_rule_test:
      - {alertname: PredinfLagging, eval_time: 6m, exp_alerts: []}
      - alertname: PredinfLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9464"}
            exp_annotations:
              summary: "a:9464 is 1m 30s behind."

  - name: The stream limit is near
    interval: 1m
    input_series:
      - series: 'predinf_streams{instance="a:9464"}'
        values: 800x20 950x20
      - series: 'predinf_streams_limit{instance="a:9464"}'
        values: 1000x41
    alert_rule_test:
      - {alertname: PredinfNearStreamLimit, eval_time: 20m, exp_alerts: []}
      - alertname: PredinfNearStreamLimit
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9464"}
            exp_annotations:
              summary: "a:9464 holds 95% of the streams it may."

  - name: An event has one alert, through a takeover too, and a blip has none
    interval: 1m
    input_series:
      - series: 'predinf_group_alarms{job="predinf", instance="a:9464", group="g1", kind="silent", stream="fridge"}'
        values: _ _ 5 34
      - series: 'predinf_group_alarms{job="predinf", instance="b:9464", group="g1", kind="silent", stream="fridge"}'
        values: _ _ _ 34
      - series: 'predinf_group_alarms{job="predinf", instance="a:9464", group="g2", kind="level", stream="door"}'
        values: _ _ 1 stale
    alert_rule_test:
      - {alertname: PredinfIncident, eval_time: 2m, exp_alerts: []}
      - alertname: PredinfIncident
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: predinf, group: g1, kind: silent, stream: fridge}
            exp_annotations:
              summary: "fridge and others (34 in all): silent."
              description: "`predinf incidents g1` gives the reasons."
