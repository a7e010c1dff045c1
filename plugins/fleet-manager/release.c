/* Decides which machines are no longer wanted, and terminates those that the ledger has as `terminating`. A node stays
 * so, and counts against its pool's maximum, until its provider shows that its machine is gone. */
#include "manager.h"

enum { MOST_PAUSE_DOUBLINGS = 5 };

machine_memo *machine_memo_of(manager *self, const berth_instance *instance) {
    machine_memo *memo = memo_of(source_of(self, instance)->machines, instance->id, sizeof(machine_memo));
    if (!memo->known_since) memo->known_since = berth_now(self->plugin);
    return memo;
}

id_groups machines_by_zone(manager *self, const berth_instance_list *machines, bool lone) {
    berth_arena *arena = berth_scratch(self->plugin);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    id_groups groups = {0};
    for (uint32_t i = 0; i < machines->count; i++) {
        const char *zone = machine_memo_of(self, machines->items[i])->zone;
        if (!groups.count || (lone && !zone) || !g_hash_table_contains(numbers, zone)) {
            g_hash_table_insert(numbers, (char *)zone, GUINT_TO_POINTER(groups.count));
            BERTH_PUSH(arena, groups, (berth_strings){0});
        }
        berth_strings *group = &groups.items[GPOINTER_TO_UINT(g_hash_table_lookup(numbers, zone))];
        BERTH_PUSH(arena, *group, machines->items[i]->id);
    }
    return groups;
}

berth_instance *report_add(manager *self, berth_instance_list *reports, const berth_instance *known,
                           berth_instance_phase phase, const char *reason) {
    berth_instance *report = BERTH_ADD(berth_scratch(self->plugin), *reports);
    *report = (berth_instance){.node = known->node, .phase = phase, .id = known->id, .reason = reason};
    return report;
}

/* A report that is lost is made again by a later pass. */
void reports_send(manager *self, const berth_instance_list *reports, bool if_idle) {
    if (!reports->count) return;
    berth_request(self->plugin, BERTH_REQUEST_INSTANCE_REPORT,
                  &(berth_request_instance_report){.instances = *reports, .if_idle = if_idle}, NULL, NULL);
}

bool instance_is_alive(const berth_instance *instance) {
    return instance && instance->id && instance->phase != BERTH_INSTANCE_PHASE_TERMINATING;
}

bool node_is_kept(const manager *self, const berth_node *node) {
    const berth_pool_spec *pool = berth_node_pool(node);
    if (!pool) return false;
    const berth_nodes *nodes = berth_pool_nodes(self->state, pool->name);
    for (uint32_t i = 0; i < MIN(pool->min_nodes, nodes->count); i++)
        if (nodes->items[i] == node) return true;
    return pool->block != NULL;
}

/* Machines that fail together count once. */
void boot_failed(manager *self, const berth_instance *instance) {
    machine_memo *machine = machine_memo_of(self, instance);
    if (!instance->pool || machine->failed) return;
    machine->failed = true;
    pool_memo *pool = pool_memo_of(self, instance->pool);
    if (pool->launch_at > berth_now(self->plugin)) return;
    pool->launch_at = manager_retry_time(self, ++pool->boot_failures);
    if (pool->boot_failures < 2 || !berth_find_pool(self->state, instance->pool)) return;
    berth_time span =
        berth_multiply(self->settings.error_pause, 1 << MIN(pool->boot_failures - 2, MOST_PAUSE_DOUBLINGS));
    pool_pause(self, instance->pool, span, "its machines keep failing to become ready");
}

/* Why the machine must go whatever runs on it, or NULL. The time in which nobody watched it is not held against it. */
static const char *fault_of(manager *self, const berth_instance *instance, const berth_node *node) {
    const berth_pool_spec *pool = node ? berth_node_pool(node) : NULL;
    if (!pool) return "its node is no longer defined";
    if (berth_node_status(node) == BERTH_NODE_STATE_LOST) return "its node was marked lost";
    if (instance->phase == BERTH_INSTANCE_PHASE_READY || !pool->boot_timeout ||
        !manager_is_due(self, berth_add(machine_memo_of(self, instance)->known_since, pool->boot_timeout)))
        return NULL;
    boot_failed(self, instance);
    berth_arena *arena = berth_scratch(self->plugin);
    return berth_format(arena, "instance %s was not ready within %s", instance->id,
                        berth_duration_text(arena, pool->boot_timeout));
}

static bool is_outdated(const berth_instance *instance) { return instance->terms && instance->terms->outdated; }

/* How many machines each pool would have beyond its maximum, by name, once those that are outdated and idle are gone.
 */
static GHashTable *count_excess(const manager *self, const berth_instance_list *instances) {
    GHashTable *excess = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (uint32_t i = 0; i < instances->count; i++) {
        const berth_instance *instance = instances->items[i];
        const berth_node *node = berth_find_node(self->state, instance->node);
        if (!node || !instance->pool || !instance_is_alive(instance) ||
            (is_outdated(instance) && !berth_node_jobs(node)->count))
            continue;
        bool is_first = !g_hash_table_contains(excess, instance->pool);
        int64_t *count = memo_of(excess, instance->pool, sizeof *count);
        *count += 1 - (is_first ? (int64_t)berth_pool_nodes(self->state, instance->pool)->count : 0);
    }
    return excess;
}

/* Why the machine can go unless a job has come for it meanwhile, or NULL. */
static const char *surplus_of(manager *self, const berth_instance *instance, const berth_node *node,
                              GHashTable *excess) {
    berth_arena *arena = berth_scratch(self->plugin);
    const berth_pool_spec *pool = berth_node_pool(node);
    const berth_block *block = berth_find_block(self->state, pool->block);
    if (berth_node_jobs(node)->count) return NULL;
    if (block && block->phase != BERTH_BLOCK_PHASE_OPEN && block->phase != BERTH_BLOCK_PHASE_CLOSING)
        return berth_format(arena, "block %s takes no more jobs", block->id);
    if (is_outdated(instance)) return instance->terms->outdated;
    int64_t *beyond = memo_of(excess, pool->name, sizeof *beyond);
    if (*beyond > 0 && !node_is_kept(self, node)) {
        --*beyond;
        return "its pool has more machines than its maximum";
    }
    if (instance->phase != BERTH_INSTANCE_PHASE_READY || node_is_kept(self, node) ||
        !manager_is_due(self, berth_add(instance->idle_since, pool->idle_time)))
        return NULL;
    return berth_format(arena, "it was idle for %s", berth_duration_text(arena, pool->idle_time));
}

void release_unwanted(manager *self) {
    berth_instance_list instances = held_instances(self);
    berth_instance_list faulty = {0}, idle = {0};
    g_autoptr(GHashTable) excess = count_excess(self, &instances);
    for (uint32_t i = 0; i < instances.count; i++) {
        const berth_instance *instance = instances.items[i];
        if (!instance_is_alive(instance)) continue;
        const berth_node *node = berth_find_node(self->state, instance->node);
        const char *fault = fault_of(self, instance, node),
                   *reason = fault ? fault : surplus_of(self, instance, node, excess);
        if (reason) report_add(self, fault ? &faulty : &idle, instance, BERTH_INSTANCE_PHASE_TERMINATING, reason);
    }
    reports_send(self, &faulty, false);
    reports_send(self, &idle, true);
}

/* A refusal that is doubted is as good as any answer: the node is off only once no listing shows the machine. */
static void on_terminated(void *context, const berth_provider_result *result) {
    g_autoptr(id_errand) call = context;
    manager *self = call->from->self;
    if (self->stopping) return;
    bool answered = result->verdict == BERTH_PROVIDER_OK || result->verdict == BERTH_PROVIDER_NOT_FOUND;
    for (uint32_t i = 0; i < result->refusals.count; i++)
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "cannot terminate instance %s yet: %s",
                     result->refusals.items[i].name, result->refusals.items[i].value);
    problem_note(self, &call->from->end_problem, "terminate instances yet",
                 answered || result->refusals.count ? &(berth_provider_result){0} : result);
    manager_wake(self, berth_now(self->plugin));
    GHashTableIter each;
    void *id = NULL;
    for (g_hash_table_iter_init(&each, call->ids); g_hash_table_iter_next(&each, &id, NULL);) {
        machine_memo *memo = g_hash_table_lookup(call->from->machines, id);
        if (!memo) continue;
        memo->terminating = false;
        const char *refusal = berth_label_of(&result->refusals, id);
        memo->told_to_end |=
            refusal ? berth_label_of(&result->doubted, id) != NULL : answered || result->refusals.count;
        berth_time retry = refusal ? manager_retry_time(self, ++memo->refusals) : 0;
        memo->terminate_at = MAX(retry, berth_add(berth_now(self->plugin), self->settings.poll_interval));
        manager_wake(self, memo->terminate_at);
    }
}

/* Whether to wait for the executor to clear it. A restart starts that time again. */
static bool awaits_drain(manager *self, const berth_instance *instance, machine_memo *memo) {
    if (!instance->needs_drain || instance->drained) return false;
    if (!memo->draining_since) memo->draining_since = berth_now(self->plugin);
    const berth_pool_spec *pool = berth_find_pool(self->state, instance->pool);
    const berth_block *block = pool ? berth_find_block(self->state, pool->block) : NULL;
    berth_time deadline = berth_add(memo->draining_since, self->settings.drain_timeout);
    if (!manager_is_due(self, block && block->end ? MIN(deadline, block->end) : deadline)) return true;
    if (!memo->terminate_at)
        berth_log_at(self->plugin, BERTH_LOG_WARNING,
                     "instance %s was not drained in time, and is terminated all the same", instance->id);
    return false;
}

void release_terminate(source *from) {
    manager *self = from->self;
    berth_instance_list instances = source_machines(from), due = {0};
    bool has_work = g_hash_table_size(from->orphans);
    for (uint32_t i = 0; i < instances.count; i++) {
        berth_instance *instance = instances.items[i];
        if (instance->phase != BERTH_INSTANCE_PHASE_TERMINATING) continue;
        has_work = true;
        machine_memo *memo = machine_memo_of(self, instance);
        if (memo->terminating || awaits_drain(self, instance, memo) || !manager_is_due(self, memo->terminate_at))
            continue;
        memo->terminating = true;
        BERTH_PUSH(berth_scratch(self->plugin), due, instance);
    }
    if (!has_work) g_clear_pointer(&from->end_problem, g_free);
    const id_groups zones = machines_by_zone(self, &due, false);
    for (uint32_t i = 0; i < zones.count; i++)
        from->provider->terminate(from->provider, &zones.items[i], on_terminated, id_errand_new(from, &zones.items[i]));
}
