/* One node: what it has, what a pod takes of it, and how many pods it has room for. */
#include "model/core/state.h"

const berth_node_spec *berth_node_config(const berth_node *node) { return node->spec; }

berth_node_state berth_node_status(const berth_node *node) {
    if (!node->spec) return BERTH_NODE_STATE_LOST;
    const berth_node_state said = MAX(node->marked, node->spec->state);
    return node->out_of_reach || node->closure ? MAX(said, BERTH_NODE_STATE_DRAINED) : said;
}

/* A name may leave out the domain that the other has. */
static bool names_machine(const char *name, const char *machine) {
    if (!name || !machine) return false;
    const size_t common = MIN(strlen(name), strlen(machine));
    const char next = (name[common] ? name : machine)[common];
    return g_str_equal(name, "localhost") || (!g_ascii_strncasecmp(name, machine, common) && (!next || next == '.'));
}

bool berth_node_is_local(const berth_node *node) {
    const char *machine = node->state->machine;
    return !g_strcmp0(node->spec->source, LOCAL_SOURCE) || names_machine(node->name, machine) ||
           names_machine(berth_label_of(&node->spec->labels, "kubernetes.io/hostname"), machine);
}

berth_amount berth_node_capacity(const berth_node *node, berth_resource resource) {
    return resource == BERTH_NO_RESOURCE ? 0 : node->capacity[resource];
}

berth_amount berth_node_available(const berth_node *node, berth_resource resource) {
    return resource == BERTH_NO_RESOURCE ? 0 : node->capacity[resource] - node->used[resource];
}

const berth_integers *berth_node_devices(const berth_node *node) { return &node->devices; }

uint32_t berth_node_position(const berth_node *node) { return node->index; }

const berth_jobs *berth_node_jobs(const berth_node *node) { return &node->jobs; }

static bool has(const berth_strings *names, const char *name) {
    for (uint32_t i = 0; i < names->count; i++)
        if (names->items[i] == name || g_str_equal(names->items[i], name)) return true;
    return false;
}

static void add_need(berth_pod *pod, const berth_state *state, const char *name) {
    berth_resource resource = berth_find_resource(state, name);
    bool known = resource != BERTH_NO_RESOURCE;
    const berth_amount *amount = berth_amount_of(&pod->set->requests, name);
    if (!amount || !*amount || (known ? resource == state->nodes.pods : g_str_equal(name, "pods"))) return;
    pod->needs.items[pod->needs.count++] = (berth_need){resource, *amount};
    if (known ? state->nodes.resources.items[resource].is_gpu : berth_resource_is_gpu(name)) pod->gpu = *amount;
}

berth_pod berth_pod_of(const berth_state *state, const berth_job_spec *spec, const berth_pod_set *set,
                       const berth_assignment *given, berth_arena *arena) {
    berth_pod pod = {.spec = spec, .set = set, .flavors = &given->flavors};
    const node_flavor *flavor = NULL;
    for (uint32_t i = 0; i < given->flavors.count; i++) {
        const berth_label *choice = &given->flavors.items[i];
        if (!flavor || !g_str_equal(flavor->name, choice->value)) flavor = nodes_of_flavor(state, choice->value);
        if (!flavor) continue;
        if (!pod.backed.count) {
            pod.needs.capacity = given->flavors.count + 1;
            pod.needs.items = berth_alloc(arena, pod.needs.capacity * sizeof *pod.needs.items);
        }
        if (!has(&pod.backed, flavor->name)) BERTH_PUSH(arena, pod.backed, flavor->name);
        add_need(&pod, state, choice->name);
    }
    if (pod.backed.count && state->nodes.pods != BERTH_NO_RESOURCE)
        BERTH_PUSH(arena, pod.needs, (berth_need){state->nodes.pods, 1});
    return pod;
}

bool berth_needs_places(const berth_state *state, const berth_assignment_list *pod_sets) {
    for (uint32_t i = 0; state->nodes.all.count && i < pod_sets->count; i++)
        for (uint32_t k = 0; pod_sets->items[i]->count && k < pod_sets->items[i]->flavors.count; k++)
            if (berth_flavor_nodes(state, pod_sets->items[i]->flavors.items[k].value)->count) return true;
    return false;
}

bool node_kind_suits(const berth_node *node, const berth_pod *pod) {
    if (!node->kind || (node->pool && !node_is_available(node, pod->spec))) return false;
    if (node->calendar.count && node_barred_by(node, pod->spec)) return false;
    for (uint32_t i = 0; i < pod->backed.count; i++)
        if (!has(&node->flavors, pod->backed.items[i])) return false;
    return !node->spec->taints.count || node_tolerated(node, pod);
}

bool berth_node_suits(const berth_node *node, const berth_pod *pod) {
    return node_kind_suits(node, pod) && node_selected(node, pod->set);
}

bool berth_node_is_selected(const berth_node *node, const berth_pod_set *set) { return node_selected(node, set); }

/* A share sits on one GPU, and never combines what is left of two. */
static int64_t device_room(const berth_node *node, berth_amount gpu, bool empty) {
    int64_t room = 0;
    for (uint32_t i = 0; i < node->devices.count; i++) {
        berth_amount left = BERTH_DEVICE - (empty ? 0 : node->devices.items[i]);
        if (left > 0) room += gpu >= BERTH_DEVICE ? left / BERTH_DEVICE : left / gpu;
    }
    return gpu > BERTH_DEVICE ? room / pod_device_count(gpu) : room;
}

int64_t berth_node_room(const berth_node *node, const berth_pod *pod, bool empty) {
    int64_t room = pod->spec && pod->spec->apart ? 1 : INT32_MAX;
    for (uint32_t i = 0; i < pod->needs.count; i++) {
        const berth_need *need = &pod->needs.items[i];
        berth_amount left =
            empty ? berth_node_capacity(node, need->resource) : berth_node_available(node, need->resource);
        if (left < need->amount) return 0;
        room = MIN(room, left / need->amount);
    }
    int64_t on_devices = pod->gpu ? device_room(node, pod->gpu, empty) : room;
    return MIN(room, on_devices);
}

void index_mark(berth_node *node) {
    if (!node->stale) g_ptr_array_add(node->state->nodes.stale, node);
    node->stale = true;
}

static berth_amount *usage_at(const spot *where) {
    return where->device == NO_DEVICE ? &where->node->used[where->resource]
                                      : &where->node->devices.items[where->device];
}

/* The sum wraps rather than stops, so that taking an amount off again is always exact. */
void spot_charge(const spot *where, int sign) {
    berth_amount *used = usage_at(where);
    *used = (berth_amount)((uint64_t)*used + (uint64_t)(sign * where->amount));
    index_mark(where->node);
}

bool spot_is_within(const spot *where) {
    berth_amount used = *usage_at(where);
    return used >= 0 && used <= (where->device == NO_DEVICE ? where->node->capacity[where->resource] : BERTH_DEVICE);
}

void spots_add_pod(spots *list, berth_node *node, const berth_pod *pod, const berth_integers *devices,
                   berth_arena *arena) {
    if (!list->capacity && !list->count) {
        list->capacity = pod->needs.count + devices->count;
        list->items = berth_alloc(arena, list->capacity * sizeof *list->items);
    }
    for (uint32_t i = 0; i < pod->needs.count; i++)
        if (pod->needs.items[i].resource != BERTH_NO_RESOURCE)
            BERTH_PUSH(arena, *list, (spot){node, pod->needs.items[i].resource, NO_DEVICE, pod->needs.items[i].amount});
    for (uint32_t i = 0; i < devices->count; i++)
        if (devices->items[i] < node->devices.count)
            BERTH_PUSH(arena, *list, (spot){node, node->gpu, (int32_t)devices->items[i], MIN(pod->gpu, BERTH_DEVICE)});
}

spots spots_of(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena) {
    const berth_job_spec *spec = berth_job_wants(job);
    const berth_pod_set_list *wanted = &spec->pod_sets;
    spots list = {0};
    for (uint32_t i = 0; i < MIN(pod_sets->count, wanted->count); i++) {
        const berth_assignment *given = pod_sets->items[i];
        if (!given->places.count) continue;
        berth_pod pod = berth_pod_of(job->state, spec, wanted->items[i], given, arena);
        for (uint32_t k = 0; k < given->places.count; k++) {
            berth_node *node = berth_find_node(job->state, given->places.items[k]->node);
            if (node) spots_add_pod(&list, node, &pod, &given->places.items[k]->devices, arena);
        }
    }
    return list;
}
