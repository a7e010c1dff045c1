#!/bin/sh
# Stands in for a training job: hashes a value again and again, saves it when evicted and resumes from there.
# Usage: train.sh STEPS. It ends early, as if it had converged, once the file `converged` exists.
set -eu

checkpoint=checkpoint.$BERTH_JOB_ID
step=0
value=$BERTH_JOB_NAME
evicted=
trap 'evicted=yes' TERM

if [ -f "$checkpoint" ]; then
    read -r step value <"$checkpoint"
    echo "attempt $BERTH_ATTEMPT: resuming from step $step"
else
    echo "attempt $BERTH_ATTEMPT: starting"
fi

while [ "$step" -lt "$1" ] && [ ! -f converged ]; do
    # The signal goes to the whole process group; a step that it cuts short is not counted.
    if next=$({ sleep 0.1 && echo "$value" | sha256sum | cut -c 1-16; } 2>/dev/null); then
        value=$next
        step=$((step + 1))
        [ "$step" -ne 5 ] || echo "attempt $BERTH_ATTEMPT: warmed up"
    fi 2>/dev/null
    if [ "$evicted" ]; then
        echo "$step $value" >"$checkpoint"
        echo "attempt $BERTH_ATTEMPT: told to stop; saved step $step"
        exit 1
    fi
done
echo "attempt $BERTH_ATTEMPT: done after step $step, with $value"
