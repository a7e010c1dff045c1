#!/bin/sh
# Runs a command with a network and a host name of its own, so that nothing leaves loopback and no ports collide.
set -eu

if [ "$(id -u)" != 0 ]; then
    echo "berth: the engines' tests start Slurm in a network namespace, which needs root" >&2
    exit 1
fi
# Slurm binds to whatever the host name resolves to, and resolves nothing while there is only one address.
exec unshare --net --uts --mount sh -ec 'ip link set lo up; ip addr add 127.0.0.2/8 dev lo; hostname localhost; exec "$@"' sh "$@"
