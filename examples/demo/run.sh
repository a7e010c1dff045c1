#!/usr/bin/env bash
# Three teams run real commands; one borrows idle quota, and its owner takes it back.
# Usage: run.sh PATH_OF_BERTH. Everything happens in a temporary directory, which is removed at the end.
# shellcheck source=examples/stage.sh
source "$(dirname "$0")/../stage.sh"

is_running() { [[ $(berth jobs "$1" -o json) == *'"state": "running"'* ]]; }
has_logged() { [[ $(berth logs "$1") == *"$2"* ]]; }
has_started() { is_running "$1" && has_logged "$1" "$2"; }

# Jobs outlive their host, so they are ended first.
wind_down() {
    touch "$work/converged"
    for id in "${ids[@]}"; do berth cancel "$id"; done
    berth wait "${ids[@]}"
}

say "Three teams own 2 CPUs each, and may borrow from one another."
serve -f queues.yaml
show queues

say "Robotics uses its own 2 CPUs. Vision starts two jobs, and the second borrows the CPUs that speech leaves idle."
submit -q robotics -r cpu=2 --name grasp -- sh train.sh 1200
submit -q vision -r cpu=2 --name detect -- sh train.sh 1200
await has_started "${ids[0]}" starting
await has_started "${ids[1]}" starting
submit -q vision -r cpu=2 --name segment -- sh train.sh 1200
borrower=${ids[2]}
await has_started "$borrower" "warmed up"
show queues

say "Speech wants its CPUs back. The borrower is told to stop, saves its work and waits in line."
submit -q speech -r cpu=2 --name transcribe -- sh train.sh 30
await has_logged "${ids[3]}" starting
show jobs
show logs "$borrower" --attempt 1
show events --no-follow job.evicted

say "When speech is done, vision borrows again and its job goes on from where it stopped."
show wait "${ids[3]}"
await has_started "$borrower" resuming
touch converged
show wait "${ids[@]}"
show logs "$borrower"
show jobs --all

say "Every job succeeded. \`berth help\` lists the commands, and docs/users/commands.md describes them."
