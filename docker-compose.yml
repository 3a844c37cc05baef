# sh deploy/make-secrets.sh && docker compose up -d
# Add --profile demo for simulated sensors. docs/deployment.md has the rest.
# --profile cluster replaces the daemon with workers, and needs the steps in docs/cluster.md.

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

x-nats: &nats
  <<: *service
  profiles: [cluster]
  image: nats:2.11-alpine
  entrypoint: [sh, /run/cluster/start-nats.sh]
  working_dir: /data
  cap_drop: [ALL]
  secrets: [nats_password]

x-member: &member
  <<: *predinf
  profiles: [cluster]
  depends_on: [mosquitto, nats1, nats2, nats3]

x-nats-login: &nats-login
  PREDINF_NATS: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
  PREDINF_NATS_USERNAME: predinf
  PREDINF_NATS_PASSWORD_FILE: /run/secrets/nats_password

x-worker: &worker
  <<: *member
  command: [worker]
  environment:
    <<: *nats-login
    PREDINF_HTTP_TOKEN_FILE: /run/secrets/http_token
  secrets: [nats_password, http_token]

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

  nats1:
    <<: *nats
    command: [nats1, "0.0.0.0:4222", "0.0.0.0:6222", "nats1:6222", "nats2:6222", "nats3:6222"]
    volumes: ["./deploy/cluster:/run/cluster:ro", "nats1:/data"]

  nats2:
    <<: *nats
    command: [nats2, "0.0.0.0:4222", "0.0.0.0:6222", "nats1:6222", "nats2:6222", "nats3:6222"]
    volumes: ["./deploy/cluster:/run/cluster:ro", "nats2:/data"]

  nats3:
    <<: *nats
    command: [nats3, "0.0.0.0:4222", "0.0.0.0:6222", "nats1:6222", "nats2:6222", "nats3:6222"]
    volumes: ["./deploy/cluster:/run/cluster:ro", "nats3:/data"]

  bridge:
    <<: *member
    command: [bridge]
    environment:
      <<: *nats-login
      PREDINF_BROKER: mqtt://mosquitto:1883
      PREDINF_USERNAME: predinf
      PREDINF_PASSWORD_FILE: /run/secrets/mqtt_daemon_password
    healthcheck:
      disable: true
    secrets: [nats_password, mqtt_daemon_password]

  worker1:
    <<: *worker
    ports: ["127.0.0.1:9465:9464"]

  worker2:
    <<: *worker
    ports: ["127.0.0.1:9466:9464"]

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
  nats1:
  nats2:
  nats3:
  predinf:
  prometheus:
  grafana:

secrets:
  mqtt_daemon_password:
    file: deploy/secrets/mqtt_daemon_password
  mqtt_sensor_password:
    file: deploy/secrets/mqtt_sensor_password
  nats_password:
    file: deploy/secrets/nats_password
  http_token:
    file: deploy/secrets/http_token
  grafana_password:
    file: deploy/secrets/grafana_password
