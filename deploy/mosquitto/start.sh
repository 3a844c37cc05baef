#!/bin/sh
# Starts mosquitto with its data in the current folder. Usage: start.sh PORT [ADDRESS]
set -eu
here=$(dirname "$0")
umask 077
printf 'predinf:%s\nsensors:%s\n' \
    "$(cat "$here/../secrets/mqtt_daemon_password")" \
    "$(cat "$here/../secrets/mqtt_sensor_password")" >passwords
mosquitto_passwd -U passwords
cat "$here/acl" >acl
printf '%s\nlistener %s\n' "$(cat "$here/mosquitto.conf")" "$*" >running.conf
if [ "$(id -u)" = 0 ]; then
    chown -R mosquitto:mosquitto . # Started as root, it becomes this user.
fi
exec mosquitto -c running.conf
