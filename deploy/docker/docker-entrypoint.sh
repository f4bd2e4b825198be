#!/bin/sh
# Runs a command, which is the node if only flags are given.
set -eu
case ${1:--} in
  -*) set -- cassandra "$@" ;;
esac

# The node gives up root once it owns its data, which Docker mounts as root's.
if [ "$1" = cassandra ] && [ "$(id -u)" = 0 ] && [ -n "${RUN_AS:-}" ]; then
  data=${SIBYL_DATA:-/var/lib/cassandra}
  mkdir -p "$data"
  find "$data" ! -user "${RUN_AS%:*}" -exec chown -h "$RUN_AS" {} +
  set -- setpriv --reuid "${RUN_AS%:*}" --regid "${RUN_AS#*:}" --clear-groups "$@"
fi
exec "$@"
