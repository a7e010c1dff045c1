/* Finds places for a job's pods: all of them or none. Equal pods are placed greedily, which finds room whenever there
 * is any. Unequal pod sets go from the largest to the smallest, which can miss a packing that exists. */
#include "model/core/nodes/place.h"

#include <stdlib.h>

/* So few nodes are rated one by one sooner than they are found among the members of bins. */
enum { FEW_NODES = 64 };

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

/* The search for the node that one pod goes to. */
typedef struct {
    const placement *placement;
    const berth_pod *pod;
    GHashTable *taken;               /* unless NULL, nodes to pass over */
    const berth_selector *preferred; /* unless NULL, what they must match */
    berth_node *best;
    double rating;
    int64_t cost;
} contest;

static bool is_eligible(const contest *self, berth_node *node) {
    return node_selected(node, self->pod->set) && is_in_domain(self->placement, node) &&
           (!self->preferred || node_matches(self->preferred, node->spec)) &&
           !(self->taken && g_hash_table_contains(self->taken, node));
}

/* The nodes must be alike, have room and be in descending order. */
static void enter(contest *self, berth_node *const *alike, uint32_t count) {
    const int64_t cost = place_cost(alike[count - 1], self->pod);
    const int64_t dearer = self->best ? cost - self->cost : -1;
    if (dearer > 0) return;
    int64_t device = 0;
    double rating = rate(self->placement, alike[count - 1], self->pod, &device);
    if (!dearer && rating > self->rating) return;
    uint32_t limit = !dearer && rating == self->rating ? self->best->index : UINT32_MAX;
    for (uint32_t i = count; i-- > 0 && alike[i]->index < limit;) {
        if (!is_eligible(self, alike[i])) continue;
        self->best = alike[i];
        self->rating = rating;
        self->cost = cost;
        return;
    }
}

static bool enter_bin(void *context, const node_bin *bin) {
    enter(context, bin->members.items, bin->members.count);
    return true;
}

/* `likely` includes every node that is eligible. */
static berth_node *best_node(contest self, const berth_nodes *likely) {
    berth_state *state = self.placement->state;
    if (likely->count > FEW_NODES || likely->count == state->nodes.all.count) {
        bins_with_room(state, self.pod, enter_bin, &self);
        return self.best;
    }
    for (uint32_t i = 0; i < likely->count; i++)
        if (berth_node_room(likely->items[i], self.pod, false) && node_kind_suits(likely->items[i], self.pod))
            enter(&self, &likely->items[i], 1);
    return self.best;
}

static void place_on(const placement *self, const pod_group *group, berth_node *node) {
    int64_t device = NO_DEVICE;
    if (group->pod.gpu) rate(self, node, &group->pod, &device);
    BERTH_PUSH(self->arena, group->given->places, occupy(node, &group->pod, device, self->arena));
}

static bool place_group(const placement *self, const pod_group *group) {
    group->given->places = (berth_place_list){0};
    g_autoptr(GHashTable) taken = group->pod.spec->apart ? g_hash_table_new(NULL, NULL) : NULL;
    berth_nodes likely = self->value ? nodes_labelled(self->state, self->label, self->value)
                                     : nodes_narrowed(self->state, group->pod.set);
    for (int64_t i = 0; i < group->given->count; i++) {
        contest entry = {
            .placement = self, .pod = &group->pod, .taken = taken, .preferred = group->pod.set->node_preference};
        berth_node *node = best_node(entry, &likely);
        if (!node && g_steal_pointer(&entry.preferred)) node = best_node(entry, &likely);
        if (!node) return false;
        if (taken) g_hash_table_add(taken, node);
        place_on(self, group, node);
    }
    return true;
}

/* Each holds nodes that are alike, as a bin does. The bins themselves would have to be searched for those of one domain
 * anew for every pod. */
typedef BERTH_LIST(berth_nodes) runs;

static uintptr_t likeness(const berth_node *node) { return node->stale ? (uintptr_t)node : (uintptr_t)node->bin; }

static int alike_together(const void *a, const void *b) {
    const berth_node *x = *(berth_node *const *)a, *y = *(berth_node *const *)b;
    if (likeness(x) != likeness(y)) return likeness(x) < likeness(y) ? -1 : 1;
    return (x->index < y->index) - (x->index > y->index);
}

static runs runs_of(berth_nodes nodes, berth_arena *arena) {
    runs all = {0};
    if (nodes.count > 1) qsort((void *)nodes.items, nodes.count, sizeof(berth_node *), alike_together);
    for (uint32_t i = 0; i < nodes.count; i++)
        if (i && likeness(nodes.items[i]) == likeness(nodes.items[i - 1]))
            all.items[all.count - 1].count++;
        else
            BERTH_PUSH(arena, all, (berth_nodes){&nodes.items[i], 1, 0});
    return all;
}

/* Takes the best node out of its run, and returns it as a run of its own; or an empty run. */
static berth_nodes take_best(contest self, runs *all) {
    berth_nodes *from = NULL;
    for (uint32_t i = 0; i < all->count; i++) {
        const berth_node *before = self.best;
        enter(&self, all->items[i].items, all->items[i].count);
        if (self.best != before) from = &all->items[i];
    }
    if (!from) return (berth_nodes){0};
    uint32_t at = from->count - 1;
    while (from->items[at] != self.best) at--;
    nodes_remove_at(from, at);
    const berth_nodes alone = {&from->items[from->count], 1, 0};
    alone.items[0] = self.best;
    if (!from->count) *from = all->items[--all->count];
    return alone;
}

bool place_among(const placement *self, const pod_group *group, berth_nodes open, int64_t count, berth_arena *scratch) {
    runs all = runs_of(open, scratch);
    for (int64_t i = 0; i < count; i++) {
        contest entry = {.placement = self, .pod = &group->pod, .preferred = group->pod.set->node_preference};
        berth_nodes best = take_best(entry, &all);
        if (!best.count && g_steal_pointer(&entry.preferred)) best = take_best(entry, &all);
        if (!best.count) return false;
        place_on(self, group, best.items[0]);
        if (!group->pod.spec->apart && berth_node_room(best.items[0], &group->pod, false))
            BERTH_PUSH(scratch, all, best);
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

typedef struct {
    const berth_pod *pod;
    const char *label;
    GArray *found;         /* of domain */
    GHashTable *positions; /* in `found`, plus one, by value */
    guint latest;          /* neighbours mostly share a domain */
} domain_survey;

static domain *domain_named(domain_survey *self, const char *value) {
    if (!self->latest || !g_str_equal(g_array_index(self->found, domain, self->latest - 1).value, value))
        self->latest = GPOINTER_TO_UINT(g_hash_table_lookup(self->positions, value));
    if (!self->latest) {
        self->latest = g_array_append_vals(self->found, &(domain){value, 0}, 1)->len;
        g_hash_table_insert(self->positions, (char *)value, GUINT_TO_POINTER(self->latest));
    }
    return &g_array_index(self->found, domain, self->latest - 1);
}

static bool add_room(void *context, const node_bin *bin) {
    domain_survey *self = context;
    int64_t room = berth_node_room(bin_first(bin), self->pod, false);
    for (uint32_t i = 0; i < bin->members.count; i++) {
        const char *value = berth_label_of(&bin->members.items[i]->spec->labels, self->label);
        if (value && node_selected(bin->members.items[i], self->pod->set)) domain_named(self, value)->room += room;
    }
    return true;
}

/* The domains that have room for the group. */
static GArray *domains_for(berth_state *state, const pod_group *group, const char *label) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(domain));
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    bins_with_room(state, &group->pod, add_room, &(domain_survey){&group->pod, label, found, positions, 0});
    for (guint i = found->len; i-- > 0;)
        if (g_array_index(found, domain, i).room < group->given->count) g_array_remove_index_fast(found, i);
    g_array_sort(found, tightest_first);
    return found;
}

static bool place_in_one_domain(placement *self) {
    g_autoptr(GArray) domains = domains_for(self->state, &self->groups.items[0], self->label);
    for (guint i = 0; i < domains->len; i++) {
        self->value = g_array_index(domains, domain, i).value;
        if (place_groups(self)) return true;
    }
    self->value = NULL;
    return false;
}

static bool place_by_label(placement *self, bool required) {
    const bool confined = self->label && self->groups.count;
    return (confined && place_in_one_domain(self)) || (!(confined && required) && place_groups(self));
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
    berth_levels *levels = self.groups.count ? berth_job_levels(job, &copies) : NULL;
    const bool found =
        levels ? place_by_levels(&self, levels) : place_by_label(&self, berth_job_wants(job)->topology_required);
    if (found) *placed = copies;
    return found;
}

bool berth_could_place(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena) {
    berth_assignment_list copies = {0};
    placement self = prepare(job, pod_sets, arena, &copies);
    const char *label = berth_job_wants(job)->topology_required ? self.label : NULL;
    for (uint32_t i = 0; i < self.groups.count; i++)
        if (!nodes_could_hold(job->state, &self.groups.items[i].pod, self.groups.items[i].given->count, label))
            return false;
    return true;
}
