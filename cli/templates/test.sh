#!/bin/sh
# Tries the plugin with `berth plan`, which runs the real scheduler and starts nothing.
set -eu

# job QUEUE SECONDS: a job that needs all of the cohort's CPUs. A time limit of null is none.
job() {
    cat <<EOF
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {name: $1, namespace: default}
spec:
  queueName: $1
  maximumExecutionTimeSeconds: $2
  podSets:
  - {name: main, count: 1, template: {spec: {containers: [{name: main, resources: {requests: {cpu: 2}}}]}}}
EOF
}

# expect WHAT LEFT RIGHT WINNER: given jobs with these time limits in the two queues, only the winner's is admitted.
expect() {
    plan=$({ job left "$2" && job right "$3"; } | "${BERTH:-berth}" plan -c berth.cfg -f -)
    if [ "$(printf '%s\n' "$plan" | awk '$2 == "admitted" { print $1 }')" != "default/$4" ]; then
        printf 'FAILED: %s\n%s\n' "$1" "$plan" >&2
        exit 1
    fi
    echo "ok: $1"
}

expect 'the shorter job goes first' 3600 60 right
expect 'a job with no time limit goes last' null 3600 right
expect 'of equal jobs, the earlier goes first' 60 60 left
