/* Takes jobs from the events that retention has left, and the configuration from the state that they lead to. */
#include "host/journal/journal.h"
#include "model/core/core.h"
#include "simulator/replay/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const berth_event_job_submitted *submitted;
    berth_time submitted_at, started, ended;
} life;

typedef struct {
    trace_reader reader;
    berth_state *state;
    berth_arena *scratch;
    BERTH_LIST(life) jobs; /* by id */
} history;

bool journal_trace_fits(const char *path) {
    static const char MAGIC[] = "SQLite format 3";
    char start[sizeof MAGIC];
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (!file) return g_file_test(path, G_FILE_TEST_IS_DIR);
    const bool fits = fread(start, sizeof start, 1, file) == 1 && memcmp(start, MAGIC, sizeof MAGIC) == 0;
    (void)fclose(file);
    return fits;
}

static int by_id(const void *id, const void *job) {
    const berth_job_id a = *(const berth_job_id *)id, b = ((const life *)job)->submitted->job;
    return (a > b) - (a < b);
}

static life *life_of(const history *self, berth_job_id id) {
    return self->jobs.count ? bsearch(&id, self->jobs.items, self->jobs.count, sizeof(life), by_id) : NULL;
}

/* A job arrives in the trace when it was last free to start. */
static void follow(history *self, const berth_event *event, berth_time now) {
    berth_arena *arena = self->reader.base.arena;
    if (event->topic == BERTH_EVENT_JOB_SUBMITTED) {
        const berth_event_job_submitted *submitted = codec_copy(arena, &codec_event_job_submitted, event->body);
        const berth_time begin = submitted->conditions ? submitted->conditions->begin : 0;
        BERTH_PUSH(arena, self->jobs, (life){.submitted = submitted, .submitted_at = MAX(now, begin)});
    }
    if (event->topic == BERTH_EVENT_JOB_READIED || event->topic == BERTH_EVENT_JOB_REVIVED) {
        life *job = life_of(self, ((const berth_event_job_readied *)event->body)->job);
        if (job) *job = (life){.submitted = job->submitted, .submitted_at = MAX(now, job->submitted_at)};
    }
    if (event->topic == BERTH_EVENT_JOB_STARTED) {
        const berth_event_job_started *started = event->body;
        life *job = life_of(self, started->job);
        if (job) job->started = started->since ? started->since : now;
    }
    if (event->topic == BERTH_EVENT_JOB_REQUEUED) {
        life *job = life_of(self, ((const berth_event_job_requeued *)event->body)->job);
        if (job) job->started = 0;
    }
    if (event->topic == BERTH_EVENT_JOB_FINISHED) {
        life *job = life_of(self, ((const berth_event_job_finished *)event->body)->job);
        if (job) job->ended = now;
    }
}

static int damaged(const history *self, berth_error *err) {
    return berth_fail(err, "%s is damaged: %s", self->reader.base.file, err->message);
}

static int on_part(void *context, const void *data, size_t size, berth_error *err) {
    history *self = context;
    berth_arena_clear(self->scratch);
    const berth_state_snapshot *part = codec_decode(self->scratch, &codec_state_snapshot, data, size, err);
    return !part || snapshot_restore(self->state, part, err) ? damaged(self, err) : 0;
}

static int on_batch(void *context, const void *data, size_t size, berth_error *err) {
    history *self = context;
    berth_arena_clear(self->scratch);
    berth_state_batch *batch = codec_decode(self->scratch, &codec_state_batch, data, size, err);
    if (!batch) return damaged(self, err);
    batch_number(batch);
    for (uint32_t i = 0; i < batch->events.count; i++) {
        const berth_event *event = &batch->events.items[i];
        if (batch->seq + i > self->state->seq && state_apply(self->state, event, err)) return damaged(self, err);
        follow(self, event, batch->time);
    }
    return 0;
}

static void add_job(trace_reader *self, const life *each) {
    const berth_event_job_submitted *event = each->submitted;
    if (!each->ended || !each->started) {
        trace_leave_out(self, each->ended ? "ended while waiting" : "had not ended");
        return;
    }
    berth_submission *job = trace_add(self, each->submitted_at, 0, event->name, event->user, NULL);
    job->source = berth_format(self->base.arena, "%s, job %" PRId64, self->base.file, event->job);
    job->priority = (berth_optional){true, event->priority};
    *job->spec = *event->spec;
    job->spec->duration = MAX(each->ended - each->started, 1);
    if (!event->queue) return;
    job->spec->queue = event->queue;
    job->spec->local_queue = NULL;
}

static void add_jobs(history *self) {
    const int64_t expired = self->jobs.count ? self->jobs.items[0].submitted->job - 1 : self->state->last_job;
    berth_named_amount older = {"came before the history that is kept", expired};
    if (expired > 0) BERTH_PUSH(self->reader.base.arena, self->reader.left_out, older);
    for (uint32_t i = 0; i < self->jobs.count; i++) add_job(&self->reader, &self->jobs.items[i]);
}

static const berth_config *stored_config(const history *self) {
    const berth_config current = state_config(self->state, self->scratch);
    berth_config *config = codec_copy(self->reader.base.arena, &codec_config, &current);
    for (uint32_t i = 0; i < config->nodes.count; i++) config->nodes.items[i]->executor = NULL;
    return config;
}

int journal_trace_read(input *in, const char *path, recording *result, berth_error *err) {
    if (journal_is_shared(path))
        return berth_fail(
            err,
            "the journal of %s is in PostgreSQL; make a copy with `berth backup -c berth.cfg DIRECTORY`, and pass that",
            path);
    const char *file = g_file_test(path, G_FILE_TEST_IS_DIR) ? berth_format(in->arena, "%s/" JOURNAL_FILE, path) : path;
    history self = {.reader = trace_begin(in, file, err), .state = state_new(), .scratch = berth_arena_new()};
    self.reader.dated = true;
    self.reader.base.failed = journal_inspect(file, on_part, on_batch, &self, err) < 0;
    if (!self.reader.base.failed) {
        add_jobs(&self);
        self.reader.result.config = stored_config(&self);
    }
    state_free(self.state);
    berth_arena_free(self.scratch);
    return trace_finish(&self.reader, result);
}
