/* Changes to the configured objects, and what follows from them for jobs. */
#include "host/ledger/rules.h"
#include "host/ledger/topology.h"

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

static bool has_quota_of(const berth_queue *queue, const char *resource) {
    bool any = !queue->is_cohort && berth_queue_group(queue, resource) >= 0;
    for (uint32_t i = 0; !any && i < queue->children.count; i++) any = has_quota_of(queue->children.items[i], resource);
    return any;
}

/* A limit on "gpu" would silently leave "nvidia.com/gpu" without one. */
static void warn_of_idle_limits(const ledger *self, const berth_queue *scope, berth_strings *warnings) {
    for (uint32_t i = 0; scope && i < scope->spec->limits.count; i++)
        for (uint32_t k = 0; k < scope->spec->limits.items[i]->resources.count; k++) {
            const char *resource = scope->spec->limits.items[i]->resources.items[k].name;
            if (g_str_equal(resource, "pods") || has_quota_of(scope, resource)) continue;
            warn(self, warnings, scope->spec->source,
                 berth_format(self->scratch,
                              "%s \"%s\" limits \"%s\", which its jobs cannot ask for; spell it as in the quota",
                              scope->is_cohort ? "cohort" : "queue", scope->spec->name, resource));
        }
}

static void warn_of_dangling(const ledger *self, const berth_config *config, berth_strings *warnings) {
    for (uint32_t i = 0; config->cohorts.count && i < self->state->cohorts.count; i++)
        warn_of_idle_limits(self, self->state->cohorts.items[i], warnings);
    for (uint32_t i = 0; i < config->queues.count; i++)
        warn_of_idle_limits(self, berth_find_queue(self->state, config->queues.items[i]->name), warnings);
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

static int check_classes(const berth_priority_class_list *classes, berth_error *err) {
    for (uint32_t i = 0; i < classes->count; i++)
        if (vet_priority("its value", classes->items[i]->value, err))
            return berth_fail(err, "priority class \"%s\": %s", classes->items[i]->name, err->message);
    return 0;
}

static int check_queue_priorities(const berth_queue_spec_list *queues, berth_error *err) {
    for (uint32_t i = 0; i < queues->count; i++) {
        const berth_queue_spec *queue = queues->items[i];
        if (vet_priority("its priority offset", queue->priority_offset, err) ||
            vet_priority("its borrowing victim ceiling", queue->borrowing_victim_ceiling.value, err))
            return berth_fail(err, "queue \"%s\": %s", queue->name, err->message);
    }
    return 0;
}

static bool changes_a_value(const ledger *self, berth_object_kind kind, const berth_priority_class_list *classes) {
    for (uint32_t i = 0; i < classes->count; i++) {
        const berth_priority_class *old = state_object(self->state, kind, NULL, classes->items[i]->name);
        if (!old || old->value != classes->items[i]->value) return true;
    }
    return false;
}

/* As in Kueue, a job that runs follows its class too, which changes what may evict it. */
static void follow_classes(ledger *self) {
    for (const berth_job *job = self->state->oldest; job; job = job->newer) {
        if (!job->rare->priority_class || job_has_ended(job)) continue;
        const berth_priority_class *class = state_object(
            self->state, job->rare->pod_class ? BERTH_OBJECT_KIND_POD_PRIORITY_CLASS : BERTH_OBJECT_KIND_PRIORITY_CLASS,
            NULL, job->rare->priority_class);
        if (class && class->value != job->priority)
            EMIT(self, job_reprioritized, .job = job->id, .priority = class->value, .by_class = true);
    }
}

static bool pins_too_much(const berth_job *job, G_GNUC_UNUSED const void *unused) {
    for (uint32_t i = 0; job->grant->pins && i < job->grant->charges.count; i++) {
        const berth_portion held = job->grant->charges.items[i];
        if (held.amount && job->queue->cells[held.slot].pinned > pinned_most(job->queue, held.slot)) return true;
    }
    return false;
}

/* Where a queue has lost quota that its non-preemptible jobs hold, the newest of them can be evicted from now on. */
static void unpin_borrowers(ledger *self, berth_strings *warnings) {
    const berth_jobs over = ledger_admitted(self, pins_too_much, NULL);
    for (uint32_t i = over.count; i-- > 0;) {
        const berth_job *job = over.items[i];
        if (!pins_too_much(job, NULL)) continue;
        EMIT(self, job_matured, .job = job->id, .unpinned = true);
        warn(self, warnings, NULL,
             berth_format(self->scratch, "%s is non-preemptible, but now borrows, so it can be evicted",
                          ledger_mention(self, job)));
    }
}

int ledger_apply(ledger *self, berth_config *config, berth_strings *warnings, berth_error *err) {
    berth_pool_spec_list pools = berth_all_pools(self->state, self->scratch);
    if (pools_check(self, config, &config->pools, err) || pools_check(self, config, &pools, err) ||
        executors_check(self, &config->flavors, err) || nodes_check(&config->nodes, err) ||
        topologies_check(config, err) || check_classes(&config->priority_classes, err) ||
        check_classes(&config->pod_priority_classes, err) || check_queue_priorities(&config->queues, err) ||
        check_queue_priorities(&config->cohorts, err) ||
        ((config->queues.count || config->cohorts.count) && config_check(self->state, config, self->scratch, err)))
        return -1;
    const bool reaches_pools = config->pools.count || config->flavors.count;
    const machine_census census = reaches_pools ? machines_before(self) : (machine_census){0};
    const berth_config *old = codec_copy(self->scratch, &codec_config, &(berth_config){.pools = pools});
    const bool reranks = changes_a_value(self, BERTH_OBJECT_KIND_PRIORITY_CLASS, &config->priority_classes) ||
                         changes_a_value(self, BERTH_OBJECT_KIND_POD_PRIORITY_CLASS, &config->pod_priority_classes);
    EMIT(self, config_applied, .config = config, .hourly = pools_leaving_blocks(self, config));
    if (reaches_pools) pools_forget_sizes(self, old);
    machines_after(self, &census);
    if (reranks) follow_classes(self);
    if (config->queues.count || config->cohorts.count) unpin_borrowers(self, warnings);
    vacate_applied(self, config);
    warn_of_dangling(self, config, warnings);
    if (config->flavors.count || config->topologies.count) topologies_warn(self, warnings);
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

static bool has_jobs_for(const berth_queue *queue, const char *flavor) {
    const berth_resource_group_list *groups = &queue->spec->groups;
    for (uint32_t i = 0; (queue->pending || queue->running.count) && i < groups->count; i++)
        for (uint32_t k = 0; k < groups->items[i]->flavors.count; k++)
            if (g_str_equal(groups->items[i]->flavors.items[k]->flavor, flavor)) return true;
    return false;
}

static int check_last_node(const ledger *self, const berth_node *node, const char *flavor, berth_error *err) {
    for (uint32_t i = 0; i < self->state->trees.count; i++) {
        const berth_queues *queues = &self->state->trees.items[i]->leaves;
        for (uint32_t k = 0; k < queues->count; k++)
            if (has_jobs_for(queues->items[k], flavor))
                return berth_fail_as(
                    err, "conflict",
                    "node \"%s\" is the last of flavor \"%s\", so the jobs of queue \"%s\" would start "
                    "without nodes; mark it lost instead, or let them end first",
                    node->name, flavor, queues->items[k]->spec->name);
    }
    return 0;
}

/* A flavor without nodes is quota only, which must not come as a surprise to jobs that are there already. */
static int check_node_deletion(const ledger *self, const berth_object_list *objects, berth_error *err) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL), gone = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < objects->count; i++) {
        const berth_object *object = objects->items[i];
        berth_node *node = object->kind == BERTH_OBJECT_KIND_NODE ? berth_find_node(self->state, object->name) : NULL;
        if (!node || !g_hash_table_add(seen, node)) continue;
        for (uint32_t k = 0; k < node->flavors.count; k++) {
            const char *flavor = node->flavors.items[k];
            const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(gone, flavor)) + 1;
            g_hash_table_insert(gone, (char *)flavor, GUINT_TO_POINTER(count));
            if (count == berth_flavor_nodes(self->state, flavor)->count && check_last_node(self, node, flavor, err))
                return -1;
        }
    }
    return 0;
}

static bool has_topology(const berth_object_list *objects) {
    for (uint32_t i = 0; i < objects->count; i++)
        if (objects->items[i]->kind == BERTH_OBJECT_KIND_TOPOLOGY) return true;
    return false;
}

int ledger_delete(ledger *self, const berth_object_list *objects, berth_strings *warnings, berth_error *err) {
    if (check_deletion(self, objects, err) || check_node_deletion(self, objects, err)) return -1;
    const machine_census census = machines_before(self);
    EMIT(self, config_deleted, .objects = *objects);
    machines_after(self, &census);
    vacate_deleted(self, objects);
    berth_config left = {0};
    records_list(self->state->objects[BERTH_OBJECT_KIND_QUEUE], &left.queues, self->scratch);
    records_list(self->state->objects[BERTH_OBJECT_KIND_LOCAL_QUEUE], &left.local_queues, self->scratch);
    warn_of_dangling(self, &left, warnings);
    if (has_topology(objects)) topologies_warn(self, warnings);
    return 0;
}
