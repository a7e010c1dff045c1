#!/bin/sh
# with_slurm.sh DIR COMMAND...: runs a command with the programs and libraries of DIR, from install_slurm.sh, laid over
# this machine's. Only the command sees that, and every user can then run that Slurm.
set -eu

# Slurm loads every plugin that it finds, so this machine's own must be hidden.
# shellcheck disable=SC2016
exec unshare --mount sh -ec 'mount -t overlay -o "lowerdir=$1/usr:/usr" overlay /usr
    for plugins in "$1"/usr/lib/*/slurm-wlm; do mount --bind "$plugins" "${plugins#"$1"}"; done
    shift; exec "$@"' sh "$@"
