/* Samples of each queue, kept in memory since the plugin started. When a queue has too many, every other one of the
 * older half goes, so the recent past stays fine and the rest grows coarse. */
#include "web.h"

enum { INTERVAL_MS = 10000, SOON_MS = 200, MOST_SAMPLES = 360 };

typedef struct {
    berth_arena *arena;
    berth_queue_sample_list samples;
} history;

struct series {
    berth_plugin *plugin;
    berth_timer *timer;
    GHashTable *by_queue;
};

static void history_free(void *data) {
    history *self = data;
    berth_arena_free(self->arena);
    g_free(self);
}

static GHashTable *histories_new(void) { return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, history_free); }

static void append(history *self, berth_queue_sample *sample) {
    const berth_reply_samples *copy =
        berth_copy(self->arena, BERTH_REPLY_SAMPLES, &(berth_reply_samples){.samples = {&sample, 1, 0}});
    BERTH_PUSH(self->arena, self->samples, copy->samples.items[0]);
}

static void thin_out(history *self) {
    const history old = *self;
    *self = (history){.arena = berth_arena_new()};
    for (uint32_t i = 0; i < old.samples.count; i++)
        if (i % 2 == 0 || i >= old.samples.count / 2) append(self, old.samples.items[i]);
    berth_arena_free(old.arena);
}

/* Moves the queue's history to the new table, so that what stays behind is that of deleted queues. */
static void carry_over(GHashTable *before, GHashTable *after, berth_queue_sample *sample) {
    void *name = NULL, *found = NULL;
    if (!g_hash_table_steal_extended(before, sample->queue, &name, &found)) {
        name = g_strdup(sample->queue);
        found = g_memdup2(&(history){.arena = berth_arena_new()}, sizeof(history));
    }
    history *own = found;
    if (own->samples.count >= MOST_SAMPLES) thin_out(own);
    append(own, sample);
    g_hash_table_insert(after, name, own);
}

static void take_samples(void *context) {
    series *self = context;
    berth_arena *arena = berth_arena_new();
    const berth_reply_samples *now =
        berth_query(berth_replica(self->plugin), BERTH_REQUEST_QUEUE_SAMPLE, &(berth_request_queue_sample){0},
                    berth_now(self->plugin), arena, &(berth_error){0});
    g_autoptr(GHashTable) before = self->by_queue;
    self->by_queue = histories_new();
    for (uint32_t i = 0; now && i < now->samples.count; i++) carry_over(before, self->by_queue, now->samples.items[i]);
    berth_arena_free(arena);
    berth_timer_set(self->timer, INTERVAL_MS);
}

series *series_new(berth_plugin *plugin) {
    series *self = g_new(series, 1);
    *self = (series){plugin, berth_timer_new(plugin, take_samples, self), histories_new()};
    return self;
}

void series_sample_soon(series *self) { berth_timer_within(self->timer, SOON_MS); }

void series_free(series *self) {
    if (!self) return;
    berth_timer_free(self->timer);
    g_hash_table_destroy(self->by_queue);
    g_free(self);
}

berth_reply_samples series_with_past(const series *self, const berth_reply_samples *now, berth_arena *arena) {
    berth_queue_sample *latest = now->samples.items[0];
    const history *past = g_hash_table_lookup(self->by_queue, latest->queue);
    berth_reply_samples all = {.takings = now->takings};
    for (uint32_t i = 0; past && i < past->samples.count; i++)
        if (past->samples.items[i]->time < latest->time) BERTH_PUSH(arena, all.samples, past->samples.items[i]);
    BERTH_PUSH(arena, all.samples, latest);
    return all;
}
