# Prometheus's alert rules for Berth. Each cluster is one Prometheus job, whose name starts with "berth".
# The rules drop `instance`, so that an alert keeps its identity when another host takes the lead.
groups:
  - name: berth
    rules:
      # Only the leader serves metrics, so a follower's target is always down.
      - alert: BerthDown
        expr: max by (job) (up{job=~"berth.*"}) == 0 or absent(up{job=~"berth.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Berth host leads, or Prometheus cannot read its metrics
          description: Run `berth hosts` and read the hosts' logs. If one leads, look at the target's error in Prometheus.
      - alert: BerthDiskFull
        expr: max by (job) (berth_disk_full) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The journal's disk is full, so Berth takes no job and starts none
          description: Free 20 MiB or more. The host resumes by itself.
      - alert: BerthPluginFailing
        expr: sum by (job, plugin) (berth_plugins{health="failing"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Rounds or a hook's questions fail at the plugin {{ $labels.plugin }}
          description: Run `berth plugins` for the error. Swap the plugin, or unload it.
      - alert: BerthPluginDown
        expr: sum by (job, plugin) (berth_plugins{health=~"silent|absent"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A copy of the plugin {{ $labels.plugin }} is silent or off the bus
          description: Run `berth plugins`, and read the host's log.
      - alert: BerthRoundsSlow
        expr: >-
          histogram_quantile(0.9, sum by (job, stage, le) (rate(berth_stage_latency_seconds_bucket{stage!="launch"}[10m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The stage {{ $labels.stage }} takes over a second for one answer in ten
          description: Run `berth plugins`, and look at the load on the plugin's machine.
      - alert: BerthJobsWaitLong
        expr: max by (job, queue) (berth_queue_longest_wait_seconds) > 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job in the queue {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}
          description: Run `berth jobs -q {{ $labels.queue }}`, and `berth explain` on the job.
      - alert: BerthQueueInactive
        expr: max by (job, queue) (berth_queue_pending_jobs > 0 and berth_queue_active == 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The queue {{ $labels.queue }} admits nothing, and has jobs that wait
          description: Run `berth queues` for the cause.
      - alert: BerthNodesLost
        expr: max by (job) (berth_nodes{state="lost"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes are lost: {{ $value }}"
          description: Run `berth nodes`. Their jobs have been queued again.
      - alert: BerthNodesDrained
        expr: >-
          sum by (job) (berth_nodes{state="drained"}) / sum by (job) (berth_nodes{state!="off"}) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the nodes are drained"
          description: Run `berth nodes` for the reasons.
      - alert: BerthPoolPaused
        expr: max by (job, pool) (avg_over_time(berth_pool_paused[30m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The pool {{ $labels.pool }} has been paused for most of the last half hour
          description: Run `berth fleet status` for the cause, such as a lack of capacity or a limit of the account.
      - alert: BerthPoolUnreachable
        expr: max by (job, pool) (berth_pool_unreachable) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The provider of the pool {{ $labels.pool }} cannot be asked
          description: Run `berth fleet status`, and check the credentials. Idle machines cost money meanwhile.
      # EC2 takes a block's machines back in its last half hour.
      - alert: BerthBlockIdle
        expr: >-
          max by (job, block) (berth_block_machines - berth_block_busy_machines > 0
          and berth_block_start_timestamp_seconds <= time() and berth_block_end_timestamp_seconds > time() + 1800)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Prepaid machines of the block {{ $labels.block }} have no job: {{ $value }}"
          description: Run `berth blocks`, and see whether the queues that have work list the block's flavor.
      - alert: BerthBudgetLow
        expr: max by (job, owner, period, unit) (berth_budget_left / berth_budget_amount < 0.1 and berth_budget_exhausted == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.owner }} has under a tenth of its {{ $labels.unit }} left ({{ $labels.period }})"
          description: Run `berth budgets`. Jobs that do not fit the rest wait.
      - alert: BerthBudgetExhausted
        expr: max by (job, owner, period, unit) (berth_budget_exhausted) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.owner }} has run out of {{ $labels.unit }} ({{ $labels.period }})"
          description: Run `berth budgets`. Its jobs wait until the budget is raised or renews.
