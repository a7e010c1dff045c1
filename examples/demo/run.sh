#!/usr/bin/env bash
# Three teams run real commands; one borrows idle quota, and its owner takes it back.
# Usage: run.sh PATH_OF_BERTH. Everything happens in a temporary directory, which is removed at the end.
set -euo pipefail

binary=$(realpath "${1:?usage: run.sh PATH_OF_BERTH}")
demo=$(dirname "$(realpath "$0")")
# Not under $TMPDIR, which may be too long for the path of a socket.
work=$(mktemp -d /tmp/berth-demo.XXXXXX)
export BERTH_STATE_DIR=$work/state
host=
ids=()

berth() { "$binary" "$@"; }
say() { printf '\n== %s\n' "$*"; }

show() {
    printf '$ berth %s\n' "$*"
    berth "$@"
}

submit() {
    local id
    id=$(berth submit "$@")
    printf '$ berth submit %s\n%s\n' "$*" "$id"
    ids+=("$id")
}

await() {
    local deadline=$((SECONDS + 60))
    until "$@" 2>/dev/null; do
        if ((SECONDS > deadline)) || ! kill -0 "$host" 2>/dev/null; then
            echo "demo: gave up waiting for: $*" >&2
            cat "$work/host.log" >&2
            exit 1
        fi
        sleep 0.05
    done
}

is_serving() { grep -qw ready "$work/host.log"; }
is_running() { [[ $(berth jobs "$1" -o json) == *'"state": "running"'* ]]; }
has_logged() { [[ $(berth logs "$1") == *"$2"* ]]; }
has_started() { is_running "$1" && has_logged "$1" "$2"; }

# Jobs outlive their host, so they are ended first.
clean_up() {
    set +e
    touch "$work/converged"
    if [[ $host ]]; then
        for id in "${ids[@]}"; do berth cancel "$id"; done
        berth wait "${ids[@]}"
        kill "$host"
        wait "$host"
    fi >/dev/null 2>&1
    rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' HUP INT TERM

cp "$demo/queues.yaml" "$demo/train.sh" "$work"
cd "$work"

say "Three teams own 2 CPUs each, and may borrow from one another."
printf '$ export BERTH_STATE_DIR=%s\n$ berth serve -f queues.yaml &\n' "$BERTH_STATE_DIR"
"$binary" serve -f queues.yaml 2>host.log &
host=$!
await is_serving
show queues

say "Robotics uses its own 2 CPUs. Vision starts two jobs, and the second borrows the CPUs that speech leaves idle."
submit -q robotics -r cpu=2 --name grasp -- sh train.sh 1200
submit -q vision -r cpu=2 --name detect -- sh train.sh 1200
await has_started "${ids[0]}" starting
await has_started "${ids[1]}" starting
submit -q vision -r cpu=2 --name segment -- sh train.sh 1200
borrower=${ids[2]}
await has_started "$borrower" starting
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

say "Every job succeeded. \`berth help\` lists the commands, and docs/commands.md describes them."
