/* Takes the machines of pools into and out of the cluster. A Node is marked before its machine is confirmed; it is
 * cordoned, emptied and deleted, in that order, before its machine is reported drained. Each step is judged from what
 * the server shows, so any may be repeated, and each request names the uid, since EC2 reuses the names of Nodes. */
#include "nodes_view.h"

#include <berth/fleet.h>
#include <berth/nodes.h>

typedef struct {
    kube_nodes *self;
    berth_arena *arena;
    berth_instance_list reports;
    GHashTable *known;    /* the Nodes of known machines */
    GHashTable *draining; /* by name: the Nodes that are cordoned and still Ready */
} pass;

static const char *path_of(const pass *p, const known_node *node) {
    return berth_format(p->arena, "/api/v1/nodes/%s", api_escape(p->arena, node->name));
}

static void patch(const pass *p, const known_node *node, const berth_instance *instance, bool cordon) {
    json_auto_t *body =
        json_pack("{s{ss s{ss}}}", "metadata", "uid", node->uid, "annotations", POOL_NODE_MARK, instance->node);
    if (cordon) json_object_set_new(body, "spec", json_pack("{sb}", "unschedulable", 1));
    errand_run(
        p->self, node->uid, berth_format(p->arena, "%s Node %s", cordon ? "cordon" : "annotate", node->name),
        &(api_request){.method = "PATCH", .path = path_of(p, node), .content_type = API_MERGE_PATCH, .body = body});
}

static void delete_node(const pass *p, const known_node *node) {
    json_auto_t *body = json_pack("{s{ss}}", "preconditions", "uid", node->uid);
    errand_run(p->self, node->uid, berth_format(p->arena, "delete Node %s", node->name),
               &(api_request){.method = "DELETE", .path = path_of(p, node), .body = body});
}

static void evict(const pass *p, const known_pod *pod) {
    json_auto_t *body = json_pack("{ss ss s{ss} s{s{ss}}}", "apiVersion", "policy/v1", "kind", "Eviction", "metadata",
                                  "name", pod->name, "deleteOptions", "preconditions", "uid", pod->uid);
    const char *path = berth_format(p->arena, "/api/v1/namespaces/%s/pods/%s/eviction",
                                    api_escape(p->arena, pod->namespace_), api_escape(p->arena, pod->name));
    errand_run(p->self, pod->uid, berth_format(p->arena, "evict pod %s/%s", pod->namespace_, pod->name),
               &(api_request){.method = "POST", .path = path, .body = body});
}

static berth_instance *report(pass *p, const berth_instance *known, berth_instance_phase phase) {
    berth_instance *made = BERTH_ADD(p->arena, p->reports);
    *made = (berth_instance){.node = known->node, .phase = phase, .id = known->id};
    return made;
}

/* The pods of a Node that is not Ready are not waited for, since nothing is there to end them. */
static void tend_leaving(pass *p, const berth_instance *instance, const known_node *node) {
    if (!node) {
        if (instance->needs_drain && !instance->drained)
            report(p, instance, BERTH_INSTANCE_PHASE_TERMINATING)->drained = true;
    } else if (!node->is_cordoned || !node->is_marked) {
        patch(p, node, instance, true);
    } else if (node->is_ready) {
        g_hash_table_insert(p->draining, (char *)node->name, (void *)node);
    } else {
        delete_node(p, node);
    }
}

static berth_amount left_for_jobs(const pass *p, const known_node *node, const char *resource) {
    const berth_amount *allocatable = berth_amount_of(&node->spec->capacity, resource);
    berth_amount left = allocatable ? *allocatable : 0;
    GHashTableIter each;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, p->self->pods); g_hash_table_iter_next(&each, NULL, &value);) {
        const known_pod *pod = value;
        for (guint i = 0; pod->is_fixture && g_str_equal(pod->node, node->name) && i < pod->requests->len; i++) {
            const berth_named_amount *request = &g_array_index(pod->requests, berth_named_amount, i);
            if (g_str_equal(request->name, resource)) left = MAX(0, left - request->value);
        }
    }
    return left;
}

/* Devices are not compared, since a Node lists them only some time after it is Ready. */
static void confirm(pass *p, const berth_instance *instance, const known_node *node) {
    static const char *const resources[] = {"cpu", "memory"};
    const berth_node *ours = berth_find_node(berth_replica(p->self->plugin), instance->node);
    report(p, instance, BERTH_INSTANCE_PHASE_READY)->needs_drain = true;
    for (size_t i = 0; ours && node->spec && i < G_N_ELEMENTS(resources); i++) {
        const berth_amount *offered = berth_amount_of(&berth_node_config(ours)->capacity, resources[i]);
        const berth_amount left = left_for_jobs(p, node, resources[i]);
        if (offered && left < *offered)
            berth_log_at(p->self->plugin, BERTH_LOG_WARNING,
                         "Node %s leaves jobs only %s=%s, less than pool %s offers; set that in the pool's capacity",
                         node->name, resources[i], berth_amount_text(p->arena, resources[i], left), instance->pool);
    }
}

static void tend_machine(pass *p, const berth_instance *instance, const known_node *node) {
    if (instance->phase == BERTH_INSTANCE_PHASE_TERMINATING)
        tend_leaving(p, instance, node);
    else if (instance->phase == BERTH_INSTANCE_PHASE_READY && (!node || node_is_lost(p->self, node)))
        report(p, instance, BERTH_INSTANCE_PHASE_TERMINATING)->reason =
            node ? berth_format(p->arena, "its Node %s is no longer Ready", node->name) : "its Node was deleted";
    else if (node && !node->is_marked)
        patch(p, node, instance, false);
    else if (instance->phase == BERTH_INSTANCE_PHASE_RUNNING && node && node->is_ready && !node->is_cordoned)
        confirm(p, instance, node);
    else if (instance->phase == BERTH_INSTANCE_PHASE_READY && node && node->is_cordoned != instance->cordoned)
        report(p, instance, BERTH_INSTANCE_PHASE_READY)->cordoned = node->is_cordoned;
}

/* Berth's own pods go when their Jobs are suspended; an eviction would count against the Job's backoffLimit. */
static void empty_and_delete(const pass *p) {
    g_autoptr(GHashTable) occupied = g_hash_table_new(NULL, NULL);
    GHashTableIter each;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, p->self->pods); g_hash_table_iter_next(&each, NULL, &value);) {
        const known_pod *pod = value;
        known_node *node = g_hash_table_lookup(p->draining, pod->node);
        if (!node || pod->is_fixture) continue;
        g_hash_table_add(occupied, node);
        if (!pod->is_leaving && pod_is_foreign(p->self, pod)) evict(p, pod);
    }
    for (g_hash_table_iter_init(&each, p->draining); g_hash_table_iter_next(&each, NULL, &value);)
        if (!g_hash_table_contains(occupied, value)) delete_node(p, value);
}

/* These are of machines that ended before their drain did. One that is Ready may be another host's. */
static void delete_leftovers(const pass *p) {
    GHashTableIter each;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, p->self->nodes); g_hash_table_iter_next(&each, NULL, &value);) {
        const known_node *node = value;
        if (node->is_marked && !node->is_ready && !g_hash_table_contains(p->known, node)) delete_node(p, node);
    }
}

/* A machine whose pool is gone is taken for ours if its Node bears the mark. */
static bool is_ours(const kube_nodes *self, const berth_instance *instance, const known_node *node) {
    const berth_pool_spec *pool = berth_find_pool(berth_replica(self->plugin), instance->pool);
    return pool ? berth_executes_flavor(self->plugin, pool->flavor) : node && node->is_marked;
}

/* A report that is lost is made again by the pass after `synced`. */
void nodes_tend_pools(kube_nodes *self) {
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) draining = g_hash_table_new(g_str_hash, g_str_equal);
    pass p = {.self = self, .arena = berth_scratch(self->plugin), .known = known, .draining = draining};
    berth_instance_list instances = berth_all_instances(berth_replica(self->plugin), p.arena);
    for (uint32_t i = 0; i < instances.count; i++) {
        const berth_instance *instance = instances.items[i];
        if (!instance->id) continue;
        known_node *node = g_hash_table_lookup(self->by_instance, instance->id);
        if (node) g_hash_table_add(known, node);
        if (is_ours(self, instance, node)) tend_machine(&p, instance, node);
    }
    if (g_hash_table_size(draining)) empty_and_delete(&p);
    delete_leftovers(&p);
    if (p.reports.count)
        berth_request(self->plugin, BERTH_REQUEST_INSTANCE_REPORT,
                      &(berth_request_instance_report){.instances = p.reports}, NULL, NULL);
}
