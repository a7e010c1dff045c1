/* Hands each event, and each job that waits at a quiet moment, to the checks. */
#include "tests/oracle/run.h"

#include <msgpack.h>
#include <stdio.h>
#include <unistd.h>

void fail(const run *self, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    printf("step %d: %s\n", self->step, what);
    (void)fflush(stdout);
    _exit(1);
}

static void trace(const run *self, berth_topic topic, const void *body) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    msgpack_unpacked unpacked;
    codec_encode(bytes, codec_topics[topic].type, body, CODEC_SPARSE);
    msgpack_unpacked_init(&unpacked);
    printf("step %d: %s ", self->step, codec_topics[topic].name);
    if (msgpack_unpack_next(&unpacked, bytes->str, bytes->len, NULL) > 0) msgpack_object_print(stdout, unpacked.data);
    putchar('\n');
    msgpack_unpacked_destroy(&unpacked);
}

static bool rearranges(berth_topic topic, const void *body) {
    return topic == BERTH_EVENT_JOB_ADMITTED || topic == BERTH_EVENT_JOB_CLAIMED ||
           (topic == BERTH_EVENT_JOB_DEFERRED && ((const berth_event_job_deferred *)body)->booking);
}

void watch_event(void *context, berth_topic topic, const void *body) {
    run *self = context;
    berth_error err;
    if (g_getenv("ORACLE_TRACE")) trace(self, topic, body);
    if (topic == BERTH_EVENT_JOB_SUBMITTED) BERTH_PUSH(self->arena, self->records, (record){0});
    self->tally.evictions += topic == BERTH_EVENT_JOB_EVICTED;
    if (rearranges(topic, body)) self->rearranged = ((const berth_event_header *)body)->seq;
    state_foresee(self->before, self->host->ledger->now, false);
    promises_note(self, topic, body);
    deferrals_note(self, topic, body);
    if (state_apply(self->before, &(berth_event){topic, (void *)body}, &err)) fail(self, "%s", err.message);
}

static bool may_have_a_turn(const berth_job *job) {
    const berth_queue *queue = job_home(job);
    if (job->held || job->rare->not_before) return false;
    if (queue->spec->strategy != BERTH_STRATEGY_STRICT_FIFO) return true;
    for (const berth_job *other = job->state->oldest; other; other = other->newer)
        if (other != job && other->twins && job_home(other) == queue && line_goes_before(other, job)) return false;
    return true;
}

void watch_quiet(run *self) {
    const ledger *books = self->host->ledger;
    for (berth_job *job = books->state->oldest; job; job = job->newer) {
        if (job->status != BERTH_JOB_STATE_PENDING) continue;
        state_foresee(books->state, books->now, false);
        outlook at = outlook_new(books->state, books->now, books->scratch);
        const char *reason = view_reason(&at, job);
        if (may_have_a_turn(job)) {
            starts_check(self, job);
            evictions_check(self, job);
        }
        if (!reason || !*reason) fail(self, "job %" PRId64 " waits with no reason", job->id);
        promises_check(self, job);
        berth_arena_clear(books->scratch);
    }
}
