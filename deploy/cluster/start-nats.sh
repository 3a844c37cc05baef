#!/bin/sh
# Starts one NATS server with its data in the current folder.
# Usage: start-nats.sh NAME CLIENT_ADDRESS ROUTE_ADDRESS PEER_ROUTE_ADDRESS...
set -eu
password=$(cat "$(dirname "$0")/../secrets/nats_password")
name=$1 clients=$2 servers=$3
shift 3
routes=
for peer in "$@"; do
    routes="$routes \"nats://route:$password@$peer\","
done
# Without this, JetStream acknowledges up to 2 minutes before it syncs.
sync='sync_interval: always'
case $(nats-server -v) in *v2.9.*)
    sync=
    echo "NATS 2.9 cannot sync before it acknowledges: a power cut can lose readings." >&2
esac
umask 077
cat >running.conf <<END
server_name: $name
listen: "$clients"
authorization { user: predinf, password: "$password" }
jetstream {
  store_dir: "."
  $sync
}
cluster {
  name: predinf
  listen: "$servers"
  authorization { user: route, password: "$password" }
  routes: [${routes%,}]
}
END
exec nats-server -c running.conf
