/* Counts the commands and requests of a poll, and sends its batches once the others are answered. */
#include "tracking.h"

#include <inttypes.h>
#include <string.h>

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

/* scontrol splits a line at blanks outside quotes, keeps the quotes, and may take other bytes for editing keys. */
static char *quoted(const char *text) {
    enum { LONGEST_NOTE = 1000 };
    char *note = g_strdup_printf("\"%.*s\"", LONGEST_NOTE, text);
    for (char *at = note + 1; at[1]; at++)
        if (*at == '"' || *at == '\'')
            *at = '`';
        else if (!g_ascii_isprint(*at))
            *at = '?';
    return note;
}

bool has_note(const slurm_job *found, const char *text) {
    g_autofree char *note = quoted(text);
    return g_str_equal(member_text(found->record, "admin_comment"), note);
}

static GStrv update_words(const char *id, const char *const *changes, const char *text) {
    g_autofree char *note = quoted(text), *which = g_strconcat("JobId=", id, NULL);
    g_autofree char *last = g_strconcat("AdminComment=", note, NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "scontrol", "update", which, NULL);
    if (changes) g_strv_builder_addv(words, (const char **)changes);
    g_strv_builder_add(words, last);
    return g_strv_builder_end(words);
}

void step_update_alone(executor *self, tracked *it, const slurm_job *found, const char *const *changes,
                       const char *note, step_fn *then) {
    g_auto(GStrv) words = update_words(found->id, changes, note);
    step_run(self, it, &(command){.argv = (const char *const *)words}, then);
}

static void on_script(berth_plugin *plugin, const command_result *result, void *context G_GNUC_UNUSED) {
    executor *self = berth_data(plugin);
    if (result->failure) berth_log_at(plugin, BERTH_LOG_WARNING, "%s", result->failure);
    self->jobs->script_failed |= result->failure != NULL;
    step_end(self);
}

static void send_script(executor *self, const command *what) {
    step_begin(self);
    commands_run(self->commands, what, on_script, NULL, NULL);
}

static void flush_script(executor *self) {
    GString *script = self->jobs->script;
    if (script->len) send_script(self, &(command){.argv = ARGV("scontrol"), .input = script->str});
    g_string_truncate(script, 0);
}

/* A build of scontrol without readline cuts long lines. Each line is a call to the controller, and a script has to end
 * within command_timeout. */
static void update(executor *self, const char *id, const char *const *changes, const char *note) {
    enum { LONGEST_LINE = 4000, LONGEST_SCRIPT = 1 << 13 };
    g_auto(GStrv) words = update_words(id, changes, note);
    g_autofree char *line = g_strjoinv(" ", words + 1);
    if (strlen(line) > LONGEST_LINE)
        send_script(self, &(command){.argv = (const char *const *)words});
    else
        g_string_append_printf(self->jobs->script, "%s\n", line);
    if (self->jobs->script->len > LONGEST_SCRIPT) flush_script(self);
}

void step_update(executor *self, const slurm_job *found, const char *const *changes, const char *note) {
    update(self, found->id, changes, note);
}

/* Naming one task would make Slurm split the array's record, and naming the array would reach the tasks that run. */
static char *record_id(const executor *self, const slurm_job *found) {
    if (found->number) return g_strdup(found->id);
    const int64_t array = member_number(found->record, "array_job_id");
    const GPtrArray *tasks = g_hash_table_lookup(self->jobs->queue->by_array, GSIZE_TO_POINTER(array));
    GString *id = g_string_new(NULL);
    g_string_printf(id, "%" PRId64 "_[", array);
    for (guint i = 0; i < tasks->len; i++) {
        const slurm_job *task = tasks->pdata[i];
        if (task->record == found->record) g_string_append_printf(id, "%s,", strchr(task->id, '_') + 1);
    }
    id->str[id->len - 1] = ']';
    return g_string_free(id, FALSE);
}

void step_note(executor *self, const slurm_job *found, const char *text) {
    if (has_note(found, text)) return;
    g_autofree char *id = record_id(self, found);
    update(self, id, NULL, text);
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
    flush_script(self);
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
