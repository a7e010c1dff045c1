/* The provider of every pool in a simulation. It does no I/O, and its only clock is the plugin's. A machine's whole
 * life is fixed at its launch, unless it is terminated sooner, so nothing here needs a timer. Every call is answered,
 * so none is repeated. */
#include "support/providers/providers.h"
#include "support/providers/simulated_chance.h"

#include <berth/fleet.h>

enum { SHUTDOWN_MS = 30 * 1000 };

typedef struct {
    berth_arena *arena; /* holds the machine itself */
    berth_provided_machine shown;
    const berth_simulated_block *block;
    berth_time runs, ends;
    bool seen_gone;
} machine;

typedef struct {
    berth_provider calls;
    berth_plugin *plugin;
    const berth_simulated_cloud *cloud;
    berth_time termination_lead;
    GQueue pending;
    GPtrArray *machines; /* oldest first */
    uint32_t *launched;  /* how many machines each of the cloud's pools has had */
    uint32_t ids;
} simulated;

/* Answered when it is made, and called back at the next step. */
typedef struct {
    berth_arena *arena; /* holds the call itself */
    berth_provider_result result;
    berth_provider_done *done;
    void *context;
} call;

static void machine_free(void *data) { berth_arena_free(((machine *)data)->arena); }

static call *call_new(simulated *self, berth_provider_done *done, void *context) {
    berth_arena *arena = berth_arena_new();
    call *fresh = berth_alloc(arena, sizeof *fresh);
    *fresh = (call){.arena = arena, .done = done, .context = context};
    g_queue_push_tail(&self->pending, fresh);
    return fresh;
}

static void fail(call *each, berth_provider_verdict verdict, const char *code, const char *message) {
    each->result = (berth_provider_result){.verdict = verdict, .code = code, .message = message};
}

static const berth_simulated_block *find_block(const simulated *self, const char *id) {
    for (uint32_t i = 0; i < self->cloud->blocks.count; i++)
        if (!g_strcmp0(self->cloud->blocks.items[i]->id, id)) return self->cloud->blocks.items[i];
    return NULL;
}

/* A script's reservation keeps its machines to its end. */
static berth_time termination_of(const berth_simulated_block *block, const berth_pool_spec *pool) {
    return block->period->end - (pool->script ? 0 : block->termination_lead);
}

static void show(machine *each, berth_time now, call *to) {
    if (now >= each->ends)
        each->shown.state = now - each->ends >= SHUTDOWN_MS ? BERTH_PROVIDED_GONE : BERTH_PROVIDED_ENDING;
    else
        each->shown.state = now >= each->runs ? BERTH_PROVIDED_RUNNING : BERTH_PROVIDED_STARTING;
    BERTH_PUSH(to->arena, to->result.machines, each->shown);
}

static int64_t room_in(const simulated *self, const berth_simulated_block *block, const berth_pool_spec *pool) {
    const berth_time now = berth_now(self->plugin);
    if (now < block->period->start || now >= termination_of(block, pool)) return 0;
    int64_t room = block->size;
    for (guint i = 0; i < self->machines->len; i++) {
        const machine *each = self->machines->pdata[i];
        room -= each->block == block && now - SHUTDOWN_MS < each->ends;
    }
    return room;
}

static machine *add_machine(simulated *self, uint32_t pool, const berth_pool_spec *spec, json_t *tags) {
    const berth_simulated_pool *market = self->cloud->pools.items[pool];
    berth_arena *arena = berth_arena_new();
    machine *fresh = berth_alloc(arena, sizeof *fresh);
    const char *id = berth_format(arena, "i-%017x", ++self->ids);
    *fresh = (machine){.arena = arena,
                       .shown = {.id = id, .address = "simulated.invalid", .tags = tags_from_json(tags, arena)},
                       .block = find_block(self, spec->block),
                       .runs = berth_add(berth_now(self->plugin), market->boot_time)};
    if (spec->instance_types.count) fresh->shown.type = berth_format(arena, "%s", spec->instance_types.items[0]);
    berth_time lifetime = chance_lifetime(self->cloud->seed, market, self->launched[pool]++);
    fresh->ends = fresh->block ? termination_of(fresh->block, spec) : berth_add(fresh->runs, lifetime);
    fresh->shown.reason = fresh->block ? berth_format(arena, "instance %s has ended with its block", id)
                                       : berth_format(arena, "spot instance %s was interrupted", id);
    g_ptr_array_add(self->machines, fresh);
    return fresh;
}

static void launch(berth_provider *provider, const char *body, berth_provider_done *done, void *context) {
    simulated *self = (simulated *)provider;
    call *to = call_new(self, done, context);
    json_auto_t *order = json_loads(body, 0, NULL);
    const char *name = json_string_value(json_object_get(order, "pool"));
    const berth_simulated_pool_list *pools = &self->cloud->pools;
    uint32_t pool = 0;
    while (pool < pools->count && g_strcmp0(pools->items[pool]->name, name)) pool++;
    if (pool == pools->count) {
        fail(to, BERTH_PROVIDER_REFUSED, "not-found", "the launch is for no pool of the simulation");
        return;
    }
    const berth_time now = berth_now(self->plugin);
    const berth_pool_spec *spec = berth_find_pool(berth_replica(self->plugin), name);
    const berth_simulated_block *block = find_block(self, spec->block);
    const int64_t asked = json_integer_value(json_object_get(order, "count"));
    const int64_t count = block ? MIN(asked, room_in(self, block, spec)) : asked;
    if (count < (json_is_true(json_object_get(order, "all_or_nothing")) ? asked : 1) ||
        chance_is_sold_out(self->cloud->seed, pools->items[pool], now))
        fail(to, BERTH_PROVIDER_SOLD_OUT, "sold-out", block ? "the block has no room" : "the pool is sold out");
    else
        for (int64_t i = 0; i < count; i++)
            show(add_machine(self, pool, spec, json_object_get(order, "tags")), now, to);
}

static bool is_among(const berth_strings *names, const char *name) {
    for (uint32_t i = 0; i < names->count; i++)
        if (g_str_equal(names->items[i], name)) return true;
    return false;
}

/* A machine is listed as gone once, and then forgotten. */
static void list(berth_provider *provider, const berth_labels *tags, berth_provider_done *done, void *context) {
    simulated *self = (simulated *)provider;
    call *to = call_new(self, done, context);
    for (guint i = 0; i < self->machines->len; i++) {
        machine *each = self->machines->pdata[i];
        if (!tags_include(&each->shown.tags, tags)) continue;
        show(each, berth_now(self->plugin), to);
        each->seen_gone = each->shown.state == BERTH_PROVIDED_GONE;
    }
}

static void terminate(berth_provider *provider, const berth_strings *ids, berth_provider_done *done, void *context) {
    simulated *self = (simulated *)provider;
    call_new(self, done, context);
    for (guint i = 0; i < self->machines->len; i++) {
        machine *each = self->machines->pdata[i];
        if (is_among(ids, each->shown.id)) each->ends = MIN(each->ends, berth_now(self->plugin));
    }
}

static void reservation(berth_provider *provider, const berth_pool_spec *pool, berth_provider_done *done,
                        void *context) {
    simulated *self = (simulated *)provider;
    call *to = call_new(self, done, context);
    const berth_simulated_block *block = find_block(self, pool->block);
    if (!block) {
        fail(to, BERTH_PROVIDER_NOT_FOUND, "not-found", "the simulation has no such block");
        return;
    }
    const berth_time now = berth_now(self->plugin);
    const bool is_early = now < block->period->start, is_over = now >= block->period->end;
    berth_provided_reservation *shown = berth_alloc(to->arena, sizeof *shown);
    *shown = (berth_provided_reservation){.phase = is_early  ? BERTH_BLOCK_PHASE_UPCOMING
                                                   : is_over ? BERTH_BLOCK_PHASE_UNUSABLE
                                                             : BERTH_BLOCK_PHASE_OPEN,
                                          .state = is_early  ? "scheduled"
                                                   : is_over ? "expired"
                                                             : "active",
                                          .size = block->size,
                                          .start = block->period->start,
                                          .end = block->period->end,
                                          .termination_lead = pool->script ? 0 : self->termination_lead};
    to->result.reservation = shown;
}

static void describe(berth_provider *provider, const berth_strings *types, berth_provider_done *done, void *context) {
    simulated *self = (simulated *)provider;
    call *to = call_new(self, done, context);
    for (uint32_t i = 0; i < self->cloud->types.count; i++) {
        const berth_simulated_type *type = self->cloud->types.items[i];
        if (is_among(types, type->name))
            BERTH_PUSH(to->arena, to->result.types, (berth_provided_type){type->name, type->capacity});
    }
}

/* Results point into the machines, so these are forgotten only once no call is left. */
static bool step(berth_provider *provider) {
    simulated *self = (simulated *)provider;
    if (!self->pending.length) return false;
    for (call *each; (each = g_queue_pop_head(&self->pending));) {
        each->done(each->context, &each->result);
        berth_arena_free(each->arena);
    }
    for (guint i = self->machines->len; i-- > 0;)
        if (((machine *)self->machines->pdata[i])->seen_gone) g_ptr_array_remove_index(self->machines, i);
    return true;
}

static void close_provider(berth_provider *provider) {
    simulated *self = (simulated *)provider;
    for (const GList *link = self->pending.head; link; link = link->next)
        fail(link->data, BERTH_PROVIDER_NO_ANSWER, NULL, "the simulation is over");
    step(provider);
    g_ptr_array_unref(self->machines);
    g_free(self->launched);
    g_free(self);
}

berth_provider *simulated_provider_new(berth_plugin *plugin, const berth_provider_options *options) {
    const simulated self = {.calls = {.name = "the simulated cloud",
                                      .prepare = order_as_json,
                                      .launch = launch,
                                      .list = list,
                                      .terminate = terminate,
                                      .reservation = reservation,
                                      .close = close_provider,
                                      .describe = describe,
                                      .step = step},
                            .plugin = plugin,
                            .cloud = berth_simulation(plugin),
                            .termination_lead = options->termination_lead,
                            .machines = g_ptr_array_new_with_free_func(machine_free),
                            .launched = g_new0(uint32_t, berth_simulation(plugin)->pools.count)};
    return g_memdup2(&self, sizeof self);
}
