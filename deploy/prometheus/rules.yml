groups:
  - name: predinf
    rules:
      - alert: PredinfDown
        expr: up{job="predinf"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: PredinfNotReady
        expr: predinf_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not receiving or not storing. /readyz says why."

      # A daemon can be connected and still hear nothing, as when the broker's rules hide a topic.
      - alert: PredinfHearsNothing
        expr: sum by (job) (increase(predinf_learned_total[1h])) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No reading has been learned for two hours.

      - alert: PredinfKeepsFailing
        expr: increase(predinf_failures_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing ({{ $labels.reason }}). See its log."

      - alert: PredinfDropping
        expr: rate(predinf_dropped_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is dropping input ({{ $labels.reason }})."

      - alert: PredinfLagging
        expr: predinf_lag_seconds > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind."

      - alert: PredinfNearStreamLimit
        expr: predinf_streams / predinf_streams_limit > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value | humanizePercentage }} of the streams it may."

      # One alert for each event, until it ends or is acknowledged or muted. Without the instance,
      # it outlasts a takeover by another worker.
      - alert: PredinfIncident
        expr: max by (job, group, kind, stream) (predinf_group_alarms) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.stream }}{{ if gt $value 1.0 }} and others ({{ $value }} in all){{ end }}:
            {{ $labels.kind }}.
          description: "`predinf incidents {{ $labels.group }}` gives the reasons."
