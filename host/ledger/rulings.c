/* Takes what hooks say, as far as it is theirs to say. A ruling that repeats the last makes no event. */
#include "base/strings.h"
#include "host/ledger/rules.h"

enum { MOST_RULING_BYTES = 16 << 10, HIGHEST_COST = 1000, HIGHEST_SCORE = 100 };

static const char *cut(const ledger *self, const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, (gssize)strnlen(text, 500)) : NULL;
    return valid ? berth_format(self->scratch, "%s", valid) : NULL;
}

static berth_ruling last_word(const berth_job *job, const char *hook) {
    const berth_ruling *old = job_ruling(job, hook);
    return old ? *old : (berth_ruling){.hook = hook};
}

/* The ruling may point into the one that it replaces. */
static void record(ledger *self, const berth_job *job, const berth_ruling *ruling) {
    const berth_ruling old = last_word(job, ruling->hook);
    if (!codec_same(&codec_ruling, &old, ruling))
        EMIT(self, job_ruled, .job = job->id, .ruling = codec_copy(self->scratch, &codec_ruling, ruling));
}

/* Order and flavors are advice, which a job can do without. Filters, gates and protection stay as they are. */
void ledger_lapse(ledger *self, const berth_hook_spec *hook, berth_job_id id, const char *why) {
    const berth_job *job = berth_find_job(self->state, id);
    if (!job || job_has_ended(job)) return;
    berth_ruling ruling = last_word(job, hook->name);
    ruling.awaited &= hook->place;
    ruling.error = cut(self, why);
    record(self, job, &ruling);
}

/* A job keeps what steered it while it holds quota, and goes back in line with that. */
static berth_ruling within_say(const ledger *self, const berth_hook_spec *hook, const berth_job *job,
                               const berth_ruling *said) {
    const berth_ruling old = last_word(job, hook->name), *steering = job_holds_quota(job) ? &old : said;
    berth_ruling kept = {.hook = hook->name};
    if (hook->order) kept.order = steering->order;
    if (hook->flavor) kept.flavors = steering->flavors;
    if (hook->place) kept.node_filter = steering->node_filter;
    if (hook->place) kept.node_preference = steering->node_preference;
    if (!job_holds_quota(job)) return kept;
    if (hook->victim) kept.spared = said->spared;
    if (hook->victim) kept.cost = CLAMP(said->cost, 0, HIGHEST_COST);
    if (hook->gate && old.gate) kept.gate = cut(self, said->gate);
    if (!hook->gate && strings_have(&job->queue->spec->gates, hook->name)) kept.gate = old.gate;
    return kept;
}

void ledger_rule_job(ledger *self, const berth_hook_spec *hook, const berth_ruling *ruling) {
    const berth_job *job = berth_find_job(self->state, ruling->job);
    if (!job || job_has_ended(job) || (ruling->attempt && ruling->attempt != job->attempts) ||
        !hook_covers(hook, &berth_job_tags(job)->labels))
        return;
    const bool is_held_up = job->status == BERTH_JOB_STATE_PENDING
                                ? hook_steers(hook)
                                : job->status == BERTH_JOB_STATE_PROVISIONING && last_word(job, hook->name).gate;
    const berth_ruling kept = within_say(self, hook, job, ruling);
    codec_encode(g_string_truncate(self->state->bytes, 0), &codec_ruling, &kept, CODEC_SPARSE);
    if (ruling->error || self->state->bytes->len > MOST_RULING_BYTES)
        ledger_lapse(self, hook, job->id, ruling->error ? ruling->error : "its ruling has more than 16 KiB");
    else if (ruling->refusal && is_held_up)
        EMIT(self, job_finished, .job = job->id, .attempt = job->attempts, .state = BERTH_JOB_STATE_FAILED,
             .message =
                 berth_format(self->scratch, "hook \"%s\" refuses it: %s", hook->name, cut(self, ruling->refusal)));
    else
        record(self, job, &kept);
}

void ledger_rule_nodes(ledger *self, const berth_hook_spec *hook, const berth_node_ruling_list *rulings) {
    berth_node_ruling_list changed = {0};
    for (uint32_t i = 0; i < rulings->count; i++) {
        const berth_node_ruling *said = rulings->items[i], *old = node_ruling(self->state, said->node, hook->name);
        berth_node_ruling kept = {.node = said->node, .hook = hook->name};
        if (hook->node) kept.closed = cut(self, said->closed);
        if (hook->node) kept.score = CLAMP(said->score, -HIGHEST_SCORE, HIGHEST_SCORE);
        if (old ? !codec_same(&codec_node_ruling, old, &kept)
                : (kept.closed || kept.score) && berth_find_node(self->state, kept.node))
            BERTH_PUSH(self->scratch, changed, codec_copy(self->scratch, &codec_node_ruling, &kept));
    }
    if (changed.count) EMIT(self, node_ruled, .rulings = changed);
}

int ledger_open_gate(ledger *self, const berth_request_gate_open *request, berth_error *err) {
    for (uint32_t i = 0; i < request->jobs.count; i++) {
        const berth_job *job = ledger_job(self, request->jobs.items[i], err);
        if (!job) return -1;
        if (!last_word(job, request->gate).gate)
            return berth_fail_as(err, "conflict", "%s is not waiting at a gate \"%s\"", ledger_mention(self, job),
                                 request->gate);
    }
    for (uint32_t i = 0; i < request->jobs.count; i++) {
        const berth_job *job = berth_find_job(self->state, request->jobs.items[i]);
        berth_ruling ruling = last_word(job, request->gate);
        ruling.gate = NULL;
        record(self, job, &ruling);
    }
    return 0;
}
