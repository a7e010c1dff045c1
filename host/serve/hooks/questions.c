/* Asks each hook about the jobs and nodes that have changed, one question at a time, and takes its rulings. */
#include "host/serve/hooks/hooks.h"

enum { LARGEST_BATCH = 1024, RETRY_MS = 30000, SOONEST_MS = 100 };

typedef struct {
    berth_time at;
    subject about;
} timer;

static subject job_subject(berth_job_id id) { return GSIZE_TO_POINTER((gsize)id << 1 | 1); }

/* 0 for a node. */
static berth_job_id job_of(subject about) {
    return GPOINTER_TO_SIZE(about) & 1 ? (berth_job_id)(GPOINTER_TO_SIZE(about) >> 1) : 0;
}

static int soonest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const timer *x = a, *y = b;
    const berth_job_id one = job_of(x->about), other = job_of(y->about);
    if (x->at != y->at) return x->at < y->at ? -1 : 1;
    if (one || other) return (one > other) - (one < other);
    return strcmp(((const berth_node *)x->about)->name, ((const berth_node *)y->about)->name);
}

GTree *hook_timers_new(void) { return g_tree_new_full(soonest_first, NULL, g_free, NULL); }

berth_time hook_next_timer(const hook *each) {
    GTreeNode *first = g_tree_node_first(each->timers);
    return first ? ((const timer *)g_tree_node_key(first))->at : BERTH_NEVER;
}

/* A time of 0 only cancels. */
static void set_timer(const host *self, hook *each, subject about, berth_time at) {
    timer *old = NULL;
    if (g_hash_table_steal_extended(each->timer_of, about, NULL, (void **)&old)) g_tree_remove(each->timers, old);
    if (!at) return;
    timer *fresh = g_memdup2(&(timer){MAX(at, self->ledger->now + SOONEST_MS), about}, sizeof(timer));
    g_tree_insert(each->timers, fresh, NULL);
    g_hash_table_insert(each->timer_of, about, fresh);
}

/* Nodes go first, since rounds may be waiting for them. */
static void make_due(hook *each, subject about) {
    if (each->fault && job_of(about)) g_ptr_array_add(each->lapsing, about);
    if (!g_hash_table_add(each->is_due, about)) return;
    job_of(about) ? g_queue_push_tail(&each->due, about) : g_queue_push_head(&each->due, about);
}

static bool has_say(const berth_hook_spec *spec, const berth_job *job) {
    if (!job || job_has_ended(job) || !hook_covers(spec, &berth_job_tags(job)->labels)) return false;
    if (job->status == BERTH_JOB_STATE_PENDING) return hook_steers(spec);
    const berth_ruling *last = job_ruling(job, spec->name);
    return job->status != BERTH_JOB_STATE_STOPPING && (spec->victim || (spec->gate && last && last->gate));
}

static void note_job(hook *each, const berth_job *job) {
    if (has_say(each->spec, job)) make_due(each, job_subject(job->id));
}

static void note_node(hook *each, berth_node *node) {
    if (!each->spec->node || !node) return;
    make_due(each, node);
    each->has_new_nodes = true;
}

static void note_all_nodes(const berth_state *state, hook *each) {
    for (uint32_t i = state->nodes.all.count; i-- > 0;) note_node(each, state->nodes.all.items[i]);
}

static void note_all_jobs(const berth_state *state, hook *each) {
    for (const berth_job *job = state->oldest; job; job = job->newer) note_job(each, job);
}

void hook_ask_all(const host *self, hook *each) {
    note_all_jobs(self->ledger->state, each);
    note_all_nodes(self->ledger->state, each);
}

static void note_config(const berth_state *state, hook *each, const berth_config *config) {
    for (uint32_t i = 0; i < config->nodes.count; i++)
        note_node(each, berth_find_node(state, config->nodes.items[i]->name));
    if (config->pools.count) note_all_nodes(state, each);
    if (config->flavors.count && each->spec->flavor) note_all_jobs(state, each);
}

static void hear(const host *self, hook *each, const berth_event *event) {
    const berth_state *state = self->ledger->state;
    const berth_event_job_held *about = event->body;
    switch (event->topic) {
    case BERTH_EVENT_JOB_SUBMITTED:
    case BERTH_EVENT_JOB_ADMITTED:
    case BERTH_EVENT_JOB_STARTED:
    case BERTH_EVENT_JOB_REQUEUED:
    case BERTH_EVENT_JOB_REPRIORITIZED: note_job(each, berth_find_job(state, about->job)); break;
    case BERTH_EVENT_JOB_FINISHED: set_timer(self, each, job_subject(about->job), 0); break;
    case BERTH_EVENT_CONFIG_APPLIED:
        note_config(state, each, ((const berth_event_config_applied *)event->body)->config);
        break;
    case BERTH_EVENT_POOL_CHANGED:
    case BERTH_EVENT_BLOCK_CHANGED:
        if (state->nodes.all.count != self->hooks->nodes_seen) note_all_nodes(state, each);
        break;
    case BERTH_EVENT_PLUGIN_CHANGED:
        if (g_str_equal(((const berth_event_plugin_changed *)event->body)->plugin, each->spec->name))
            hook_ask_all(self, each);
        break;
    default: break;
    }
}

void hooks_hear(host *self, const berth_event *event) {
    for (guint i = 0; i < self->hooks->all->len; i++) hear(self, self->hooks->all->pdata[i], event);
    self->hooks->nodes_seen = self->ledger->state->nodes.all.count;
}

void hook_fail(host *self, hook *each, const char *why) {
    if (self->virtual_time) berth_fail(&self->failure, "hook \"%s\": %s", each->spec->name, why);
    if (g_strcmp0(each->fault, why)) log_at(BERTH_LOG_ERROR, "berth", "hook \"%s\" fails: %s", each->spec->name, why);
    for (const GList *due = each->fault ? NULL : each->due.head; due; due = due->next)
        if (job_of(due->data)) g_ptr_array_add(each->lapsing, due->data);
    replace_text(&each->fault, why);
    const bool is_alone = each->asked->len == 1;
    for (guint i = 0; i < each->asked->len; i++) {
        subject about = each->asked->pdata[i];
        is_alone ? set_timer(self, each, about, self->ledger->now + RETRY_MS) : make_due(each, about);
        if (is_alone && job_of(about)) g_ptr_array_add(each->lapsing, about);
    }
    if (each->asked->len) each->batch = MAX(1, each->asked->len / 2);
    g_ptr_array_set_size(each->asked, 0);
    each->question = 0;
}

void hook_recover(hook *each) {
    if (each->fault) log_at(BERTH_LOG_INFO, "berth", "hook \"%s\" is back", each->spec->name);
    g_clear_pointer(&each->fault, g_free);
    g_ptr_array_set_size(each->lapsing, 0);
    each->shunned_until = 0;
}

static berth_hook_job describe(const ledger *books, const berth_job *job) {
    const berth_queue *queue = berth_job_queue(job);
    return (berth_hook_job){.job = job->id,
                            .name = job->name,
                            .user = job->user,
                            .queue = queue ? queue->spec->name : "",
                            .state = job->status,
                            .priority = job->priority,
                            .attempt = job->attempts,
                            .queued = job->queued,
                            .started = job->status == BERTH_JOB_STATE_RUNNING ? job->started : 0,
                            .spec = shape_describe(job->shape, books->scratch),
                            .labels = berth_job_tags(job)->labels,
                            .annotations = berth_job_tags(job)->annotations,
                            .now = books->now};
}

static void ask(host *self, hook *each) {
    const ledger *books = self->ledger;
    berth_hook_rule question = {.now = books->now};
    while (each->due.length && each->asked->len < MIN(each->batch, LARGEST_BATCH)) {
        subject about = g_queue_pop_head(&each->due);
        const berth_job *job = berth_find_job(books->state, job_of(about));
        g_hash_table_remove(each->is_due, about);
        if (job_of(about) ? !has_say(each->spec, job) : !((const berth_node *)about)->spec) continue;
        if (job)
            *BERTH_ADD(books->scratch, question.jobs) = describe(books, job);
        else
            BERTH_PUSH(books->scratch, question.nodes, (berth_node_spec *)((const berth_node *)about)->spec);
        g_ptr_array_add(each->asked, about);
    }
    each->has_new_nodes &= question.nodes.count > 0;
    if (!each->asked->len) return;
    if (each->spec->flavor)
        records_list(books->state->objects[BERTH_OBJECT_KIND_FLAVOR], &question.flavors, books->scratch);
    question.question = each->question = ++self->hooks->questions;
    each->deadline = monotonic_now() + books->settings->round_timeout;
    g_autoptr(GBytes) body = wire_encode(BERTH_HOOK_RULE, &question, CODEC_FULL);
    hub_reply(self->hub, each->channel, BERTH_HOOK_RULE, body, NULL);
    self->is_awaited = true;
}

bool hook_tend(host *self, hook *each) {
    if (each->question && monotonic_now() >= each->deadline) hook_fail(self, each, "it does not answer in time");
    while (hook_next_timer(each) <= self->ledger->now) {
        subject about = ((const timer *)g_tree_node_key(g_tree_node_first(each->timers)))->about;
        set_timer(self, each, about, 0);
        make_due(each, about);
    }
    const bool lapses = each->lapsing->len, asks = each->channel && each->due.length && !each->question;
    for (guint i = 0; i < each->lapsing->len; i++)
        ledger_lapse(self->ledger, each->spec, job_of(each->lapsing->pdata[i]), each->fault);
    g_ptr_array_set_size(each->lapsing, 0);
    if (lapses) host_commit(self);
    if (asks) ask(self, each);
    return lapses || asks;
}

static bool is_complete(const host *self, const hook *from, const berth_request_hook_rule *answer) {
    g_autoptr(GHashTable) ruled = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < answer->jobs.count; i++) g_hash_table_add(ruled, job_subject(answer->jobs.items[i]->job));
    for (uint32_t i = 0; i < answer->nodes.count; i++)
        g_hash_table_add(ruled, g_hash_table_lookup(self->ledger->state->nodes.by_name, answer->nodes.items[i]->node));
    for (guint i = 0; i < from->asked->len; i++)
        if (!g_hash_table_contains(ruled, from->asked->pdata[i])) return false;
    return answer->jobs.count + answer->nodes.count == from->asked->len;
}

/* An answer about a job that has changed since the question is passed over, as the job is about to be shown again. */
static void take_ruling(host *self, hook *from, const berth_ruling *ruling, bool was_asked) {
    const berth_job *job = berth_find_job(self->ledger->state, ruling->job);
    subject about = job_subject(ruling->job);
    if (!job || (was_asked && (g_hash_table_contains(from->is_due, about) || !has_say(from->spec, job)))) return;
    ledger_rule_job(self->ledger, from->spec, ruling);
    const berth_ruling *kept = job_ruling(job, from->spec->name);
    const bool has_failed = kept && kept->error;
    if (!job_has_ended(job)) set_timer(self, from, about, has_failed ? self->ledger->now + RETRY_MS : ruling->again);
}

int hook_take_rulings(host *self, hook *from, berth_request_hook_rule *answer, berth_error *err) {
    if (answer->question && answer->question != from->question)
        return berth_fail_as(err, "conflict", "the answer comes too late, and the question is asked again");
    if (answer->question && !is_complete(self, from, answer)) {
        const char *why = "its answer does not have one ruling for each job and node of the question";
        hook_fail(self, from, why);
        return berth_fail(err, "%s", why);
    }
    for (uint32_t i = 0; i < answer->jobs.count; i++) take_ruling(self, from, answer->jobs.items[i], answer->question);
    ledger_rule_nodes(self->ledger, from->spec, &answer->nodes);
    for (uint32_t i = 0; from->spec->node && i < answer->nodes.count; i++) {
        berth_node *node = berth_find_node(self->ledger->state, answer->nodes.items[i]->node);
        if (node) set_timer(self, from, node, answer->nodes.items[i]->again);
    }
    if (!answer->question) return 0;
    hook_recover(from);
    from->batch = MIN(from->batch, LARGEST_BATCH) * 2;
    from->question = 0;
    from->has_new_nodes &= from->due.length > 0;
    g_ptr_array_set_size(from->asked, 0);
    return 0;
}
