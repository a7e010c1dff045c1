/* Follows Nodes and the pods on them. Changes only ask for a pass, so a burst costs one, and none is made unless Nodes,
 * pods and Jobs are all current: a server that is out of touch has not lost its Nodes. */
#include "nodes_view.h"

#include <berth/fleet.h>

/* A pass looks at every Node and pod, so a larger cluster waits longer for it. */
enum { LEAST_DELAY_MS = 100, OBJECTS_PER_MS = 50 };

void nodes_tend(kube_nodes *self) {
    berth_timer_within(self->next_pass,
                       LEAST_DELAY_MS +
                           (g_hash_table_size(self->nodes) + g_hash_table_size(self->pods)) / OBJECTS_PER_MS);
}

bool pod_is_foreign(const kube_nodes *self, const known_pod *pod) {
    return !pod->job || !self->hooks.manages(self->hooks.context, pod->job);
}

bool node_is_lost(const kube_nodes *self, const known_node *node) {
    if (node->is_ready) return false;
    berth_time left = self->grace - (g_get_monotonic_time() - node->unready_since) / 1000;
    if (left > 0) berth_timer_within(self->next_pass, left);
    return left <= 0;
}

/* Only its kubelet ends a pod that is being deleted, so one on a dead machine would hold its job's quota for ever. */
static void delete_stranded_pods(kube_nodes *self) {
    berth_arena *arena = berth_scratch(self->plugin);
    GHashTableIter each;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, self->pods); g_hash_table_iter_next(&each, NULL, &value);) {
        const known_pod *pod = value;
        const known_node *node =
            pod->is_admitted && pod->is_leaving ? g_hash_table_lookup(self->by_name, pod->node) : NULL;
        if (!node || !node_is_lost(self, node)) continue;
        json_auto_t *body = json_pack("{si s{ss}}", "gracePeriodSeconds", 0, "preconditions", "uid", pod->uid);
        const char *path = berth_format(arena, "/api/v1/namespaces/%s/pods/%s", api_escape(arena, pod->namespace_),
                                        api_escape(arena, pod->name));
        errand_run(self, pod->uid, berth_format(arena, "delete pod %s/%s", pod->namespace_, pod->name),
                   &(api_request){.method = "DELETE", .path = path, .body = body});
    }
}

static void make_pass(void *context) {
    kube_nodes *self = context;
    if (!mirror_is_current(self->node_mirror) || !mirror_is_current(self->pod_mirror) ||
        !self->hooks.knows_jobs(self->hooks.context))
        return;
    nodes_report(self);
    nodes_tend_pools(self);
    delete_stranded_pods(self);
}

static void on_node_removed(void *context, const char *uid, G_GNUC_UNUSED json_t *last) {
    kube_nodes *self = context;
    const known_node *known = g_hash_table_lookup(self->nodes, uid);
    if (known && known->instance && g_hash_table_lookup(self->by_instance, known->instance) == known)
        g_hash_table_remove(self->by_instance, known->instance);
    if (known && g_hash_table_lookup(self->by_name, known->name) == known)
        g_hash_table_remove(self->by_name, known->name);
    g_hash_table_remove(self->nodes, uid);
    errand_settle(self, uid);
    nodes_tend(self);
}

static void on_node_changed(void *context, const char *uid, json_t *object) {
    kube_nodes *self = context;
    const known_node *before = g_hash_table_lookup(self->nodes, uid);
    known_node *known = known_node_read(self->plugin, object);
    known->unready_since = before && !before->is_ready ? before->unready_since : g_get_monotonic_time();
    on_node_removed(self, uid, NULL);
    g_hash_table_replace(self->nodes, (char *)known->uid, known);
    g_hash_table_replace(self->by_name, (char *)known->name, known);
    if (known->instance) g_hash_table_replace(self->by_instance, (char *)known->instance, known);
}

static void on_pod_removed(void *context, const char *uid, G_GNUC_UNUSED json_t *last) {
    kube_nodes *self = context;
    g_hash_table_remove(self->pods, uid);
    errand_settle(self, uid);
    nodes_tend(self);
}

static void on_pod_changed(void *context, const char *uid, json_t *object) {
    kube_nodes *self = context;
    on_pod_removed(self, uid, NULL);
    known_pod *known = known_pod_read(self->plugin, object);
    g_hash_table_replace(self->pods, known->uid, known);
}

static void on_current(void *context, bool is_current) {
    if (is_current) nodes_tend(context);
}

kube_nodes *nodes_start(api *server, berth_time grace, const nodes_hooks *hooks) {
    kube_nodes *self = g_new(kube_nodes, 1);
    *self = (kube_nodes){.server = server,
                         .plugin = api_plugin(server),
                         .grace = grace,
                         .hooks = *hooks,
                         .nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, known_node_free),
                         .pods = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, known_pod_free),
                         .by_instance = g_hash_table_new(g_str_hash, g_str_equal),
                         .by_name = g_hash_table_new(g_str_hash, g_str_equal),
                         .next_pass = berth_timer_new(api_plugin(server), make_pass, self),
                         .errands = errands_new()};
    self->node_mirror = mirror_new(server, &(mirror_spec){.path = "/api/v1/nodes",
                                                          .changed = on_node_changed,
                                                          .removed = on_node_removed,
                                                          .current = on_current,
                                                          .context = self});
    self->pod_mirror = mirror_new(
        server, &(mirror_spec){.path = "/api/v1/pods",
                               .field_selector = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed",
                               .changed = on_pod_changed,
                               .removed = on_pod_removed,
                               .current = on_current,
                               .context = self});
    return self;
}

void nodes_stop(kube_nodes *self) {
    if (!self) return;
    mirror_free(self->node_mirror);
    mirror_free(self->pod_mirror);
    berth_timer_free(self->next_pass);
    g_hash_table_destroy(self->errands);
    g_hash_table_destroy(self->by_instance);
    g_hash_table_destroy(self->by_name);
    g_hash_table_destroy(self->nodes);
    g_hash_table_destroy(self->pods);
    g_free(self->told);
    g_free(self);
}

void nodes_synced(kube_nodes *self) {
    g_free(g_steal_pointer(&self->told));
    nodes_tend(self);
}

bool nodes_are_reported(const kube_nodes *self) { return self->is_reported; }

bool nodes_is_cordoned(const kube_nodes *self, const char *name) {
    const known_node *known = g_hash_table_lookup(self->by_name, name);
    return known && known->is_cordoned;
}

const char *nodes_kubernetes_name(const kube_nodes *self, const char *berth_name) {
    const berth_node *node = berth_find_node(berth_replica(self->plugin), berth_name);
    if (!node || !berth_node_pool(node)) return berth_name;
    const berth_instance *instance = berth_node_instance(node);
    const known_node *known = instance && instance->id ? g_hash_table_lookup(self->by_instance, instance->id) : NULL;
    return known ? known->name : NULL;
}
