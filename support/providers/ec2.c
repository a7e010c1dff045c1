/* EC2 as a provider: puts the client's results into neutral terms. */
#include "support/providers/providers.h"

#include <berth/launch.h>

typedef struct {
    berth_provider calls;
    spot_requests spot; /* holds the client */
    berth_time termination_lead;
} ec2_provider;

typedef struct {
    ec2_provider *self;
    berth_provider_done *done;
    void *context;
    char *owner; /* if it lists that one's instances */
} relay;

static const berth_provider_verdict VERDICTS[] = {[BERTH_EC2_OK] = BERTH_PROVIDER_OK,
                                                  [BERTH_EC2_NO_CAPACITY] = BERTH_PROVIDER_SOLD_OUT,
                                                  [BERTH_EC2_THROTTLED] = BERTH_PROVIDER_THROTTLED,
                                                  [BERTH_EC2_NOT_FOUND] = BERTH_PROVIDER_NOT_FOUND,
                                                  [BERTH_EC2_REFUSED] = BERTH_PROVIDER_REFUSED,
                                                  [BERTH_EC2_NO_ANSWER] = BERTH_PROVIDER_NO_ANSWER};

static berth_provided_state state_of(const char *name) {
    if (!g_strcmp0(name, "running")) return BERTH_PROVIDED_RUNNING;
    if (!g_strcmp0(name, "stopping") || !g_strcmp0(name, "stopped")) return BERTH_PROVIDED_STOPPED;
    if (!g_strcmp0(name, "shutting-down")) return BERTH_PROVIDED_ENDING;
    return g_strcmp0(name, "terminated") ? BERTH_PROVIDED_STARTING : BERTH_PROVIDED_GONE;
}

static const char *reason_of(const berth_ec2_instance *seen, berth_arena *arena) {
    const char *code = seen->reason_code;
    if (code && g_str_has_prefix(code, "Server.SpotInstance"))
        return berth_format(arena, "spot instance %s was interrupted (%s)", seen->id, code);
    return berth_format(arena, "instance %s is %s (%s)", seen->id, seen->state, code ? code : "EC2 gives no reason");
}

static berth_provided_machine machine_of(const berth_ec2_instance *seen, berth_arena *arena) {
    const berth_provided_state state = state_of(seen->state);
    return (berth_provided_machine){.id = seen->id,
                                    .state = state,
                                    .reason = state >= BERTH_PROVIDED_STOPPED ? reason_of(seen, arena) : NULL,
                                    .tags = seen->tags,
                                    .type = seen->type,
                                    .address = seen->address,
                                    .zone = seen->zone,
                                    .reservation = seen->reservation};
}

static berth_block_phase phase_of(const char *state) {
    static const char *const not_yet[] = {"payment-pending", "scheduled", "pending", "assessing", "delayed", NULL};
    if (g_str_equal(state, "active")) return BERTH_BLOCK_PHASE_OPEN;
    return g_strv_contains(not_yet, state) ? BERTH_BLOCK_PHASE_UPCOMING : BERTH_BLOCK_PHASE_UNUSABLE;
}

static berth_provided_reservation reservation_of(const berth_ec2_reservation *seen, berth_time lead) {
    return (berth_provided_reservation){.phase = phase_of(seen->state),
                                        .state = seen->state,
                                        .type = seen->instance_type,
                                        .zone = seen->zone,
                                        .size = seen->size,
                                        .start = seen->start,
                                        .end = seen->end,
                                        .termination_lead = berth_multiply(lead, seen->ultraserver ? 2 : 1),
                                        .unlaunchable = seen->unlaunchable};
}

static void on_result(void *context, const berth_ec2_result *from) {
    g_autofree relay *call = context;
    g_autofree char *owner = call->owner;
    berth_arena *arena = berth_arena_new();
    berth_provider_result result = {
        .verdict = VERDICTS[from->verdict], .code = from->code, .message = from->message, .refusals = from->refusals};
    for (uint32_t i = 0; i < from->instances.count; i++)
        BERTH_PUSH(arena, result.machines, machine_of(&from->instances.items[i], arena));
    for (uint32_t i = 0; i < from->types.count; i++)
        BERTH_PUSH(arena, result.types,
                   (berth_provided_type){from->types.items[i].name, from->types.items[i].capacity});
    /* An instance that EC2 has purged has no tags, so a policy that asks for one refuses its termination. */
    for (uint32_t i = 0; i < from->refusals.count; i++)
        if (g_str_equal(from->refusals.items[i].value, "UnauthorizedOperation"))
            BERTH_PUSH(arena, result.doubted, from->refusals.items[i]);
    berth_provided_reservation reservation;
    if (from->reservations.count) {
        reservation = reservation_of(&from->reservations.items[0], call->self->termination_lead);
        result.reservation = &reservation;
    }
    if (owner && from->verdict == BERTH_EC2_OK) spot_requests_cancel(&call->self->spot, from, owner);
    call->done(call->context, &result);
    berth_arena_free(arena);
}

static berth_ec2 *client_of(berth_provider *self) { return ((ec2_provider *)self)->spot.client; }

static relay *relay_new(berth_provider *self, berth_provider_done *done, void *context) {
    return g_memdup2(&(relay){(ec2_provider *)self, done, context, NULL}, sizeof(relay));
}

static const char *prepare(const berth_provider_order *order, berth_arena *arena, berth_error *err) {
    const berth_ec2_order own = {
        .count = order->count, .all_or_nothing = order->all_or_nothing, .token = order->token, .tags = order->tags};
    berth_labels fields = {0};
    return berth_ec2_launch_fields(order->pool, &own, arena, &fields, err) ? NULL : berth_ec2_form(arena, &fields);
}

static void launch(berth_provider *self, const char *body, berth_provider_done *done, void *context) {
    berth_ec2_launch(client_of(self), body, on_result, relay_new(self, done, context));
}

static void list(berth_provider *self, const berth_labels *tags, berth_provider_done *done, void *context) {
    relay *call = relay_new(self, done, context);
    call->owner = g_strdup(berth_label_of(tags, BERTH_TAG_OWNER));
    berth_ec2_list_tagged(client_of(self), tags, on_result, call);
}

static void terminate(berth_provider *self, const berth_strings *ids, berth_provider_done *done, void *context) {
    berth_ec2_terminate(client_of(self), ids, on_result, relay_new(self, done, context));
}

static void reservation(berth_provider *self, const berth_pool_spec *pool, berth_provider_done *done, void *context) {
    berth_ec2_describe_reservation(client_of(self), pool->block, on_result, relay_new(self, done, context));
}

static void describe(berth_provider *self, const berth_strings *types, berth_provider_done *done, void *context) {
    berth_ec2_describe_types(client_of(self), types, on_result, relay_new(self, done, context));
}

static void find(berth_provider *self, const berth_strings *ids, berth_provider_done *done, void *context) {
    berth_ec2_list_ids(client_of(self), ids, on_result, relay_new(self, done, context));
}

static void find_in_zone(berth_provider *self, const berth_strings *ids, berth_provider_done *done, void *context) {
    berth_ec2_describe_ids(client_of(self), ids, on_result, relay_new(self, done, context));
}

/* Only its template can tell a fleet the reservation, and an override can undo what RunInstances is told. Such a
 * machine is billed by the hour beside its pool's block. */
static const char *misfit(const berth_pool_spec *pool, const berth_provided_machine *machine, berth_arena *arena) {
    if (!pool->block || !g_strcmp0(machine->reservation, pool->block)) return NULL;
    return berth_format(
        arena,
        "instance %s was launched outside block %s; launch template %s-%s-%s and any override must name that block",
        machine->id, pool->block, pool->cluster, pool->queue, pool->resource);
}

static void close_provider(berth_provider *self) {
    g_clear_pointer(&((ec2_provider *)self)->spot.known, g_hash_table_destroy);
    berth_ec2_free(client_of(self));
    g_free(self);
}

berth_provider *ec2_provider_new(berth_plugin *plugin, const berth_provider_options *options, berth_error *err) {
    const berth_ec2_options own = {.region = berth_setting(plugin, "region", NULL),
                                   .first_backoff = options->first_backoff,
                                   .timeout = options->timeout};
    berth_ec2 *client = berth_ec2_for_plugin(plugin, &own, err);
    if (!client) return NULL;
    const ec2_provider self = {.calls = {.name = "EC2",
                                         .prepare = prepare,
                                         .launch = launch,
                                         .list = list,
                                         .terminate = terminate,
                                         .reservation = reservation,
                                         .close = close_provider,
                                         .describe = describe,
                                         .find = find,
                                         .find_in_zone = find_in_zone,
                                         .misfit = misfit},
                               .spot = {plugin, client, options->first_backoff,
                                        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)},
                               .termination_lead = options->termination_lead};
    return g_memdup2(&self, sizeof self);
}
