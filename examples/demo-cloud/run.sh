#!/usr/bin/env bash
# A Capacity Block starts, spot sells out and the block ends, in a fake EC2 on this machine. No AWS account is used.
# Usage: run.sh PATH_OF_BERTH. Everything happens in a temporary directory, which is removed at the end.
# shellcheck source=examples/stage.sh
source "$(dirname "$0")/../stage.sh"

block=cr-0123456789abcdef0

submit_machine() { submit -q research -r nvidia.com/gpu=8 "$@"; }

ec2() {
    echo "$*" >&"${FAKE[1]}"
    read -r <&"${FAKE[0]}"
}

# The story takes seconds, so someone at a terminal gets time to look.
pause() { if [[ -t 0 && -t 1 ]]; then read -rp "$1 " || true; fi; }

count_events() { berth events --no-follow "$1" | grep -cE "$2" || true; }
has_seen() { (($(count_events "$2" "$3") >= $1)); }
is_all_off() { has_seen "$(count_events instance.changed '"booting"')" instance.changed '"off"'; }

coproc FAKE { PYTHONPATH=$demo/../../tests exec "${PYTHON:-python3}" -B -m fake_ec2; }
servers+=("$!")
read -r url <&"${FAKE[0]}"
# Whatever account this shell is set up for, the demo must not reach it.
unset "${!AWS_@}"
export AWS_ENDPOINT_URL=$url AWS_REGION=us-east-1 AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing
export AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null no_proxy=127.0.0.1
ec2 template name=demo-gpu-block type=p5.48xlarge market=capacity-block reservation=$block
ec2 template name=demo-gpu-spot type=p5.48xlarge market=spot
ec2 template name=demo-gpu-on-demand type=p5.48xlarge
ec2 block id=$block count=2 starts_in=1800 termination_lead=2

say "A team has prepaid a block of two 8-GPU machines, which starts in half an hour. It may also buy spot and on-demand."
printf '$ export AWS_ENDPOINT_URL=%s\n' "$url"
serve -c berth.cfg
await has_seen 1 block.changed '"upcoming"'
await has_seen 3 pool.changed capacity
show blocks

say "The dashboard shows the same. This link logs you in, once."
await berth dashboard
show dashboard
pause "Open it, and press Enter to go on."

say "A long job that saves checkpoints would rather wait for the block than pay by the hour."
submit_machine --name pretrain --checkpoints --wait-for-block 2h
pretrain=${ids[0]}
show explain "$pretrain"

say "The block starts. The job moves in, and the next one fills the block before anything is bought."
ec2 start_block id=$block
await has_seen 1 job.started .
submit_machine --name finetune --time-limit 1h
await has_seen 2 job.started .
show blocks

say "The block is full, so two more jobs go to spot. It sells out after one machine, and the other job takes on-demand."
ec2 sell_out template=demo-gpu-spot after=1
submit_machine --name sweep-a --time-limit 1h
await has_seen 3 job.started .
submit_machine --name sweep-b --time-limit 1h
await has_seen 4 job.started .
show events --no-follow job.evicted
show fleet status

say "The short jobs are ended, and the machines bought for them are released."
show cancel "${ids[@]:1}"
await has_seen 2 instance.changed '"off"'
show fleet status

say "The block nears its end. The long job is warned, then moved out before EC2 would terminate its machine."
ec2 end_block id=$block after=9
await has_seen 5 job.started .
show events --no-follow job.warned
show events --no-follow job.evicted
show jobs
await has_seen 1 block.changed '"expired"'
show blocks

say "When the last job ends, nothing is left running. This is what those few seconds cost."
show cancel "$pretrain"
await is_all_off
show usage
pause "The dashboard ends with the demo. Press Enter to end it."

say "docs/operators/fleet.md tells how to do this in a real account."
