/* Finds places for a job's pods: all of them or none. Equal pods are placed greedily, which finds room whenever there
 * is any. Unequal pod sets go from the largest to the smallest, which can miss a packing that exists. */
#include "model/state.h"

typedef struct {
    berth_pod pod;
    berth_assignment *given;
    double size;
} pod_group;

typedef struct {
    berth_state *state;
    berth_arena *arena;
    berth_placing how;
    BERTH_LIST(pod_group) groups;
    const char *label, *value; /* the domain that the pods are kept to, if `value` is set */
} placement;

/* The pods of a job can take `room` places among the nodes with one value of its topology label. */
typedef struct {
    const char *value;
    int64_t room;
} domain;

/* What would be left of the node, as fractions of its capacity. GPUs that the pod has no use for count too, and
 * most, so that it does not strand them. */
static double best_fit(G_GNUC_UNUSED void *context, const berth_node *node, const berth_pod *pod,
                       G_GNUC_UNUSED int64_t *device) {
    double left = 0;
    for (uint32_t i = 0; i < pod->needs.count; i++) {
        const berth_need *need = &pod->needs.items[i];
        left += (double)(berth_node_available(node, need->resource) - need->amount) /
                (double)node->capacity[need->resource];
    }
    return left + (double)(berth_node_available(node, node->gpu) - pod->gpu) / BERTH_DEVICE;
}

static int64_t fullest_device(const berth_node *node, berth_amount share) {
    int64_t best = NO_DEVICE;
    for (uint32_t i = 0; share && share < BERTH_DEVICE && i < node->devices.count; i++)
        if (node->devices.items[i] + share <= BERTH_DEVICE &&
            (best == NO_DEVICE || node->devices.items[i] > node->devices.items[best]))
            best = i;
    return best;
}

static berth_place *occupy(berth_node *node, const berth_pod *pod, int64_t shared, berth_arena *arena) {
    berth_place *place = berth_alloc(arena, sizeof *place);
    place->node = node->name;
    if (shared != NO_DEVICE) BERTH_PUSH(arena, place->devices, shared);
    for (uint32_t i = 0; i < node->devices.count && place->devices.count < pod_device_count(pod->gpu); i++)
        if (!node->devices.items[i]) BERTH_PUSH(arena, place->devices, i);
    spots taken = {0};
    spots_add_pod(&taken, node, pod, &place->devices, arena);
    for (uint32_t i = 0; i < taken.count; i++) trial_spot(&taken.items[i], 1);
    return place;
}

berth_place *berth_trial_place(berth_node *node, const berth_pod *pod, berth_arena *arena) {
    return occupy(node, pod, fullest_device(node, pod->gpu), arena);
}

static double rate(const placement *self, const berth_node *node, const berth_pod *pod, int64_t *device) {
    int64_t usual = *device = fullest_device(node, pod->gpu);
    double rating = self->how.rate(self->how.context, node, pod, device);
    bool valid = usual != NO_DEVICE && *device >= 0 && *device < node->devices.count &&
                 node->devices.items[*device] + pod->gpu <= BERTH_DEVICE;
    if (!valid) *device = usual;
    return rating;
}

static bool is_in_domain(const placement *self, const berth_node *node) {
    return !self->value || !g_strcmp0(berth_label_of(&node->spec->labels, self->label), self->value);
}

/* `taken`, unless NULL, holds nodes to pass over. */
static berth_node *best_node(const placement *self, const berth_pod *pod, GHashTable *taken) {
    node_table *nodes = &self->state->nodes;
    berth_node *best = NULL;
    double best_rating = 0;
    int64_t device = 0;
    index_refresh(nodes);
    for (guint i = 0; i < nodes->bins->len; i++) {
        node_bin *bin = nodes->bins->pdata[i];
        berth_node *node = bin_next(nodes, bin, 0);
        if (!berth_node_room(node, pod, false) || !node_kind_suits(node, pod)) continue;
        int dearer = best ? node_cost(node) - node_cost(best) : -1;
        if (dearer > 0) continue;
        double rating = rate(self, node, pod, &device);
        if (!dearer && rating > best_rating) continue;
        while (node && (!node_selected(node, pod->set) || !is_in_domain(self, node) ||
                        (taken && g_hash_table_contains(taken, node))))
            node = bin_next(nodes, bin, node->index + 1);
        if (!node || (!dearer && rating == best_rating && node->index > best->index)) continue;
        best = node;
        best_rating = rating;
    }
    return best;
}

static bool place_group(const placement *self, const pod_group *group) {
    group->given->places = (berth_place_list){0};
    g_autoptr(GHashTable) taken = group->pod.spec->apart ? g_hash_table_new(NULL, NULL) : NULL;
    for (int64_t i = 0; i < group->given->count; i++) {
        berth_node *node = best_node(self, &group->pod, taken);
        int64_t device = NO_DEVICE;
        if (!node) return false;
        if (taken) g_hash_table_add(taken, node);
        if (group->pod.gpu) rate(self, node, &group->pod, &device);
        BERTH_PUSH(self->arena, group->given->places, occupy(node, &group->pod, device, self->arena));
    }
    return true;
}

static bool place_groups(const placement *self) {
    size_t mark = berth_trial_mark(self->state);
    for (uint32_t i = 0; i < self->groups.count; i++) {
        if (place_group(self, &self->groups.items[i])) continue;
        berth_trial_undo(self->state, mark);
        return false;
    }
    return true;
}

static int tightest_first(gconstpointer a, gconstpointer b) {
    const domain *x = a, *y = b;
    return x->room != y->room ? (x->room > y->room) - (x->room < y->room) : strcmp(x->value, y->value);
}

/* The domains that have room for the group, of which there is one, with no value, if there is no label. */
static GArray *domains_for(const berth_state *state, const pod_group *group, const char *label, bool empty) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(domain));
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    const berth_nodes *nodes = berth_flavor_nodes(state, group->pod.backed.items[0]);
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_node *node = nodes->items[i];
        domain here = {label ? berth_label_of(&node->spec->labels, label) : "",
                       berth_node_room(node, &group->pod, empty)};
        if (!here.value || !here.room || !berth_node_suits(node, &group->pod)) continue;
        guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, here.value));
        if (position) {
            g_array_index(found, domain, position - 1).room += here.room;
        } else {
            g_array_append_val(found, here);
            g_hash_table_insert(positions, (char *)here.value, GUINT_TO_POINTER(found->len));
        }
    }
    for (guint i = found->len; i-- > 0;)
        if (g_array_index(found, domain, i).room < group->given->count) g_array_remove_index_fast(found, i);
    g_array_sort(found, tightest_first);
    return found;
}

static bool place_in_one_domain(placement *self) {
    g_autoptr(GArray) domains = domains_for(self->state, &self->groups.items[0], self->label, false);
    for (guint i = 0; i < domains->len; i++) {
        self->value = g_array_index(domains, domain, i).value;
        if (place_groups(self)) return true;
    }
    self->value = NULL;
    return false;
}

double berth_pod_size(const berth_state *state, const berth_pod *pod) {
    double size = 0;
    for (uint32_t i = 0; i < pod->needs.count; i++) {
        berth_amount total = berth_total_capacity(state, pod->needs.items[i].resource);
        size = MAX(size, (double)pod->needs.items[i].amount / (double)MAX(1, total));
    }
    return size;
}

static int largest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const pod_group *x = a, *y = b;
    return (x->size < y->size) - (x->size > y->size);
}

static placement prepare(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena,
                         berth_assignment_list *copies) {
    const berth_job_spec *spec = berth_job_wants(job);
    placement self = {.state = job->state, .arena = arena, .how.rate = best_fit, .label = spec->topology};
    for (uint32_t i = 0; i < MIN(pod_sets->count, spec->pod_sets.count); i++) {
        berth_assignment *given = BERTH_ADD(arena, *copies);
        *given = (berth_assignment){.count = pod_sets->items[i]->count, .flavors = pod_sets->items[i]->flavors};
        berth_pod pod = berth_pod_of(job->state, spec, spec->pod_sets.items[i], given, arena);
        if (pod.backed.count && given->count)
            BERTH_PUSH(arena, self.groups, (pod_group){pod, given, berth_pod_size(job->state, &pod)});
    }
    if (self.groups.count > 1)
        g_qsort_with_data(self.groups.items, (int)self.groups.count, sizeof(pod_group), largest_first, NULL);
    return self;
}

bool berth_place_job(const berth_job *job, const berth_assignment_list *pod_sets, const berth_placing *how,
                     berth_arena *arena, berth_assignment_list *placed) {
    berth_assignment_list copies = {0};
    placement self = prepare(job, pod_sets, arena, &copies);
    if (how && how->rate) self.how = *how;
    bool confined = self.label && self.groups.count;
    bool found = (confined && place_in_one_domain(&self)) ||
                 (!(confined && berth_job_wants(job)->topology_required) && place_groups(&self));
    if (found) *placed = copies;
    return found;
}

bool berth_could_place(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena) {
    berth_assignment_list copies = {0};
    placement self = prepare(job, pod_sets, arena, &copies);
    for (uint32_t i = 0; i < self.groups.count; i++) {
        g_autoptr(GArray) domains = domains_for(job->state, &self.groups.items[i],
                                                berth_job_wants(job)->topology_required ? self.label : NULL, true);
        if (!domains->len) return false;
    }
    return true;
}
