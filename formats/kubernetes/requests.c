/* Works out what one pod asks for, as Kubernetes does: the larger of its containers with its sidecars and of any init
 * container with the sidecars before it, plus overhead. Sums are exact and rounded once. */
#include "formats/kubernetes/kinds.h"

typedef enum { ROLE_MAIN, ROLE_SIDECAR, ROLE_INIT } role;

typedef struct {
    const char *resource;
    quantity_exact running;  /* containers and sidecars */
    quantity_exact sidecars; /* those seen so far */
    quantity_exact starting; /* the most that an init container needs */
    quantity_exact overhead;
} demand;

/* The result is valid until the next call. */
static demand *demand_for(reader *r, GArray *demands, const datum *entry) {
    datum_warn_millibytes(r, entry, entry->key);
    for (guint i = 0; i < demands->len; i++) {
        demand *known = &g_array_index(demands, demand, i);
        if (g_str_equal(known->resource, entry->key)) return known;
    }
    if (demands->len == QUANTITY_MAX_RESOURCES)
        datum_fail(r, entry, "a pod asks for more than %d resources", QUANTITY_MAX_RESOURCES);
    demand added = {.resource = datum_resource(r, entry, entry->key)};
    g_array_append_val(demands, added);
    return &g_array_index(demands, demand, demands->len - 1);
}

static void add_request(reader *r, GArray *demands, const datum *entry, role part) {
    demand *total = demand_for(r, demands, entry);
    quantity_exact request = datum_quantity(r, entry);
    if (part == ROLE_INIT)
        total->starting = MAX(total->starting, total->sidecars + request);
    else
        total->running += request;
    if (part == ROLE_SIDECAR) total->sidecars += request;
}

static void check_limit(reader *r, const datum *request, const datum *limit, berth_pod_set *set) {
    if (request && limit && datum_quantity(r, request) > datum_quantity(r, limit) && !set->fault && !r->failed)
        set->fault = berth_format(r->arena, "it requests %s of %s, above its own limit of %s", request->text,
                                  request->key, limit->text);
}

static const datum *resources_of(reader *r, const datum *owner) {
    return datum_warn_unknown(r, datum_get(r, owner, "resources"), WORDS("requests", "limits", "claims"));
}

static void add_container(reader *r, GArray *demands, const datum *container, role part, berth_pod_set *set) {
    const datum *resources = resources_of(r, container);
    const datum *requests = datum_get(r, resources, "requests");
    DATUM_EACH(r, request, datum_entries(r, requests)) { add_request(r, demands, request, part); }
    DATUM_EACH(r, limit, datum_entries(r, datum_get(r, resources, "limits"))) {
        const datum *request = datum_get(r, requests, limit->key);
        if (!request) add_request(r, demands, limit, part);
        check_limit(r, request, limit, set);
    }
}

static bool is_pod_level(const char *resource) {
    return g_strv_contains(WORDS("cpu", "memory"), resource) || g_str_has_prefix(resource, "hugepages-");
}

/* A pod's own limit stands for its request, unless its containers ask for that resource and it can be overcommitted. */
static void apply_pod_level(reader *r, GArray *demands, const datum *pod, berth_pod_set *set) {
    const datum *resources = resources_of(r, pod);
    const datum *limits = datum_get(r, resources, "limits");
    DATUM_EACH(r, limit, datum_entries(r, limits)) {
        if (!is_pod_level(limit->key)) continue;
        const guint known = demands->len;
        demand *total = demand_for(r, demands, limit);
        if (demands->len > known || g_str_has_prefix(limit->key, "hugepages-"))
            total->running = total->starting = datum_quantity(r, limit);
    }
    DATUM_EACH(r, request, datum_entries(r, datum_get(r, resources, "requests"))) {
        if (!is_pod_level(request->key)) {
            datum_warn(r, request, "%.64s is ignored: a pod itself can request only cpu, memory and hugepages",
                       request->key);
            continue;
        }
        demand *total = demand_for(r, demands, request);
        total->running = total->starting = datum_quantity(r, request);
        check_limit(r, request, datum_get(r, limits, request->key), set);
    }
}

void manifest_pod_requests(reader *r, const datum *pod, berth_pod_set *set) {
    g_autoptr(GArray) demands = g_array_new(FALSE, FALSE, sizeof(demand));
    DATUM_EACH(r, container, datum_items(r, datum_get(r, pod, "containers"))) {
        add_container(r, demands, container, ROLE_MAIN, set);
    }
    DATUM_EACH(r, container, datum_items(r, datum_get(r, pod, "initContainers"))) {
        bool sidecar = g_str_equal(datum_text(r, datum_get(r, container, "restartPolicy"), ""), "Always");
        add_container(r, demands, container, sidecar ? ROLE_SIDECAR : ROLE_INIT, set);
    }
    apply_pod_level(r, demands, pod, set);
    DATUM_EACH(r, entry, datum_entries(r, datum_get(r, pod, "overhead"))) {
        demand_for(r, demands, entry)->overhead = datum_quantity(r, entry);
    }
    for (guint i = 0; i < demands->len; i++) {
        const demand *total = &g_array_index(demands, demand, i);
        berth_amount amount = 0;
        if (!quantity_round(total->resource, MAX(total->running, total->starting) + total->overhead, &amount))
            datum_fail(r, pod, "the pod's request for %s is too large", total->resource);
        BERTH_PUSH(r->arena, set->requests, (berth_named_amount){total->resource, amount});
    }
}
