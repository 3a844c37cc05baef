#!/bin/sh
# Makes the random passwords that docker-compose.yml needs. Those that exist are kept.
set -eu
cd "$(dirname "$0")"
# The folder keeps this machine's other users out. The files must be readable by the containers'
# users, which differ, and which see each file without its folder.
mkdir -p secrets
chmod 700 secrets
for name in mqtt_daemon_password mqtt_sensor_password nats_password http_token grafana_password; do
    if [ ! -s "secrets/$name" ]; then
        od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"secrets/$name"
    fi
    chmod 644 "secrets/$name"
done
echo "The passwords are in $(pwd)/secrets"
