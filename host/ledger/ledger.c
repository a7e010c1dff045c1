/* Turns accepted commands into events, and events into batches for the store. */
#include "host/ledger/rules.h"

#include <inttypes.h>

static int load_part(void *context, const void *data, size_t size, berth_error *err) {
    ledger *self = context;
    berth_arena_clear(self->scratch);
    const berth_state_snapshot *part = codec_decode(self->scratch, &codec_state_snapshot, data, size, err);
    if (!part || snapshot_restore(self->state, part, err))
        return berth_fail(err, "the journal is damaged: %s", err->message);
    self->snapshot_seq = part->seq;
    return 0;
}

static int load_batch(void *context, const void *data, size_t size, berth_error *err) {
    ledger *self = context;
    berth_arena_clear(self->scratch);
    berth_state_batch *batch = codec_decode(self->scratch, &codec_state_batch, data, size, err);
    if (!batch) return berth_fail(err, "the journal is damaged: %s", err->message);
    batch_number(batch);
    for (uint32_t i = 0; i < batch->events.count; i++) {
        prefetch_ahead(self->state, batch->events.items, batch->events.count, i, prefetch_event);
        if (batch->seq + i > self->snapshot_seq && state_apply(self->state, &batch->events.items[i], err))
            return berth_fail(err, "the journal is damaged: %s", err->message);
    }
    return 0;
}

ledger *ledger_open(store *kept_in, const host_settings *settings, berth_error *err) {
    ledger *self = g_new(ledger, 1);
    *self = (ledger){.state = state_new(),
                     .store = kept_in,
                     .settings = settings,
                     .scratch = berth_arena_new(),
                     .buckets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .events = g_string_sized_new(4096),
                     .head_arena = berth_arena_new(),
                     .new_records = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
                     .dead_records = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    int failed = kept_in && kept_in->load(kept_in, load_part, load_batch, self, err);
    upkeep_open(self);
    if (failed) ledger_close(g_steal_pointer(&self));
    return self;
}

int ledger_follow(ledger *self, berth_error *err) {
    return self->store->sharing->follow(self->store, self->state->seq + 1, load_batch, self, err);
}

void ledger_take_over(ledger *self) {
    upkeep_close(self);
    upkeep_open(self);
}

void ledger_close(ledger *self) {
    if (!self) return;
    upkeep_close(self);
    usage_log_clear(&self->usage);
    state_free(self->state);
    g_string_free(self->events, TRUE);
    g_hash_table_destroy(self->buckets);
    g_hash_table_destroy(self->new_records);
    g_array_unref(self->dead_records);
    berth_arena_free(self->head_arena);
    berth_arena_free(self->scratch);
    g_free(self);
}

static berth_job *subject(const ledger *self, berth_topic topic, const void *body) {
    return event_is_about_a_job(topic) ? berth_find_job(self->state, ((const berth_event_job_held *)body)->job) : NULL;
}

void ledger_emit(ledger *self, berth_topic topic, void *body) {
    berth_state *state = self->state;
    berth_state_batch *head = &self->head;
    berth_event event = {topic, body};
    berth_error err;
    if (!head->seq) *head = (berth_state_batch){.seq = state->seq + 1, .time = MAX(self->now, state->time)};
    if (state->prev[topic] && state->prev[topic] < head->seq)
        BERTH_PUSH(self->head_arena, head->prev, (berth_named_amount){codec_topics[topic].name, state->prev[topic]});
    codec_encode_event(self->events, &event);

    *(berth_event_header *)body = (berth_event_header){state->seq + 1, head->time, state->prev[topic]};
    berth_job *job = subject(self, topic, body);
    if (job) upkeep_before(self, job, topic);
    if (state_apply(state, &event, &err)) g_error("the ledger accepted what the model cannot apply: %s", err.message);
    if (topic == BERTH_EVENT_JOB_SUBMITTED) job = state->newest;
    if (job && topic != BERTH_EVENT_JOB_FORGOTTEN) upkeep_after(self, job, topic);
    if (!job) upkeep_after_other(self, topic, body);
    if (self->observer) self->observer(self->observer_context, topic, body);
    if (self->audience) self->audience(self->audience_context, &event);
}

GBytes *ledger_commit(ledger *self) {
    if (!self->head.seq) return NULL;
    GString *bytes = g_string_sized_new(self->events->len + 256);
    codec_encode_batch(bytes, &codec_state_batch, &self->head, (uint32_t)(self->state->seq - self->head.seq + 1),
                       self->events);
    GBytes *batch = g_string_free_to_bytes(bytes);
    if (self->store)
        self->store->commit(self->store, &(store_batch){self->head.seq, self->state->seq, self->head.time, batch,
                                                        self->new_records, self->dead_records, self->jump,
                                                        usage_log_page(&self->usage, self->state, self->store)});
    if (g_hash_table_size(self->new_records)) g_hash_table_remove_all(self->new_records);
    g_array_set_size(self->dead_records, 0);
    g_string_truncate(self->events, 0);
    berth_arena_clear(self->head_arena);
    self->head.seq = self->jump = 0;
    return batch;
}
