/* Changes to the configured objects, and what follows from them for jobs. */
#include "host/ledger/rules.h"

static void warn(const ledger *self, berth_strings *warnings, const char *source, const char *text) {
    BERTH_PUSH(self->scratch, *warnings, source ? berth_format(self->scratch, "%s: %s", source, text) : text);
}

static void warn_of_missing_flavors(const ledger *self, const berth_queue_spec *queue, berth_strings *warnings) {
    for (uint32_t i = 0; i < queue->groups.count; i++)
        for (uint32_t k = 0; k < queue->groups.items[i]->flavors.count; k++) {
            const char *flavor = queue->groups.items[i]->flavors.items[k]->flavor;
            if (berth_find_flavor(self->state, flavor)) continue;
            warn(self, warnings, queue->source,
                 berth_format(self->scratch,
                              "queue \"%s\" lists flavor \"%s\", which is not defined (defined: %s); it admits nothing "
                              "until then",
                              queue->name, flavor, ledger_known(self, BERTH_OBJECT_KIND_FLAVOR)));
        }
}

static void warn_of_dangling(const ledger *self, const berth_config *config, berth_strings *warnings) {
    for (uint32_t i = 0; i < config->queues.count; i++)
        warn_of_missing_flavors(self, config->queues.items[i], warnings);
    for (uint32_t i = 0; i < config->local_queues.count; i++) {
        const berth_local_queue *local = config->local_queues.items[i];
        if (!local->queue || !berth_find_queue(self->state, local->queue))
            warn(self, warnings, local->source,
                 berth_format(
                     self->scratch,
                     "local queue \"%s\" stands for queue \"%s\", which is not defined; it takes no jobs until then",
                     local->name, local->queue ? local->queue : ""));
    }
}

static const berth_local_queue *local_queue_of(const berth_job *job) {
    const berth_job_spec *spec = job->shape->lane->spec;
    return spec->local_queue
               ? state_object(job->state, BERTH_OBJECT_KIND_LOCAL_QUEUE, spec->namespace_, spec->local_queue)
               : NULL;
}

static bool is_drained(const berth_job *job, G_GNUC_UNUSED const void *unused) {
    const berth_local_queue *local = local_queue_of(job);
    return job->queue->spec->stop == BERTH_STOP_POLICY_HOLD_AND_DRAIN ||
           (local && local->stop == BERTH_STOP_POLICY_HOLD_AND_DRAIN);
}

static bool drains(const berth_config *config) {
    bool any = false;
    for (uint32_t i = 0; i < config->queues.count; i++)
        any |= config->queues.items[i]->stop == BERTH_STOP_POLICY_HOLD_AND_DRAIN;
    for (uint32_t i = 0; i < config->local_queues.count; i++)
        any |= config->local_queues.items[i]->stop == BERTH_STOP_POLICY_HOLD_AND_DRAIN;
    return any;
}

/* Only a changed node or pool can take a node away. */
static void vacate_applied(ledger *self, const berth_config *config) {
    berth_strings names = {0};
    for (uint32_t i = 0; i < config->nodes.count; i++) BERTH_PUSH(self->scratch, names, config->nodes.items[i]->name);
    config->pools.count ? ledger_vacate(self) : ledger_vacate_nodes(self, &names);
}

static void vacate_deleted(ledger *self, const berth_object_list *objects) {
    berth_strings names = {0};
    bool any_pool = false;
    for (uint32_t i = 0; i < objects->count; i++) {
        if (objects->items[i]->kind == BERTH_OBJECT_KIND_NODE)
            BERTH_PUSH(self->scratch, names, objects->items[i]->name);
        any_pool |= objects->items[i]->kind == BERTH_OBJECT_KIND_POOL;
    }
    any_pool ? ledger_vacate(self) : ledger_vacate_nodes(self, &names);
}

int ledger_apply(ledger *self, berth_config *config, berth_strings *warnings, berth_error *err) {
    berth_pool_spec_list pools = berth_all_pools(self->state, self->scratch);
    if (pools_check(self, config, &config->pools, err) || pools_check(self, config, &pools, err) ||
        executors_check(self, &config->flavors, err) || nodes_check(&config->nodes, err) ||
        ((config->queues.count || config->cohorts.count) && config_check(self->state, config, self->scratch, err)))
        return -1;
    const bool reaches_pools = config->pools.count || config->flavors.count;
    const machine_census census = reaches_pools ? machines_before(self) : (machine_census){0};
    const berth_config *old = codec_copy(self->scratch, &codec_config, &(berth_config){.pools = pools});
    EMIT(self, config_applied, .config = config, .hourly = pools_leaving_blocks(self, config));
    if (reaches_pools) pools_forget_sizes(self, old);
    machines_after(self, &census);
    vacate_applied(self, config);
    warn_of_dangling(self, config, warnings);
    const berth_jobs drained = drains(config) ? ledger_admitted(self, is_drained, NULL) : (berth_jobs){0};
    for (uint32_t i = 0; i < drained.count; i++)
        ledger_evict(self, drained.items[i], "QueueDrained", NULL, "evicted because its queue is being drained");
    return 0;
}

static int refuse_in_use(berth_object_kind kind, const char *name, berth_error *err) {
    return berth_fail_as(err, "conflict", "%s \"%s\" still has jobs; cancel them or let them end first",
                         codec_words_object_kind[kind], name);
}

/* Local queues do not count their jobs, so one pass over the jobs serves all that are to go. */
static int check_deletion(const ledger *self, const berth_object_list *objects, berth_error *err) {
    g_autoptr(GHashTable) locals = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < objects->count; i++) {
        const berth_object *object = objects->items[i];
        const void *spec = state_object(self->state, object->kind, object->namespace_, object->name);
        if (!spec)
            return berth_fail_as(err, "not-found", "there is no %s \"%s\" (defined: %s)",
                                 codec_words_object_kind[object->kind], object->name, ledger_known(self, object->kind));
        const berth_queue *queue =
            object->kind == BERTH_OBJECT_KIND_QUEUE ? berth_find_queue(self->state, object->name) : NULL;
        if (queue && (queue->pending || queue->running.count)) return refuse_in_use(object->kind, object->name, err);
        if (object->kind == BERTH_OBJECT_KIND_LOCAL_QUEUE) g_hash_table_add(locals, (void *)spec);
    }
    for (const berth_job *job = g_hash_table_size(locals) ? self->state->oldest : NULL; job; job = job->newer)
        if (!job_has_ended(job) && g_hash_table_contains(locals, local_queue_of(job)))
            return refuse_in_use(BERTH_OBJECT_KIND_LOCAL_QUEUE, local_queue_of(job)->name, err);
    return 0;
}

int ledger_delete(ledger *self, const berth_object_list *objects, berth_strings *warnings, berth_error *err) {
    if (check_deletion(self, objects, err)) return -1;
    const machine_census census = machines_before(self);
    EMIT(self, config_deleted, .objects = *objects);
    machines_after(self, &census);
    vacate_deleted(self, objects);
    berth_config left = {0};
    records_list(self->state->objects[BERTH_OBJECT_KIND_QUEUE], &left.queues, self->scratch);
    records_list(self->state->objects[BERTH_OBJECT_KIND_LOCAL_QUEUE], &left.local_queues, self->scratch);
    warn_of_dangling(self, &left, warnings);
    return 0;
}
