apiVersion: 1
providers:
  - name: predinf
    type: file
    options:
      path: /etc/grafana/dashboards
