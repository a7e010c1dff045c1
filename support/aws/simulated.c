/* Answers calls from the machines launched so far. A machine's whole life is fixed at its launch, unless it is
 * terminated sooner, so nothing here needs a timer. Every call is answered, so none is repeated. */
#include "support/aws/simulated.h"

#include "support/aws/simulated_chance.h"
#include <berth/launch.h>

#include <berth/fleet.h>
#include <glib.h>

enum { SHUTDOWN_MS = 30 * 1000 };

typedef struct {
    berth_arena *arena; /* holds the machine itself */
    berth_ec2_instance shown;
    const berth_simulated_block *block;
    berth_time runs, ends;
    const char *reason; /* for its end */
    bool seen_gone;
} machine;

struct ec2_simulated {
    berth_plugin *plugin;
    const berth_simulated_cloud *cloud;
    GPtrArray *machines; /* oldest first */
    uint32_t *launched;  /* how many machines each of the cloud's pools has had */
    uint32_t tokens, ids;
};

static void machine_free(void *data) { berth_arena_free(((machine *)data)->arena); }

ec2_simulated *ec2_simulated_new(berth_plugin *plugin) {
    ec2_simulated *self = g_new(ec2_simulated, 1);
    *self = (ec2_simulated){.plugin = plugin,
                            .cloud = berth_simulation(plugin),
                            .machines = g_ptr_array_new_with_free_func(machine_free),
                            .launched = g_new0(uint32_t, berth_simulation(plugin)->pools.count)};
    return self;
}

void ec2_simulated_free(ec2_simulated *self) {
    g_ptr_array_unref(self->machines);
    g_free(self->launched);
    g_free(self);
}

char *ec2_simulated_token(ec2_simulated *self) { return g_strdup_printf("launch-%010u", ++self->tokens); }

static const berth_simulated_block *find_block(const ec2_simulated *self, const char *id) {
    for (uint32_t i = 0; i < self->cloud->blocks.count; i++)
        if (!g_strcmp0(self->cloud->blocks.items[i]->id, id)) return self->cloud->blocks.items[i];
    return NULL;
}

static berth_time termination_of(const berth_simulated_block *block) {
    return block->period->end - block->termination_lead;
}

static const char *state_of(const machine *each, berth_time now) {
    if (now >= each->ends) return now - each->ends >= SHUTDOWN_MS ? "terminated" : "shutting-down";
    return now >= each->runs ? "running" : "pending";
}

static void show(machine *each, berth_time now, ec2_call *call) {
    each->shown.state = state_of(each, now);
    each->shown.reason_code = now >= each->ends ? each->reason : NULL;
    BERTH_PUSH(call->arena, call->result.instances, each->shown);
}

static int64_t room_in(const ec2_simulated *self, const berth_simulated_block *block, berth_time now) {
    if (now < block->period->start || now >= termination_of(block)) return 0;
    int64_t room = block->size;
    for (guint i = 0; i < self->machines->len; i++) {
        const machine *each = self->machines->pdata[i];
        room -= each->block == block && now - SHUTDOWN_MS < each->ends;
    }
    return room;
}

static berth_labels tags_of(GHashTable *fields, berth_arena *arena) {
    berth_labels tags = {0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, fields);
    for (void *name = NULL, *key = NULL; g_hash_table_iter_next(&each, &name, &key);) {
        if (!g_str_has_prefix(name, "TagSpecification.") || !g_str_has_suffix(name, ".Key")) continue;
        int stem = (int)(strlen(name) - strlen("Key"));
        const char *value = g_hash_table_lookup(fields, berth_format(arena, "%.*sValue", stem, (char *)name));
        BERTH_PUSH(
            arena, tags,
            (berth_label){berth_format(arena, "%s", (char *)key), berth_format(arena, "%s", value ? value : "")});
    }
    return tags;
}

static int64_t least_of(GHashTable *fields) {
    const char *const names[] = {"MinCount", "SpotOptions.MinTargetCapacity", "OnDemandOptions.MinTargetCapacity"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_hash_table_contains(fields, names[i]))
            return MAX(1, g_ascii_strtoll(g_hash_table_lookup(fields, names[i]), NULL, 10));
    return 1;
}

static machine *add_machine(ec2_simulated *self, uint32_t pool, const berth_pool_spec *spec, GHashTable *fields) {
    const berth_simulated_pool *market = self->cloud->pools.items[pool];
    berth_time now = berth_now(self->plugin);
    berth_arena *arena = berth_arena_new();
    machine *fresh = berth_alloc(arena, sizeof *fresh);
    *fresh = (machine){.arena = arena,
                       .shown = {.id = berth_format(arena, "i-%017x", ++self->ids),
                                 .type = berth_format(arena, "%s", spec->instance_types.items[0]),
                                 .address = "simulated.invalid",
                                 .launched = now,
                                 .tags = tags_of(fields, arena),
                                 .reservation = spec->block ? berth_format(arena, "%s", spec->block) : NULL},
                       .block = find_block(self, spec->block),
                       .runs = berth_add(now, market->boot_time)};
    berth_time lifetime = chance_lifetime(self->cloud->seed, market, self->launched[pool]++);
    fresh->ends = fresh->block ? termination_of(fresh->block) : berth_add(fresh->runs, lifetime);
    fresh->reason = fresh->block ? "its Capacity Block is ending" : "Server.SpotInstanceTermination";
    g_ptr_array_add(self->machines, fresh);
    return fresh;
}

static void launch(ec2_simulated *self, ec2_call *call, berth_time now) {
    g_autoptr(GHashTable) fields = g_uri_parse_params(call->body, -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    const berth_labels tags = tags_of(fields, call->arena);
    const berth_simulated_pool_list *pools = &self->cloud->pools;
    uint32_t pool = 0;
    while (pool < pools->count && g_strcmp0(pools->items[pool]->name, berth_label_of(&tags, BERTH_EC2_TAG_POOL)))
        pool++;
    if (pool == pools->count) {
        ec2_call_fail(call, BERTH_EC2_REFUSED, "InvalidParameterValue", "the launch is for no pool of the simulation");
        return;
    }
    const berth_pool_spec *spec = berth_find_pool(berth_replica(self->plugin), pools->items[pool]->name);
    const berth_simulated_block *block = find_block(self, spec->block);
    int64_t count = block ? MIN(call->instances, room_in(self, block, now)) : call->instances;
    if (count < least_of(fields) || chance_is_sold_out(self->cloud->seed, pools->items[pool], now)) {
        ec2_call_fail(call, BERTH_EC2_NO_CAPACITY,
                      block ? "ReservationCapacityExceeded" : "InsufficientInstanceCapacity",
                      block ? "the block has no room" : "the pool is sold out");
        return;
    }
    for (int64_t i = 0; i < count; i++) show(add_machine(self, pool, spec, fields), now, call);
}

static bool is_named(const ec2_call *call, const char *name) {
    for (uint32_t i = 0; i < call->names.count; i++)
        if (g_str_equal(call->names.items[i], name)) return true;
    return false;
}

static bool has_filtered_tags(const ec2_call *call, const machine *each) {
    for (uint32_t i = 0; i + 1 < call->fields.count; i++) {
        const berth_label *field = &call->fields.items[i];
        if (g_str_has_prefix(field->value, "tag:") &&
            g_strcmp0(berth_label_of(&each->shown.tags, field->value + strlen("tag:")), field[1].value))
            return false;
    }
    return true;
}

/* A machine is listed as terminated once, and then forgotten. */
static void list(ec2_simulated *self, ec2_call *call, berth_time now) {
    for (guint i = self->machines->len; i-- > 0;)
        if (((machine *)self->machines->pdata[i])->seen_gone) g_ptr_array_remove_index(self->machines, i);
    for (guint i = 0; i < self->machines->len; i++) {
        machine *each = self->machines->pdata[i];
        if (call->list ? !is_named(call, each->shown.id) : !has_filtered_tags(call, each)) continue;
        show(each, now, call);
        each->seen_gone = now - SHUTDOWN_MS >= each->ends;
    }
}

static void terminate(ec2_simulated *self, ec2_call *call, berth_time now) {
    for (guint i = 0; i < self->machines->len; i++) {
        machine *each = self->machines->pdata[i];
        if (!is_named(call, each->shown.id)) continue;
        if (now < each->ends) each->reason = "Client.UserInitiatedShutdown";
        each->ends = MIN(each->ends, now);
        show(each, now, call);
    }
}

static void describe_block(const ec2_simulated *self, ec2_call *call, berth_time now) {
    const berth_simulated_block *block = find_block(self, berth_label_of(&call->fields, "CapacityReservationId.1"));
    if (!block) {
        ec2_call_fail(call, BERTH_EC2_NOT_FOUND, "InvalidCapacityReservationId.NotFound",
                      "the simulation has no such block");
        return;
    }
    const berth_period *period = block->period;
    const char *unexpired = now < period->start ? "scheduled" : "active";
    BERTH_PUSH(call->arena, call->result.reservations,
               (berth_ec2_reservation){.id = block->id,
                                       .state = now < period->end ? unexpired : "expired",
                                       .type = "capacity-block",
                                       .size = block->size,
                                       .start = period->start,
                                       .end = period->end});
}

static void describe_types(const ec2_simulated *self, ec2_call *call) {
    for (uint32_t i = 0; i < self->cloud->types.count; i++) {
        const berth_simulated_type *type = self->cloud->types.items[i];
        if (is_named(call, type->name))
            BERTH_PUSH(call->arena, call->result.types, (berth_ec2_type){type->name, type->capacity});
    }
}

void ec2_simulated_answer(ec2_simulated *self, ec2_call *call) {
    berth_time now = berth_now(self->plugin);
    switch (call->action) {
    case EC2_DESCRIBE_INSTANCES: list(self, call, now); break;
    case EC2_TERMINATE_INSTANCES: terminate(self, call, now); break;
    case EC2_DESCRIBE_RESERVATIONS: describe_block(self, call, now); break;
    case EC2_DESCRIBE_TYPES: describe_types(self, call); break;
    case EC2_CANCEL_SPOT_REQUESTS: break;
    default: launch(self, call, now);
    }
}
