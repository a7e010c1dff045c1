#!/bin/sh
# install_slurm.sh DIR: makes DIR a small Debian 13, which has Slurm 24.11. Needs root and debootstrap.
set -eu

# The mirror that apt uses; without one, debootstrap takes its own.
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
rm -rf --one-file-system "$1.part"
mkdir -p "$1.part"
debootstrap --variant=minbase --include=slurmctld,slurmd,slurm-client,munge trixie "$1.part" ${mirror:+"$mirror"} >"$1.log" ||
    { tail "$1.log" >&2 && false; }
mv "$1.part" "$1"
