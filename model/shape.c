/* Shares one copy of a job_spec between all the jobs that have it, so a waiting job costs little memory. */
#include "model/arena.h"
#include "model/state.h"

static void shape_free(void *data) {
    shape *self = data;
    g_string_free(self->encoded, TRUE);
    berth_arena_free(self->arena);
}

GHashTable *shapes_new(void) {
    return g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, NULL, shape_free);
}

berth_queue *spec_queue(const berth_state *state, const berth_job_spec *spec, bool *stopped) {
    const berth_local_queue *local =
        spec->local_queue ? state_object(state, BERTH_OBJECT_KIND_LOCAL_QUEUE, spec->namespace_, spec->local_queue)
                          : NULL;
    const char *name = local ? local->queue : spec->queue;
    *stopped = local && local->stop != BERTH_STOP_POLICY_NONE;
    return name ? berth_find_queue(state, name) : NULL;
}

shape *shape_take(berth_state *state, const berth_job_spec *spec) {
    codec_encode(g_string_truncate(state->bytes, 0), &codec_job_spec, spec, CODEC_SPARSE);
    shape *self = g_hash_table_lookup(state->shapes, state->bytes);
    if (!self) {
        berth_arena *arena = arena_new_small();
        self = berth_alloc(arena, sizeof *self);
        self->arena = arena;
        self->encoded = g_string_new_len(state->bytes->str, (gssize)state->bytes->len);
        self->spec = codec_copy(arena, &codec_job_spec, spec);
        self->queue = spec_queue(state, spec, &self->stopped);
        g_hash_table_insert(state->shapes, self->encoded, self);
    }
    self->jobs++;
    return self;
}

void shape_drop(berth_state *state, shape *self) {
    if (--self->jobs == 0) g_hash_table_remove(state->shapes, self->encoded);
}
