/* The fold: what each event does to the state. The host, every plugin and a restart all go through here.
 * The ledger has judged an event before it exists, so the checks here only catch a damaged history. */
#include "model/core/spending/spending.h"

#include <inttypes.h>

/* Every event about a job starts as event.job.held does. */
typedef berth_event_job_held job_event;

enum {
    PENDING = 1 << BERTH_JOB_STATE_PENDING,
    PROVISIONING = 1 << BERTH_JOB_STATE_PROVISIONING,
    ACTIVE = PROVISIONING | 1 << BERTH_JOB_STATE_RUNNING,
    ADMITTED = ACTIVE | 1 << BERTH_JOB_STATE_STOPPING,
    LIVE = PENDING | ADMITTED,
};

/* How many full specs of jobs that hold no quota are worth keeping. */
enum { SPECS_KEPT = 2048 };

/* The states in which a job can meet each event; 0 for an event that is not about an existing job. */
static const int allowed[CODEC_TOPICS] = {
    [BERTH_EVENT_JOB_DEFERRED] = PENDING,   [BERTH_EVENT_JOB_ADMITTED] = PENDING,
    [BERTH_EVENT_JOB_CLEARED] = ADMITTED,   [BERTH_EVENT_JOB_STARTED] = PROVISIONING,
    [BERTH_EVENT_JOB_EVICTED] = ACTIVE,     [BERTH_EVENT_JOB_CANCELLING] = ADMITTED,
    [BERTH_EVENT_JOB_REQUEUED] = ADMITTED,  [BERTH_EVENT_JOB_RESUMED] = PENDING,
    [BERTH_EVENT_JOB_FINISHED] = LIVE,      [BERTH_EVENT_JOB_HELD] = LIVE,
    [BERTH_EVENT_JOB_RELEASED] = LIVE,      [BERTH_EVENT_JOB_REPRIORITIZED] = LIVE,
    [BERTH_EVENT_JOB_FORGOTTEN] = ~LIVE,    [BERTH_EVENT_JOB_CLAIMED] = PENDING,
    [BERTH_EVENT_JOB_UNCLAIMED] = PENDING,  [BERTH_EVENT_JOB_MATURED] = ADMITTED,
    [BERTH_EVENT_JOB_WARNED] = ADMITTED,    [BERTH_EVENT_JOB_SIDELINED] = PENDING,
    [BERTH_EVENT_JOB_MOVED] = PROVISIONING, [BERTH_EVENT_JOB_DIVERTED] = PENDING,
    [BERTH_EVENT_JOB_RULED] = LIVE,         [BERTH_EVENT_JOB_READIED] = PENDING,
    [BERTH_EVENT_JOB_RECOUNTED] = PENDING,  [BERTH_EVENT_JOB_REVIVED] = 1 << BERTH_JOB_STATE_FAILED,
};

bool event_is_about_a_job(berth_topic topic) { return allowed[topic]; }

static void submit(berth_state *state, const berth_event_job_submitted *event) {
    berth_job *job = job_new(state, event->job, event->name, event->spec);
    job->user = g_string_chunk_insert_const(state->names, event->user);
    job->priority = event->priority;
    job_set_class(job, event->priority_class, event->pod_class);
    job->queued = event->queued ? event->queued : event->time;
    job->held = event->held;
    job->record = event->record;
    JOB_SET_RARE(job, not_before, event->not_before);
    JOB_SET_RARE(job, key_jobs, event->key_jobs);
    JOB_SET_RARE_TEXT(job, key, event->key);
    JOB_SET_RARE_TEXT(job, origin, event->origin);
    job_set_tags(job, &(berth_tags){.labels = event->labels, .annotations = event->annotations});
    job_set_extras(job, &(berth_job_extras){event->task, event->conditions, event->dependent, .place = event->place});
    if (event->task) array_enter(job, true);
    rulings_on_submission(job);
    line_join(job);
}

static void start_epoch(berth_state *state, const berth_event_host_started *event) {
    memos_start_epoch(state, event);
    state->last_job = MAX(state->last_job, event->last_job);
    state->epoch = event->epoch;
    const bool has_moved = state_set_machine(state, event->machine, &event->local_executors);
    const bool new_engines = state_set_engines(state, &event->engines);
    if (!new_engines && !g_strcmp0(state->executor, event->executor) && !(has_moved && state->nodes.all.count)) return;
    state_set_executor(state, event->executor);
    nodes_build(state);
    layout_build(state);
}

static void give_up_booking(const berth_job *job) {
    if (!berth_job_booking(job)) return;
    bookings_note_departure(job);
    booking_drop(job_home(job));
}

/* Room that is kept for a job that may not take it would stand idle. */
static void unbook_barred(const berth_state *state) {
    for (guint i = state->booked->len; i-- > 0;) {
        berth_queue *queue = state->booked->pdata[i];
        if (!job_is_barred(queue->booked.job)) continue;
        give_up_booking(queue->booked.job);
        line_wake(queue);
    }
}

/* A reason that can be worked out is not kept. Most parked jobs then need no record of their turn at all. */
static void note_turn(berth_job *job, const berth_event_job_deferred *event) {
    if (event->turn == BERTH_TURN_PARK && event->cause && !event->bookmarks.count && !event->wake) {
        job_forget_turn(job);
        return;
    }
    job_set_turn(job, event->turn, event->cause || !*event->reason ? NULL : event->reason, &event->bookmarks);
    job->turn->wake = event->wake;
}

static void defer(berth_job *job, const berth_event_job_deferred *event) {
    berth_queue *queue = job_home(job);
    bool gives_up = turn_rests(event->turn);
    if (gives_up && !berth_job_awaits_victims(job) && !berth_job_awaits_others(job)) claim_drop(job);
    if (event->booking)
        booking_enter(job, event->booking);
    else if (gives_up)
        give_up_booking(job);
    note_turn(job, event);
    queue->latest = job->turn ? job : NULL;
    if (queue->leader == job && gives_up) queue->leader = NULL;
    if (event->turn == BERTH_TURN_LEAD) queue->leader = job;
    line_park(job->twins, event->turn == BERTH_TURN_PARK ? event->seq : 0, event->cause);
    if (event->turn != BERTH_TURN_BLOCK) line_touch(queue);
}

/* Nearly always the one that it waits in, which needs no lookup. */
static berth_queue *admitting_queue(const berth_job *job, const berth_event_job_admitted *event) {
    berth_queue *own = job_home(job);
    return own && g_str_equal(own->spec->name, event->queue) ? own : berth_find_queue(job->state, event->queue);
}

/* An elastic queue has no quota of its own to stay within, and its min_runtime is YuniKorn's "never preempt". */
static berth_time protection_of(const berth_job *job) {
    const berth_queue *queue = job->queue;
    if (queue->spec->elastic) return queue->spec->min_runtime;
    for (uint32_t i = 0; i < job->grant->charges.count; i++) {
        const berth_portion taken = job->grant->charges.items[i];
        if (taken.amount && berth_usage(queue, taken.slot) > pinned_most(queue, taken.slot))
            return MIN(queue->spec->min_runtime, BORROWER_PROTECTION_MS);
    }
    return queue->spec->min_runtime;
}

static void admit(berth_job *job, const berth_event_job_admitted *event) {
    berth_queue *queue = admitting_queue(job, event);
    claim_drop(job);
    line_leave(job);
    job_set_status(job, BERTH_JOB_STATE_PROVISIONING);
    rulings_on_admission(job, queue, event->since);
    JOB_SET_RARE_TEXT(job, message, NULL);
    job_set_after(job, &event->after);
    job->attempts = event->attempt;
    job->admitted = event->since ? event->since : event->time;
    job->started = 0;
    JOB_SET_RARE(job, not_before, 0);
    grant_free(job->grant);
    job->grant = grant_new(job, event->queue, &event->pod_sets);
    grant_charge(job, queue);
    bounds_count(job, 1);
    if (lane_is_bounded(job->shape->lane)) unbook_barred(job->state);
    if (queue->spec->min_runtime) job_rare(job)->protected_until = berth_add(job->admitted, protection_of(job));
    JOB_SET_RARE(job, first_booked, 0);
    loan_begin(job, event->loan);
    bookings_note_arrival(job);
    if (event->since) past_use_credit(queue, &job->grant->charges, event->since);
}

/* Others may now make do with its room, or be able to evict it. */
static void wake_rivals(const berth_job *job) {
    line_wake(job->queue);
    if (job->grant->place_count) line_touch_nodes(job->state, true);
}

static void mature(berth_job *job, const berth_event_job_matured *event) {
    JOB_SET_RARE(job, protected_until, 0);
    if (event->unpinned) {
        pinned_shift(job->grant, -1);
        job->grant->pins = false;
        job_rare(job)->unpinned = true;
    }
    wake_rivals(job);
}

static void start(berth_job *job, const berth_event_job_started *event) {
    job_set_status(job, BERTH_JOB_STATE_RUNNING);
    job->started = event->since ? event->since : event->time;
    spending_start(job);
}

/* Its room is now coming, which on nodes concerns other trees too. */
static void stop(berth_job *job, const char *message) {
    job_set_status(job, BERTH_JOB_STATE_STOPPING);
    JOB_SET_RARE_TEXT(job, message, message);
    line_touch(job->queue);
    if (job->grant->place_count) line_touch_nodes(job->state, false);
}

static void evict(berth_job *job, const berth_event_job_evicted *event) {
    stop(job, event->message);
    berth_job *by = berth_find_job(job->state, event->by);
    if (by) by->has_evicted = true;
    job_rarities *rare = job_rare(job);
    if (event->time - job->admitted > REBOUND_MS)
        rare->rebounds = 0;
    else if (by && job->has_evicted)
        rare->rebounds++;
    job->has_evicted = false;
    rare->evicted_by = event->by;
    if (event->losses) rare->losses = event->losses;
    replace_text(&rare->eviction, event->message);
}

static void count_use(berth_job *job, int64_t peak_memory, int64_t cpu_time) {
    JOB_SET_RARE(job, peak_memory, MAX(job->rare->peak_memory, peak_memory));
    JOB_SET_RARE(job, cpu_time, berth_add(job->rare->cpu_time, cpu_time));
}

static void release(berth_job *job) {
    bounds_count(job, -1);
    memos_end_attempt(job);
    grant_release(job);
}

static void requeue(berth_job *job, const berth_event_job_requeued *event) {
    history_add(job,
                (berth_attempt){.message = event->failure,
                                .exit_code = event->exit_code,
                                .peak_memory = event->peak_memory,
                                .cpu_time = event->cpu_time},
                event->retry);
    if (event->node) strikes_add(job, event->node, event->exit_code);
    count_use(job, event->peak_memory, event->cpu_time);
    bookings_note_departure(job);
    release(job);
    job_set_status(job, BERTH_JOB_STATE_PENDING);
    rulings_on_requeue(job);
    job_set_after(job, &(berth_integers){0});
    JOB_SET_RARE(job, not_before, event->not_before);
    if (event->failure) {
        job_rare(job)->failures += !event->excused && !event->retry;
        JOB_SET_RARE_TEXT(job, message, event->failure);
    }
    line_join(job);
}

static void move(berth_job *job, const berth_event_job_moved *event) {
    berth_queue *queue = job->queue;
    const berth_time protected_until = job->rare->protected_until;
    bookings_note_departure(job);
    grant_release(job);
    grant_free(job->grant);
    job->grant = grant_new(job, queue->spec->name, &event->pod_sets);
    grant_charge(job, queue);
    JOB_SET_RARE(job, protected_until, protected_until);
    bookings_note_arrival(job);
}

/* What suits a job is worked out once for its lane, so the flavors that it avoids are part of its spec. */
static void divert(berth_job *job, const berth_event_job_diverted *event) {
    berth_job_spec spec = *berth_job_wants(job);
    spec.avoids = event->avoids;
    give_up_booking(job);
    claim_drop(job);
    line_leave(job);
    job_respecify(job, &spec);
    if (event->shuns.count || job_history(job)->shuns.count) {
        berth_history history = *job_history(job);
        history.shuns = event->shuns;
        job_set_history(job, &history);
        job_steer(job);
    }
    JOB_SET_RARE(job, losses, 0);
    line_join(job);
    line_wake(job_home(job));
}

static void finish(berth_job *job, const berth_event_job_finished *event) {
    /* A job that is told to stop before its start is reported gets no event for that, and may yet run to its end. */
    if (job->status == BERTH_JOB_STATE_STOPPING && !job->started && event->state != BERTH_JOB_STATE_CANCELLED)
        job->started = event->time;
    if (job_holds_quota(job) && job->rare->history)
        history_add(job,
                    (berth_attempt){.message = event->message,
                                    .exit_code = event->exit_code,
                                    .peak_memory = event->peak_memory,
                                    .cpu_time = event->cpu_time},
                    false);
    if (event->node) strikes_add(job, event->node, event->exit_code);
    if (event->state == BERTH_JOB_STATE_SUCCEEDED) strikes_clear(job);
    claim_drop(job);
    bookings_note_departure(job);
    job_holds_quota(job) ? release(job) : line_wake(job_home(job));
    line_leave(job);
    job_set_status(job, event->state);
    job_set_rulings(job, NULL);
    JOB_SET_RARE_TEXT(job, message, event->message);
    job_set_after(job, &(berth_integers){0});
    count_use(job, event->peak_memory, event->cpu_time);
    JOB_SET_RARE(job, out_of_memory, event->out_of_memory);
    job->exit_code = event->exit_code;
    job->ended = event->time;
    JOB_SET_RARE(job, revivable, event->revivable);
    JOB_SET_RARE(job, dependent, false);
}

static void revive(berth_job *job, const berth_event_job_revived *event) {
    history_begin_again(job);
    job_rarities *rare = job_rare(job);
    rare->dependent = event->dependent;
    rare->revivable = rare->out_of_memory = rare->sidelined = job->cancelling = false;
    rare->failures = 0;
    rare->not_before = rare->conditions && rare->conditions->begin > event->time ? rare->conditions->begin : 0;
    replace_text(&rare->message, NULL);
    job->exit_code = (berth_optional){0};
    job->ended = 0;
    job_set_status(job, BERTH_JOB_STATE_PENDING);
    job_steer(job);
    rulings_on_submission(job);
    line_join(job);
}

static void reprioritize(berth_job *job, const berth_event_job_reprioritized *event) {
    job->ranked_by_admin |= event->by_admin;
    if (!event->by_class) job_set_class(job, NULL, false);
    if (job->priority == event->priority) return;
    give_up_booking(job);
    line_leave(job);
    job->priority = event->priority;
    line_join(job);
    if (job_holds_quota(job)) line_wake(job->queue);
}

static void sideline(berth_job *job, const berth_event_job_sidelined *event) {
    give_up_booking(job);
    claim_drop(job);
    line_leave(job);
    job_clear_turn(job);
    job_rare(job)->not_before = event->until;
    job_rare(job)->sidelined = true;
    JOB_SET_RARE_TEXT(job, message, event->reason);
}

static void rule(berth_job *job, const berth_event_job_ruled *event) {
    const bool was_spared = job->rare->spared;
    if (job->twins) {
        give_up_booking(job);
        claim_drop(job);
        line_leave(job);
    }
    job_rule(job, event->ruling);
    line_join(job);
    if (job_holds_quota(job) && was_spared && !job->rare->spared) wake_rivals(job);
}

static void apply_to_job(berth_job *job, const berth_event *event) {
    timeline_leave(job);
    switch (event->topic) {
    case BERTH_EVENT_JOB_DEFERRED: defer(job, event->body); break;
    case BERTH_EVENT_JOB_ADMITTED: admit(job, event->body); break;
    case BERTH_EVENT_JOB_CLEARED: job_set_after(job, &(berth_integers){0}); break;
    case BERTH_EVENT_JOB_STARTED: start(job, event->body); break;
    case BERTH_EVENT_JOB_EVICTED: evict(job, event->body); break;
    case BERTH_EVENT_JOB_CLAIMED:
        claim_make(job, ((const berth_event_job_claimed *)event->body)->claim);
        bookings_note_arrival(job);
        if (lane_is_bounded(job->shape->lane)) unbook_barred(job->state);
        break;
    case BERTH_EVENT_JOB_UNCLAIMED: claim_drop(job); break;
    case BERTH_EVENT_JOB_MATURED: mature(job, event->body); break;
    case BERTH_EVENT_JOB_CANCELLING:
        job->cancelling = true;
        job->exit_code = ((const berth_event_job_cancelling *)event->body)->exit_code;
        stop(job, job->exit_code.set ? "its command has ended" : "cancelled");
        break;
    case BERTH_EVENT_JOB_REQUEUED: requeue(job, event->body); break;
    case BERTH_EVENT_JOB_MOVED: move(job, event->body); break;
    case BERTH_EVENT_JOB_DIVERTED: divert(job, event->body); break;
    case BERTH_EVENT_JOB_RULED: rule(job, event->body); break;
    case BERTH_EVENT_JOB_WARNED: break;
    case BERTH_EVENT_JOB_RECOUNTED: job->attempts = ((const berth_event_job_recounted *)event->body)->attempt; break;
    case BERTH_EVENT_JOB_SIDELINED: sideline(job, event->body); break;
    case BERTH_EVENT_JOB_RESUMED:
        if (job->rare->sidelined) JOB_SET_RARE_TEXT(job, message, NULL);
        JOB_SET_RARE(job, sidelined, false);
        JOB_SET_RARE(job, not_before, 0);
        if (job->turn) {
            job->turn->wake = 0;
            line_wake(job_home(job));
        }
        line_join(job);
        break;
    case BERTH_EVENT_JOB_FINISHED: finish(job, event->body); break;
    case BERTH_EVENT_JOB_REVIVED: revive(job, event->body); break;
    case BERTH_EVENT_JOB_READIED:
        JOB_SET_RARE(job, dependent, false);
        line_join(job);
        break;
    case BERTH_EVENT_JOB_HELD:
        job->held = true;
        JOB_SET_RARE_TEXT(job, blocked, ((const berth_event_job_held *)event->body)->blocked);
        job->held_by_admin = ((const berth_event_job_held *)event->body)->by_admin;
        give_up_booking(job);
        claim_drop(job);
        line_leave(job);
        break;
    case BERTH_EVENT_JOB_RELEASED:
        job->held = job->held_by_admin = false;
        JOB_SET_RARE_TEXT(job, blocked, NULL);
        line_join(job);
        break;
    case BERTH_EVENT_JOB_REPRIORITIZED: reprioritize(job, event->body); break;
    default: job_free(job); return;
    }
    timeline_enter(job);
}

static void mark_nodes(berth_state *state, const berth_event_node_changed *event) {
    for (uint32_t i = 0; i < event->nodes.count; i++) g_tree_remove(state->strikes, event->nodes.items[i]);
    for (uint32_t i = 0; i < event->nodes.count; i++) nodes_mark(state, event->nodes.items[i], event->state);
    nodes_set_reason(state, &event->nodes, event->reason);
    nodes_announce(state);
}

static void rule_nodes(berth_state *state, const berth_event_node_ruled *event) {
    for (uint32_t i = 0; i < event->rulings.count; i++) node_rule(state, event->rulings.items[i]);
    nodes_announce(state);
}

static void hold_queues(berth_state *state, const berth_event_queue_held *event, bool held) {
    for (uint32_t i = 0; i < event->queues.count; i++) berth_find_queue(state, event->queues.items[i])->held = held;
    layout_build(state);
}

static bool queues_exist(const berth_state *state, const berth_event_queue_held *event) {
    for (uint32_t i = 0; i < event->queues.count; i++)
        if (!berth_find_queue(state, event->queues.items[i])) return false;
    return true;
}

static void reconfigure(berth_state *state, const berth_event *event) {
    if (event->topic == BERTH_EVENT_CONFIG_APPLIED) {
        const berth_event_config_applied *applied = event->body;
        objects_apply(state, applied->config);
        bills_end_prepayment(state, &applied->hourly);
    } else {
        objects_delete(state, &((const berth_event_config_deleted *)event->body)->objects);
    }
    bills_count_blocks(state);
    bounds_name_owners(state);
    unbook_barred(state);
}

static void regroup(berth_state *state, const berth_membership *membership) {
    if (membership->groups.count)
        records_put(state->members, g_strdup(membership->user), &codec_membership, membership);
    else
        g_tree_remove(state->members, membership->user);
    layout_build(state);
    unbook_barred(state);
}

static void change_plugins(berth_state *state, const berth_event_plugin_changed *event) {
    const berth_plugin_change *change = event->change;
    if (change && change->replicas) records_put(state->plugins, g_strdup(change->name), &codec_plugin_change, change);
    if (change && !change->replicas) g_tree_remove(state->plugins, change->name);
    if (event->wakes) layout_build(state);
}

static void apply_to_state(berth_state *state, const berth_event *event) {
    switch (event->topic) {
    case BERTH_EVENT_HOST_STARTED: start_epoch(state, event->body); break;
    case BERTH_EVENT_CONFIG_APPLIED:
    case BERTH_EVENT_CONFIG_DELETED: reconfigure(state, event); break;

    case BERTH_EVENT_JOB_SUBMITTED: submit(state, event->body); break;
    case BERTH_EVENT_POOL_CHANGED:
    case BERTH_EVENT_LAUNCH_PLANNED:
    case BERTH_EVENT_LAUNCH_ENDED:
    case BERTH_EVENT_INSTANCE_CHANGED:
    case BERTH_EVENT_BLOCK_CHANGED: fleet_apply(state, event); break;
    case BERTH_EVENT_CLOCK_JUMPED: state_shift(state, ((const berth_event_clock_jumped *)event->body)->by); break;
    case BERTH_EVENT_PLUGIN_CHANGED: change_plugins(state, event->body); break;
    case BERTH_EVENT_BUDGET_CHANGED:
    case BERTH_EVENT_BUDGET_REFUNDED:
    case BERTH_EVENT_KEYS_CHANGED:
    case BERTH_EVENT_PLUGIN_JOINED:
    case BERTH_EVENT_PLUGIN_LEFT:
    case BERTH_EVENT_PLUGIN_APPOINTED: break;
    case BERTH_EVENT_HOOK_CHANGED: hooks_change(state, &((const berth_event_hook_changed *)event->body)->hooks); break;
    case BERTH_EVENT_USER_GROUPED: regroup(state, ((const berth_event_user_grouped *)event->body)->membership); break;
    case BERTH_EVENT_MEMO_WRITTEN: memos_apply(state, event->body); break;
    case BERTH_EVENT_NODE_RULED: rule_nodes(state, event->body); break;
    case BERTH_EVENT_NODE_CHANGED: mark_nodes(state, event->body); break;
    case BERTH_EVENT_RESERVATION_CHANGED: reservations_apply(state, event->body); break;
    default: hold_queues(state, event->body, event->topic == BERTH_EVENT_QUEUE_HELD);
    }
    spending_follow(state, event);
}

static bool can_follow(const berth_state *state, const berth_job *job, const berth_event *event) {
    if (allowed[event->topic] && !(job && allowed[event->topic] & 1 << job->status)) return false;
    const berth_event_job_admitted *admitted = event->body;
    switch (event->topic) {
    case BERTH_EVENT_QUEUE_HELD:
    case BERTH_EVENT_QUEUE_RELEASED: return queues_exist(state, event->body);
    case BERTH_EVENT_JOB_SUBMITTED: return ((const job_event *)event->body)->job > state->last_job;
    case BERTH_EVENT_JOB_DEFERRED: return job && job->twins && job_home(job);
    case BERTH_EVENT_JOB_CLAIMED:
        return job && job->twins && job_home(job) &&
               ((const berth_event_job_claimed *)event->body)->claim->pod_sets.count ==
                   job->shape->lane->spec->pod_sets.count;
    case BERTH_EVENT_JOB_ADMITTED:
        return job && admitting_queue(job, admitted) &&
               admitted->pod_sets.count == job->shape->lane->spec->pod_sets.count;
    case BERTH_EVENT_JOB_MOVED:
        return job && ((const berth_event_job_moved *)event->body)->pod_sets.count == job->grant->pod_sets;
    case BERTH_EVENT_JOB_FINISHED: return !(LIVE & 1 << ((const berth_event_job_finished *)event->body)->state);
    default: return true;
    }
}

int state_apply(berth_state *state, const berth_event *event, berth_error *err) {
    const berth_event_header *header = event->body;
    berth_job *job = allowed[event->topic] ? berth_find_job(state, ((const job_event *)event->body)->job) : NULL;
    if (header->seq != state->seq + 1 || !can_follow(state, job, event))
        return berth_fail(err, "event %" PRId64 " (%s) cannot follow the state at event %" PRId64, header->seq,
                          codec_topics[event->topic].name, state->seq);
    shapes_trim(state, SPECS_KEPT);
    state->seq = state->prev[event->topic] = header->seq;
    const bool is_later = header->time != state->time;
    state->time = header->time;
    if (job) victims_leave(job);
    const bool rearranges =
        !job && event->topic != BERTH_EVENT_JOB_SUBMITTED && event->topic != BERTH_EVENT_MEMO_WRITTEN;
    if (job ? job_is_awaited(job) : rearranges) state->rebooked = state->seq;
    if (rearranges) overlaps_lift(state, true);
    job ? apply_to_job(job, event) : apply_to_state(state, event);
    if (rearranges) overlaps_lift(state, false);
    if (job && event->topic != BERTH_EVENT_JOB_FORGOTTEN) victims_enter(job);
    if ((is_later || rearranges) && state->spending->budgets.in_force->len) unbook_barred(state);
    return 0;
}

void batch_number(berth_state_batch *batch) {
    int64_t prev[CODEC_TOPICS] = {0};
    for (uint32_t i = 0; i < batch->prev.count; i++)
        prev[codec_find_topic(batch->prev.items[i].name, strlen(batch->prev.items[i].name))] =
            batch->prev.items[i].value;
    for (uint32_t i = 0; i < batch->events.count; i++) {
        const berth_event *event = &batch->events.items[i];
        *(berth_event_header *)event->body = (berth_event_header){batch->seq + i, batch->time, prev[event->topic]};
        prev[event->topic] = batch->seq + i;
    }
}
