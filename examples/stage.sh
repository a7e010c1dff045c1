# shellcheck shell=bash
# What the demos share: a temporary directory to work in, a host, and ways to show commands and to wait.
# A demo sources this with the path of berth as its argument.
set -euo pipefail

binary=$(realpath "${1:?usage: run.sh PATH_OF_BERTH}")
demo=$(dirname "$(realpath "$0")")
# Not under $TMPDIR, which may be too long for the path of a socket.
work=$(mktemp -d /tmp/berth-demo.XXXXXX)
export BERTH_STATE_DIR=$work/state
# A host that this shell is set up for must not get the demo's jobs.
unset BERTH_CONNECT
# A demo leaves the cgroups of the machine alone.
export BERTH_CGROUPS=off
host=
ids=()
servers=() # other processes, which are ended after the host

berth() { "$binary" "$@"; }
say() { printf '\n== %s\n' "$*"; }

show() {
    printf '$ berth %s\n' "$*"
    berth "$@"
}

# Adds the job's id to $ids.
submit() {
    local id
    id=$(berth submit "$@")
    ids+=("$id")
    printf '$ berth submit %s\n%s\n' "$*" "$id"
}

await() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)) || ! kill -0 "$host" 2>/dev/null; then
            echo "demo: gave up waiting for: $*" >&2
            cat host.log >&2
            exit 1
        fi
        sleep 0.05
    done
}

serve() {
    printf '$ export BERTH_STATE_DIR=%s\n$ berth serve %s &\n' "$BERTH_STATE_DIR" "$*"
    "$binary" serve "$@" 2>host.log &
    host=$!
    await berth queues
}

# A demo defines this again if it has something to do before the host stops.
wind_down() { :; }

clean_up() {
    set +e
    {
        wind_down
        for process in $host "${servers[@]}"; do
            kill "$process"
            wait "$process"
        done
    } >/dev/null 2>&1
    rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' HUP INT TERM

cp "$demo"/* "$work"
cd "$work"
