/* Works out what one pod asks for, as Kubernetes does: the larger of its containers with its sidecars and of any init
 * container with the sidecars before it, plus overhead. Sums are exact and rounded once. */
#include "formats/kubernetes/kubernetes.h"

typedef enum { ROLE_MAIN, ROLE_SIDECAR, ROLE_INIT } role;

typedef struct {
    const char *resource;
    quantity_exact running;  /* containers and sidecars */
    quantity_exact sidecars; /* those seen so far */
    quantity_exact starting; /* the most that an init container needs */
    quantity_exact overhead;
} demand;

/* The result is valid until the next call. */
static demand *demand_for(reader *r, GArray *demands, const node *entry) {
    node_warn_millibytes(r, entry, entry->key);
    for (guint i = 0; i < demands->len; i++) {
        demand *known = &g_array_index(demands, demand, i);
        if (g_str_equal(known->resource, entry->key)) return known;
    }
    if (demands->len == QUANTITY_MAX_RESOURCES)
        node_fail(r, entry, "a pod asks for more than %d resources", QUANTITY_MAX_RESOURCES);
    demand added = {.resource = node_resource(r, entry, entry->key)};
    g_array_append_val(demands, added);
    return &g_array_index(demands, demand, demands->len - 1);
}

static void add_request(reader *r, GArray *demands, const node *entry, role part) {
    demand *total = demand_for(r, demands, entry);
    quantity_exact request = node_quantity(r, entry);
    if (part == ROLE_INIT)
        total->starting = MAX(total->starting, total->sidecars + request);
    else
        total->running += request;
    if (part == ROLE_SIDECAR) total->sidecars += request;
}

static void check_limit(reader *r, const node *request, const node *limit, berth_pod_set *set) {
    if (request && limit && node_quantity(r, request) > node_quantity(r, limit) && !set->fault && !r->failed)
        set->fault = berth_format(r->arena, "it requests %s of %s, above its own limit of %s", request->text,
                                  request->key, limit->text);
}

static const node *resources_of(reader *r, const node *owner) {
    return node_warn_unknown(r, node_get(r, owner, "resources"), WORDS("requests", "limits", "claims"));
}

static void add_container(reader *r, GArray *demands, const node *container, role part, berth_pod_set *set) {
    const node *resources = resources_of(r, container);
    const node *requests = node_get(r, resources, "requests");
    NODE_EACH(r, request, node_entries(r, requests)) { add_request(r, demands, request, part); }
    NODE_EACH(r, limit, node_entries(r, node_get(r, resources, "limits"))) {
        const node *request = node_get(r, requests, limit->key);
        if (!request) add_request(r, demands, limit, part);
        check_limit(r, request, limit, set);
    }
}

static void apply_pod_level(reader *r, GArray *demands, const node *pod, berth_pod_set *set) {
    const node *resources = resources_of(r, pod);
    const node *limits = node_get(r, resources, "limits");
    NODE_EACH(r, request, node_entries(r, node_get(r, resources, "requests"))) {
        if (!g_strv_contains(WORDS("cpu", "memory"), request->key) && !g_str_has_prefix(request->key, "hugepages-")) {
            node_warn(r, request, "%.64s is ignored: a pod itself can request only cpu, memory and hugepages",
                      request->key);
            continue;
        }
        demand *total = demand_for(r, demands, request);
        total->running = total->starting = node_quantity(r, request);
        check_limit(r, request, node_get(r, limits, request->key), set);
    }
}

void manifest_pod_requests(reader *r, const node *pod, berth_pod_set *set) {
    g_autoptr(GArray) demands = g_array_new(FALSE, FALSE, sizeof(demand));
    NODE_EACH(r, container, node_items(r, node_get(r, pod, "containers"))) {
        add_container(r, demands, container, ROLE_MAIN, set);
    }
    NODE_EACH(r, container, node_items(r, node_get(r, pod, "initContainers"))) {
        bool sidecar = g_str_equal(node_text(r, node_get(r, container, "restartPolicy"), ""), "Always");
        add_container(r, demands, container, sidecar ? ROLE_SIDECAR : ROLE_INIT, set);
    }
    apply_pod_level(r, demands, pod, set);
    NODE_EACH(r, entry, node_entries(r, node_get(r, pod, "overhead"))) {
        demand_for(r, demands, entry)->overhead = node_quantity(r, entry);
    }
    for (guint i = 0; i < demands->len; i++) {
        const demand *total = &g_array_index(demands, demand, i);
        berth_amount amount = 0;
        if (!quantity_round(total->resource, MAX(total->running, total->starting) + total->overhead, &amount))
            node_fail(r, pod, "the pod's request for %s is too large", total->resource);
        BERTH_PUSH(r->arena, set->requests, (berth_named_amount){total->resource, amount});
    }
}
