/* Decides when each tie is looked at, and carries its requests. A tie has one request at a time, and only a few ties
 * have one at once, so that a write is decided just before it is sent. */
#include "groups.h"

enum {
    MOST_BUSY = 16,
    STEPS_AT_A_TIME = 256,
    FIRST_PAUSE_MS = 250,
    MOST_DOUBLINGS = 6,
    /* An API server that has just started can refuse what it allows a moment later. */
    REFUSALS_TO_BELIEVE = 4,
};

static void enqueue(tie *self, void (*push)(GQueue *, void *)) {
    if (self->in_line) return;
    self->in_line = true;
    push(&self->owner->line, self);
    berth_timer_within(self->owner->worker, 0);
}

void work_on(tie *self) { enqueue(self, g_queue_push_tail); }

void work_first_on(tie *self) { enqueue(self, g_queue_push_head); }

void work_on_all(executor *self) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->ties);
    for (void *each; g_hash_table_iter_next(&all, NULL, &each);) work_on(each);
}

static int compare_due(const void *left, const void *right, void *unused G_GNUC_UNUSED) {
    const tie *a = left, *b = right;
    return (a->due > b->due) - (a->due < b->due);
}

void work_at(tie *self, berth_time time) {
    if (self->alarm) g_sequence_remove(self->alarm);
    self->due = time;
    self->alarm = time == BERTH_NEVER ? NULL : g_sequence_insert_sorted(self->owner->alarms, self, compare_due, NULL);
}

static tie *next_alarm(const executor *self) {
    return g_sequence_is_empty(self->alarms) ? NULL : g_sequence_get(g_sequence_get_begin_iter(self->alarms));
}

static void look_at(tie *self, berth_time now) {
    self->in_line = false;
    self->deadline = 0;
    work_at(self, self->paused > now ? self->paused : BERTH_NEVER);
    if (!self->busy && self->paused <= now && mirror_is_current(self->kind->watch))
        self->members ? steer_group(self) : steer(self);
}

static void work(void *context) {
    executor *self = context;
    if (!self->pods || !mirror_is_current(self->kinds[0].watch) || !job_pods_are_current(self->pods)) return;
    const berth_time now = berth_now(self->plugin);
    for (tie *next; (next = next_alarm(self)) && next->due <= now;) {
        work_at(next, BERTH_NEVER);
        work_first_on(next);
    }
    for (int steps = 0; steps < STEPS_AT_A_TIME && self->line.length && self->busy < MOST_BUSY; steps++)
        look_at(g_queue_pop_head(&self->line), now);
    adopt_strangers(self);
    rewind_review(self);
    if (self->line.length && self->busy < MOST_BUSY) berth_timer_within(self->worker, 0);
    if (next_alarm(self)) berth_timer_within(self->worker, MAX(0, next_alarm(self)->due - now));
}

void work_open(executor *self) {
    self->alarms = g_sequence_new(NULL);
    self->worker = berth_timer_new(self->plugin, work, self);
}

void work_close(executor *self) {
    berth_timer_free(self->worker);
    g_sequence_free(self->alarms);
    g_queue_clear(&self->line);
}

void work_begin(tie *self) {
    self->busy = true;
    self->owner->busy++;
}

void work_end(tie *self) {
    self->busy = false;
    self->owner->busy--;
    work_first_on(self);
    berth_timer_within(self->owner->worker, 0);
}

void work_fail(tie *self, const char *failure, bool refused) {
    berth_plugin *plugin = self->owner->plugin;
    if (failure && !self->failures) berth_log_at(plugin, BERTH_LOG_WARNING, "%s: %s", self->key, failure);
    self->paused = berth_now(plugin) + ((berth_time)FIRST_PAUSE_MS << MIN(self->failures, MOST_DOUBLINGS));
    if (++self->failures >= REFUSALS_TO_BELIEVE && refused) set_text(&self->rejection, failure);
    work_end(self);
}

void work_done(tie *self) {
    self->failures = 0;
    set_text(&self->rejection, NULL);
    work_end(self);
}

void work_refused(tie *self, const char *what, const api_reply *reply) {
    const char *failure =
        what ? berth_format(berth_scratch(self->owner->plugin), "%s: %s", what, reply->failure) : reply->failure;
    work_fail(self, failure, reply->status / 100 == 4 && reply->status != 401 && reply->status != 429);
}

/* After a conflict the watch brings the version that won, and the tie is decided again. */
static void on_answer(void *context, const api_reply *reply) {
    tie *self = context;
    if (reply->stopping) return;
    if (!reply->failure) {
        self->members ? group_update(self, reply->body) : tie_update(self, reply->body);
        work_done(self);
    } else if (reply->status == 409) {
        self->is_name_taken = !self->object;
        self->paused = berth_now(self->owner->plugin) + FIRST_PAUSE_MS;
        work_end(self);
    } else {
        const char *kind = JSON_TEXT(reply->body, "details", "kind");
        if (self->object && reply->status == 404 && !g_strcmp0(kind, self->kind->row->resource)) self->deleted = true;
        work_refused(self, NULL, reply);
    }
}

void work_send(tie *self, const api_request *request) { api_send(self->owner->server, request, on_answer, self); }

/* A custom resource would silently drop a field that its version lacks, and then run without its admission. */
bool work_write(tie *self, const json_t *wanted, bool status) {
    json_auto_t *patch = job_patch(self->object, wanted);
    if (!json_object_size(patch)) return false;
    berth_arena *scratch = berth_scratch(self->owner->plugin);
    const json_t *metadata = JSON_AT(self->object, "metadata");
    JOB_PUT(patch, json_incref(JSON_AT(metadata, "resourceVersion")), "metadata", "resourceVersion");
    const berth_job_kind *kind = self->kind->row;
    const char *path = berth_format(scratch, "/apis/%s/namespaces/%s/%s/%s%s?fieldValidation=Strict", kind->api_version,
                                    api_escape(scratch, JSON_TEXT(metadata, "namespace")), kind->resource,
                                    api_escape(scratch, JSON_TEXT(metadata, "name")), status ? "/status" : "");
    work_begin(self);
    work_send(self, &(api_request){.method = "PATCH", .path = path, .content_type = API_MERGE_PATCH, .body = patch});
    return true;
}
