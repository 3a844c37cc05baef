# sh deploy/make-secrets.sh && docker compose up -d
# Add --profile demo for simulated sensors. docs/deployment.md has the rest.

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates its files, which the default driver does not.

x-predinf: &predinf
  <<: *service
  build: .
  cap_drop: [ALL]
  depends_on: [mosquitto]

services:
  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0
    command: [sh, /run/broker/start.sh, "1883"]
    working_dir: /mosquitto/data
    ports: ["127.0.0.1:1883:1883"]
    secrets: [mqtt_daemon_password, mqtt_sensor_password]
    volumes:
      - ./deploy/mosquitto:/run/broker:ro
      - mosquitto:/mosquitto/data

  predinf:
    <<: *predinf
    environment:
      PREDINF_BROKER: mqtt://mosquitto:1883
      PREDINF_USERNAME: predinf
      PREDINF_PASSWORD_FILE: /run/secrets/mqtt_daemon_password
      PREDINF_HTTP_TOKEN_FILE: /run/secrets/http_token
    ports: ["127.0.0.1:9464:9464"]
    secrets: [mqtt_daemon_password, http_token]
    volumes:
      - predinf:/var/lib/predinf

  sensors:
    <<: *predinf
    profiles: [demo]
    command: [demo, --sensors-only]
    environment:
      PREDINF_BROKER: mqtt://mosquitto:1883
      PREDINF_USERNAME: sensors
      PREDINF_PASSWORD_FILE: /run/secrets/mqtt_sensor_password
    healthcheck:
      disable: true
    secrets: [mqtt_sensor_password]

  # Prometheus has no login and holds every stream's activity, so only Grafana can reach it.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/run/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=10GB
    cap_drop: [ALL]
    secrets: [http_token]
    volumes:
      - ./deploy/prometheus:/run/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    cap_drop: [ALL]
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    secrets: [grafana_password]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  mosquitto:
  predinf:
  prometheus:
  grafana:

secrets:
  mqtt_daemon_password:
    file: deploy/secrets/mqtt_daemon_password
  mqtt_sensor_password:
    file: deploy/secrets/mqtt_sensor_password
  http_token:
    file: deploy/secrets/http_token
  grafana_password:
    file: deploy/secrets/grafana_password
