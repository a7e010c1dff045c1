/* Keeps a gang from paying for part of its machines while it waits for the rest. A gang is followed from its first
 * launch until every node of it has a machine, or those launched for it are released. */
#include "manager.h"

typedef struct {
    berth_job_id job;
    GHashTable *nodes;      /* the names of those launched for it */
    berth_time short_since; /* when it was first seen with only some of them, or 0 */
} gang;

berth_strings gang_nodes(const berth_job *job, berth_arena *arena) {
    berth_strings names = {0};
    if (!job || berth_job_status(job) != BERTH_JOB_STATE_PROVISIONING) return names;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    berth_assignment_list sets = berth_job_assignments(job, arena);
    for (uint32_t i = 0; i < sets.count; i++)
        for (uint32_t k = 0; k < sets.items[i]->places.count; k++) {
            const char *name = sets.items[i]->places.items[k]->node;
            if (g_hash_table_add(seen, (char *)name)) BERTH_PUSH(arena, names, name);
        }
    return names.count > 1 ? names : (berth_strings){0};
}

void gang_free(void *memo) {
    g_hash_table_destroy(((gang *)memo)->nodes);
    g_free(memo);
}

void gangs_note(manager *self, const berth_job *job, const char *node) {
    berth_job_id id = berth_job_number(job);
    gang *memo = g_hash_table_lookup(self->gangs, &id);
    if (!memo) {
        memo = g_new(gang, 1);
        *memo = (gang){.job = id, .nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
        g_hash_table_insert(self->gangs, &memo->job, memo);
    }
    g_hash_table_add(memo->nodes, g_strdup(node));
}

/* After a restart, a machine that is younger than the gang's admission is taken to have been launched for it. */
static void recall(manager *self) {
    berth_instance_list instances = held_instances(self);
    for (uint32_t i = 0; i < instances.count; i++) {
        const berth_instance *instance = instances.items[i];
        const berth_node *node = berth_find_node(self->state, instance->node);
        for (uint32_t k = 0; node && k < berth_node_jobs(node)->count; k++) {
            const berth_job *job = berth_node_jobs(node)->items[k];
            if (berth_job_status(job) == BERTH_JOB_STATE_PROVISIONING && instance->launched >= berth_job_admitted(job))
                gangs_note(self, job, instance->node);
        }
    }
}

static bool is_complete(const manager *self, const berth_strings *names) {
    for (uint32_t i = 0; i < names->count; i++) {
        const berth_node *node = berth_find_node(self->state, names->items[i]);
        if (node && berth_node_pool(node) && !instance_is_alive(berth_node_instance(node))) return false;
    }
    return true;
}

static bool holds(const berth_node *node, const berth_job *job) {
    for (uint32_t i = 0; i < berth_node_jobs(node)->count; i++)
        if (berth_node_jobs(node)->items[i] == job) return true;
    return false;
}

/* Returns whether there is nothing more to follow. Terminating a machine under the gang evicts it. */
static gboolean tend(void *key G_GNUC_UNUSED, void *value, void *context) {
    manager *self = context;
    gang *memo = value;
    berth_arena *arena = berth_scratch(self->plugin);
    const berth_job *job = berth_find_job(self->state, memo->job);
    bool waits = job && berth_job_status(job) == BERTH_JOB_STATE_PROVISIONING;
    const char *reason = berth_format(arena, "job %" G_GINT64_FORMAT " did not get all of its machines", memo->job);
    berth_instance_list left = {0}, held = {0};
    GHashTableIter each;
    void *name = NULL;
    for (g_hash_table_iter_init(&each, memo->nodes); g_hash_table_iter_next(&each, &name, NULL);) {
        const berth_node *node = berth_find_node(self->state, name);
        const berth_instance *instance = node ? berth_node_instance(node) : NULL;
        if (instance && instance->phase == BERTH_INSTANCE_PHASE_LAUNCHING) continue;
        bool is_held = node && holds(node, job);
        if (instance_is_alive(instance) && !node_is_kept(self, node) && berth_node_jobs(node)->count == is_held)
            report_add(self, is_held ? &held : &left, instance, BERTH_INSTANCE_PHASE_TERMINATING, reason);
        if (!is_held) g_hash_table_iter_remove(&each);
    }
    reports_send(self, &left, true);
    berth_strings names = gang_nodes(job, arena);
    if ((waits && is_complete(self, &names)) || (job && berth_job_status(job) == BERTH_JOB_STATE_RUNNING)) return true;
    if (!waits || !held.count)
        memo->short_since = 0;
    else if (!memo->short_since)
        memo->short_since = berth_now(self->plugin);
    if (memo->short_since && manager_is_due(self, berth_add(memo->short_since, self->settings.gang_timeout)))
        reports_send(self, &held, false);
    return !g_hash_table_size(memo->nodes);
}

void gangs_tend(manager *self) {
    if (!self->has_polled) recall(self);
    g_hash_table_foreach_remove(self->gangs, tend, self);
}
