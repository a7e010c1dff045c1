/* Values that many jobs have in common, such as their labels, are kept once and counted. */
#include "base/arena.h"
#include "model/core/state.h"

typedef struct {
    GString key; /* its type and its encoding */
    berth_arena *arena;
    const void *value;
    int64_t users;
} shared;

GHashTable *shared_new(void) { return g_hash_table_new((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal); }

/* Leaves the key in the state's `bytes`. */
static shared *find(const berth_state *state, const codec_type *type, const void *value) {
    const uintptr_t kind = (uintptr_t)type;
    g_string_append_len(g_string_truncate(state->bytes, 0), (const char *)&kind, sizeof kind);
    codec_encode(state->bytes, type, value, CODEC_SPARSE);
    return g_hash_table_lookup(state->shared, state->bytes);
}

static const void *take(berth_state *state, const codec_type *type, const void *value) {
    shared *self = find(state, type, value);
    if (!self) {
        berth_arena *arena = arena_new_small();
        const gsize size = state->bytes->len;
        self = berth_alloc(arena, sizeof *self);
        self->key = (GString){memcpy(berth_alloc(arena, size), state->bytes->str, size), size, 0};
        self->arena = arena;
        self->value = codec_copy(arena, type, value);
        g_hash_table_add(state->shared, self);
    }
    self->users++;
    return self->value;
}

const void *shared_swap(berth_state *state, const codec_type *type, const void *old, const void *value) {
    const void *fresh = value ? take(state, type, value) : NULL;
    shared *former = old ? find(state, type, old) : NULL;
    if (former && !--former->users) {
        g_hash_table_remove(state->shared, former);
        berth_arena_free(former->arena);
    }
    return fresh;
}

void job_set_tags(berth_job *job, const berth_tags *tags) {
    if (tags && !tags->labels.count && !tags->annotations.count) tags = NULL;
    if (tags || job->rare->tags) job_rare(job)->tags = shared_swap(job->state, &codec_tags, job->rare->tags, tags);
}

const berth_tags *berth_job_tags(const berth_job *job) {
    static const berth_tags none;
    return job->rare->tags ? job->rare->tags : &none;
}

void job_set_extras(berth_job *job, const berth_job_extras *extras) {
    if (!codec_job_extras.filled(extras)) return;
    job_rarities *rare = job_rare(job);
    if (extras->task) rare->task = *extras->task;
    if (extras->place) rare->place = *extras->place;
    rare->conditions = shared_swap(job->state, &codec_conditions, rare->conditions, extras->conditions);
    rare->history = shared_swap(job->state, &codec_history, rare->history, extras->history);
    rare->dependent = extras->dependent;
    rare->revivable = extras->revivable;
}

berth_job_extras *job_extras(const berth_job *job, berth_arena *arena) {
    job_rarities *rare = (job_rarities *)job->rare;
    const berth_job_extras all = {.task = (berth_task *)berth_job_task(job),
                                  .conditions = (berth_conditions *)rare->conditions,
                                  .dependent = rare->dependent,
                                  .history = (berth_history *)rare->history,
                                  .place = rare->place.time ? &rare->place : NULL,
                                  .revivable = rare->revivable};
    return codec_job_extras.filled(&all) ? memcpy(berth_alloc(arena, sizeof all), &all, sizeof all) : NULL;
}
