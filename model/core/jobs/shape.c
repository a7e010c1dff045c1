/* Keeps a job_spec in a few words: the amounts and times in a shape, and all else in the lane that it shares with many
 * other shapes. The full spec is built when it is asked for. */
#include "base/arena.h"
#include "model/core/state.h"

static void lane_free(void *data) {
    lane *self = data;
    g_string_free(self->encoded, TRUE);
    berth_arena_free(self->ways_arena);
    berth_arena_free(self->bounds_arena);
    berth_arena_free(self->arena);
}

GHashTable *lanes_new(void) {
    return g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, NULL, lane_free);
}

static guint shape_hash(gconstpointer key) {
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    const shape *self = key;
    uint64_t hash = (((uintptr_t)self->lane * odd + (uint64_t)self->time_limit) * odd + (uint64_t)self->duration) * odd;
    for (uint32_t i = 0; i < self->lane->dims; i++) hash = ((hash ^ hash >> 29) + (uint64_t)self->amounts[i]) * odd;
    return (guint)(hash >> 32);
}

static gboolean shape_equal(gconstpointer a, gconstpointer b) {
    const shape *x = a, *y = b;
    return x->lane == y->lane && x->time_limit == y->time_limit && x->duration == y->duration &&
           !memcmp(x->amounts, y->amounts, x->lane->dims * sizeof *x->amounts);
}

GHashTable *shapes_new(void) { return g_hash_table_new(shape_hash, shape_equal); }

berth_queue *spec_queue(const berth_state *state, const berth_job_spec *spec, bool *stopped) {
    const berth_local_queue *local =
        spec->local_queue ? state_object(state, BERTH_OBJECT_KIND_LOCAL_QUEUE, spec->namespace_, spec->local_queue)
                          : NULL;
    const char *name = local ? local->queue : spec->queue;
    *stopped = local && local->stop != BERTH_STOP_POLICY_NONE;
    return name ? berth_find_queue(state, name) : NULL;
}

static uint32_t dims_of(const berth_job_spec *spec) {
    uint32_t dims = 0;
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) dims += spec->pod_sets.items[i]->requests.count;
    return dims;
}

static size_t size_of_copy(const berth_job_spec *spec) {
    return sizeof *spec + spec->pod_sets.count * (sizeof(berth_pod_set *) + sizeof(berth_pod_set)) +
           dims_of(spec) * sizeof(berth_named_amount);
}

/* A copy in `room` that has requests of its own, and shares all else. */
static berth_job_spec *copy_spec(const berth_job_spec *spec, void *room) {
    const uint32_t count = spec->pod_sets.count;
    berth_job_spec *copy = room;
    *copy = *spec;
    copy->pod_sets = (berth_pod_set_list){(berth_pod_set **)(copy + 1), count, 0};
    berth_pod_set *sets = (berth_pod_set *)(copy->pod_sets.items + count);
    berth_named_amount *requests = (berth_named_amount *)(sets + count);
    for (uint32_t i = 0; i < count; i++) {
        const berth_pod_set *set = spec->pod_sets.items[i];
        *(copy->pod_sets.items[i] = &sets[i]) = *set;
        sets[i].requests = (berth_amounts){requests, set->requests.count, 0};
        for (uint32_t k = 0; k < set->requests.count; k++) *requests++ = set->requests.items[k];
    }
    return copy;
}

/* GPUs are what runs short first, so jobs that ask for about as many share a lane. Its least then stays near to what
 * some job really asks for. */
static berth_amount size_class(const berth_named_amount *request) {
    return request->value && berth_resource_is_gpu(request->name) ? g_bit_storage((gulong)request->value) : 0;
}

static lane *lane_of(berth_state *state, const berth_job_spec *spec) {
    g_autofree berth_job_spec *form = copy_spec(spec, g_malloc(size_of_copy(spec)));
    form->time_limit = form->duration = 0;
    for (uint32_t i = 0; i < form->pod_sets.count; i++)
        for (uint32_t k = 0; k < form->pod_sets.items[i]->requests.count; k++)
            form->pod_sets.items[i]->requests.items[k].value = size_class(&spec->pod_sets.items[i]->requests.items[k]);
    codec_encode(g_string_truncate(state->bytes, 0), &codec_job_spec, form, CODEC_SPARSE);
    lane *self = g_hash_table_lookup(state->lanes, state->bytes);
    if (self) return self;
    berth_arena *arena = arena_new_small();
    self = berth_alloc(arena, sizeof *self);
    *self = (lane){.encoded = g_string_new_len(state->bytes->str, (gssize)state->bytes->len),
                   .arena = arena,
                   .spec = codec_copy(arena, &codec_job_spec, form),
                   .dims = dims_of(spec)};
    self->sums = berth_alloc(arena, self->dims * sizeof *self->sums);
    self->queue = spec_queue(state, spec, &self->stopped);
    g_hash_table_insert(state->lanes, self->encoded, self);
    return self;
}

shape *shape_take(berth_state *state, const berth_job_spec *spec) {
    lane *of = lane_of(state, spec);
    shape *fresh = g_malloc(sizeof *fresh + of->dims * sizeof *fresh->amounts);
    *fresh = (shape){.lane = of, .time_limit = spec->time_limit, .duration = spec->duration};
    for (uint32_t i = 0, dim = 0; i < spec->pod_sets.count; i++)
        for (uint32_t k = 0; k < spec->pod_sets.items[i]->requests.count; k++)
            fresh->amounts[dim++] = spec->pod_sets.items[i]->requests.items[k].value;
    shape *self = g_hash_table_lookup(state->shapes, fresh);
    if (self) {
        g_free(fresh);
    } else {
        g_hash_table_add(state->shapes, self = fresh);
        of->shapes++;
    }
    self->jobs++;
    return self;
}

void shape_drop(berth_state *state, shape *self) {
    if (--self->jobs) return;
    lane *of = self->lane;
    g_hash_table_remove(state->shapes, self);
    if (self->spec) g_hash_table_remove(state->spelled, self);
    g_free(self->spec);
    g_free(self);
    if (!--of->shapes) g_hash_table_remove(state->lanes, of->encoded);
}

static berth_job_spec *spell(const shape *self, void *room) {
    berth_job_spec *spec = copy_spec(self->lane->spec, room);
    spec->time_limit = self->time_limit;
    spec->duration = self->duration;
    for (uint32_t i = 0, dim = 0; i < spec->pod_sets.count; i++)
        for (uint32_t k = 0; k < spec->pod_sets.items[i]->requests.count; k++)
            spec->pod_sets.items[i]->requests.items[k].value = self->amounts[dim++];
    return spec;
}

const berth_job_spec *shape_spec(berth_state *state, shape *self) {
    if (self->spec) return self->spec;
    g_hash_table_add(state->spelled, self);
    return self->spec = spell(self, g_malloc(size_of_copy(self->lane->spec)));
}

berth_job_spec *shape_describe(const shape *self, berth_arena *arena) {
    return self->spec ? self->spec : spell(self, berth_alloc(arena, size_of_copy(self->lane->spec)));
}

/* Searches for victims read the specs of admitted jobs again and again, so those are kept unless they are very many. */
static bool keeps_admitted(const berth_state *state) {
    enum { MANY_SHAPES = 200000 };
    return !state->is_excerpt && g_hash_table_size(state->shapes) < MANY_SHAPES;
}

static gboolean trim(void *data, G_GNUC_UNUSED void *same, void *state) {
    shape *self = data;
    if (!self->admitted || !keeps_admitted(state)) g_clear_pointer(&self->spec, g_free);
    return TRUE;
}

void shapes_trim(berth_state *state, guint many) {
    if (g_hash_table_size(state->spelled) >= many) g_hash_table_foreach_remove(state->spelled, trim, state);
}
