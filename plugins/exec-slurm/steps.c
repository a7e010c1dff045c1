/* Counts the commands and requests of a poll, and sends its batches once the others are answered. */
#include "tracking.h"

#include <inttypes.h>

enum { MOST_IN_BATCH = 1000 };

typedef struct {
    berth_job_id job;
    int64_t attempt;
    step_fn *then;
} step;

static void on_done(berth_plugin *plugin, const command_result *result, void *context) {
    executor *self = berth_data(plugin);
    const step *done = context;
    tracked *it = g_hash_table_lookup(self->jobs->tracked, &done->job);
    const berth_job *job = berth_find_job(berth_replica(plugin), done->job);
    if (!done->then && result->failure) berth_log_at(plugin, BERTH_LOG_WARNING, "%s", result->failure);
    if (done->then && it && job && berth_job_attempt(job) == done->attempt) done->then(self, it, job, result);
    step_end(self);
}

void step_run(executor *self, tracked *it, const command *what, step_fn *then) {
    step next = {.job = it ? it->id : 0, .attempt = it ? it->attempt : 0, .then = then};
    step_begin(self);
    commands_run(self->commands, what, on_done, g_memdup2(&next, sizeof next), g_free);
}

void step_batch(executor *self, batch_kind kind, const char *id) {
    g_ptr_array_add(self->jobs->batches[kind], g_strdup(id));
}

void step_note(executor *self, const slurm_job *found, const char *text) {
    if (g_str_equal(member_text(found->record, "admin_comment"), text)) return;
    /* Naming one task would make Slurm split the array's record. */
    g_autofree char *which = found->number
                                 ? g_strdup_printf("JobId=%s", found->id)
                                 : g_strdup_printf("JobId=%" PRId64, member_number(found->record, "array_job_id"));
    g_autofree char *note = g_strconcat("AdminComment=", text, NULL);
    step_run(self, NULL, &(command){.argv = ARGV("scontrol", "update", which, note)}, NULL);
}

/* A plain requeuehold would also revive a job that has just ended by itself. */
static void send_batch(executor *self, batch_kind kind, char **ids, guint count) {
    g_autofree char *signal = g_strconcat("--signal=", self->config.signal, NULL);
    const char *const *const verbs[BATCH_KINDS] = {[HOLD] = ARGV("scontrol", "hold"),
                                                   [RELEASE] = ARGV("scontrol", "release"),
                                                   [WARN] = ARGV("scancel", "--quiet", "--full", signal),
                                                   [WARN_STEPS] = ARGV("scancel", "--quiet", signal),
                                                   [REQUEUE] = ARGV("scontrol", "requeuehold", "Incomplete"),
                                                   [REVIVE] = ARGV("scontrol", "requeuehold"),
                                                   [CANCEL] = ARGV("scancel", "--quiet")};
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)verbs[kind]);
    for (guint i = 0; i < count; i++) g_strv_builder_add(words, ids[i]);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    step_run(self, NULL, &(command){.argv = (const char *const *)argv}, NULL);
}

void step_begin(executor *self) { self->jobs->outstanding++; }

void step_end(executor *self) {
    slurm_jobs *jobs = self->jobs;
    if (--jobs->outstanding) return;
    for (batch_kind kind = 0; kind < BATCH_KINDS; kind++) {
        GPtrArray *ids = jobs->batches[kind];
        for (guint from = 0; from < ids->len; from += MOST_IN_BATCH)
            send_batch(self, kind, (char **)ids->pdata + from, MIN(ids->len - from, (guint)MOST_IN_BATCH));
        g_ptr_array_set_size(ids, 0);
    }
    if (jobs->outstanding) return;
    g_clear_pointer(&jobs->queue, job_listing_free);
    poll_done(self);
}
