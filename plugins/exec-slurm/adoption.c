/* Makes jobs of Berth's from those that the gate holds. A task is left alone while it is beyond its array's limit on
 * tasks at once. A job that is refused stays held, is told why, and is offered again when it or the configuration
 * changes, when others leave the line, and now and then. */
#include "tracking.h"

#include <inttypes.h>

enum { MOST_IN_REQUEST = 500, RETRY_AFTER = 60000 };

typedef BERTH_LIST(const slurm_job *) slurm_job_list;

/* All tasks of an array's record share a refusal. The gate counts changes in the comment. */
static const char *refusal_key(const executor *self, const slurm_job *found) {
    return berth_format(berth_scratch(self->plugin), "%" PRId64 " %s", member_number(found->record, "job_id"),
                        member_text(found->record, "comment"));
}

static void refuse(executor *self, const slurm_job *found, const char *cause) {
    berth_time retry = berth_now(self->plugin) + RETRY_AFTER;
    if (g_hash_table_insert(self->jobs->refusals, g_strdup(refusal_key(self, found)), g_memdup2(&retry, sizeof retry)))
        step_note(self, found, berth_format(berth_scratch(self->plugin), "Berth cannot take it: %s", cause));
}

static void on_adopted(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    executor *self = berth_data(plugin);
    const slurm_job_list *offered = context;
    const berth_reply_adopted *adopted = reply;
    if (!adopted && !g_str_equal(refusal->code, "unavailable"))
        berth_log_at(plugin, BERTH_LOG_WARNING, "cannot adopt jobs: %s", refusal->message);
    for (uint32_t i = 0; adopted && i < MIN(adopted->results.count, offered->count); i++) {
        const berth_adoption_result *result = adopted->results.items[i];
        if (result->job)
            jobs_note(self, result->job);
        else
            refuse(self, offered->items[i], result->refusal);
    }
    step_end(self);
}

static gboolean is_due(void *key G_GNUC_UNUSED, void *retry, void *now) {
    return *(const berth_time *)retry <= *(const berth_time *)now;
}

/* `passed` gathers the users of refused jobs. Their newer ones must not take a place in line that has come free. */
static bool is_ripe(const executor *self, const slurm_job *found, GHashTable *passed) {
    if (found->phase != PHASE_HELD || found->matched || !is_gated(found) || is_marked(found)) return false;
    const char *user = member_text(found->record, "user_name");
    if (!g_hash_table_contains(self->jobs->refusals, refusal_key(self, found)))
        return !self->jobs->line_has_moved || !g_hash_table_contains(passed, user);
    g_hash_table_add(passed, (char *)user);
    return false;
}

/* Counts a task against its array's limit, and returns whether it is within it. */
static bool take_turn(GHashTable *live, const slurm_job *found) {
    int64_t most = member_number(found->record, "array_max_tasks");
    void *array = GSIZE_TO_POINTER(member_number(found->record, "array_job_id"));
    gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(live, array)) + 1;
    if (most) g_hash_table_insert(live, array, GSIZE_TO_POINTER(count));
    return !most || (int64_t)count <= most;
}

static void offer(executor *self, berth_request_job_adopt *request, slurm_job_list *offered) {
    step_begin(self);
    berth_request(self->plugin, BERTH_REQUEST_JOB_ADOPT, request, on_adopted, offered);
    request->adoptions.count = 0;
}

/* The more there are, the less often they are all offered. */
static void forget_refusals(slurm_jobs *jobs, berth_time now) {
    if (jobs->line_has_moved && now >= jobs->offered + g_hash_table_size(jobs->refusals)) {
        g_hash_table_remove_all(jobs->refusals);
        jobs->line_has_moved = false;
        jobs->offered = now;
    }
    g_hash_table_foreach_remove(jobs->refusals, is_due, &now);
}

void adopt_unmatched(executor *self) {
    const job_listing *queue = self->jobs->queue;
    berth_arena *scratch = berth_scratch(self->plugin);
    forget_refusals(self->jobs, berth_now(self->plugin));
    g_autoptr(GHashTable) live = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) passed = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < queue->all.count; i++)
        if (queue->all.items[i]->matched && queue->all.items[i]->phase != PHASE_ENDED)
            take_turn(live, queue->all.items[i]);

    berth_request_job_adopt request = {0};
    slurm_job_list *offered = berth_alloc(queue->arena, sizeof *offered);
    for (uint32_t i = 0; i < queue->all.count; i++) {
        const slurm_job *found = queue->all.items[i];
        /* It was changed just as it was pinned, or queued again after Berth had forgotten it. */
        if (!found->matched && is_pinned(found) && !is_marked(found) &&
            (found->phase == PHASE_HELD || found->phase == PHASE_QUEUED)) {
            attempt_unpin(self, NULL, found, "Berth has yet to take it again");
            continue;
        }
        if (!is_ripe(self, found, passed) || !take_turn(live, found)) continue;
        berth_error err;
        berth_submission *job = shape_read(self, found->record, scratch, &err);
        if (!job) {
            refuse(self, found, err.message);
            continue;
        }
        BERTH_PUSH(queue->arena, *offered, found);
        *BERTH_ADD(scratch, request.adoptions) = (berth_adoption){.origin = origin_of(found, scratch),
                                                                  .user = member_text(found->record, "user_name"),
                                                                  .submission = job,
                                                                  .blocked = obstacle_of(self, found)};
        if (offered->count < MOST_IN_REQUEST) continue;
        offer(self, &request, offered);
        offered = berth_alloc(queue->arena, sizeof *offered);
    }
    if (offered->count) offer(self, &request, offered);
}
