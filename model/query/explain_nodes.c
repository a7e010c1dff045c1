/* Why pods find no places: no node suits them, the nodes are too small, or they are too full. */
#include "model/query/explain_reservations.h"

#include <inttypes.h>

/* The nodes that suit a pod, as they are or as if they were `empty`. */
typedef struct {
    berth_pod pod;
    int64_t count;
    berth_nodes nodes;
    bool empty;
    berth_resource scarce;
} survey;

static bool can_place(const candidate *tried) {
    const subject *self = tried->about;
    size_t mark = berth_trial_mark(self->state);
    bool found = berth_place_job(self->job, tried->pod_sets, NULL, self->arena, &(berth_assignment_list){0});
    berth_trial_undo(self->state, mark);
    return found;
}

static bool can_clear(const candidate *tried) {
    size_t mark = berth_trial_mark(tried->about->state);
    bool cleared = explain_remove_evictable(tried->about) && can_place(tried);
    berth_trial_undo(tried->about->state, mark);
    return cleared;
}

static const char *barring_taint(const berth_node *node, const berth_pod *pod) {
    berth_node_spec spec = *node->spec;
    const berth_node alone = {.state = node->state, .spec = &spec};
    for (uint32_t i = 0; i < node->spec->taints.count; i++) {
        spec.taints = (berth_taint_list){&node->spec->taints.items[i], 1, 0};
        if (!node_tolerated(&alone, pod)) return spec.taints.items[0]->key;
    }
    return NULL;
}

/* How a node that is large enough, but does not suit, could be made to; NULL if there is none. */
static const char *way_in(const subject *self, const berth_pod *pod) {
    const berth_nodes *nodes = berth_flavor_nodes(self->state, pod->backed.items[0]);
    const char *way = NULL;
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_node *node = nodes->items[i];
        if (!berth_node_room(node, pod, true)) continue;
        if (!node_selected(node, pod->set)) {
            way = "change the job's node selector or affinity";
            continue;
        }
        const char *taint = barring_taint(node, pod);
        if (taint) return berth_format(self->arena, "submit it with --tolerate %s, to use node %s", taint, node->name);
        if (berth_node_status(node) != BERTH_NODE_STATE_READY)
            return berth_format(self->arena, "resume node %s, which is %s%s", node->name,
                                codec_words_node_state[berth_node_status(node)],
                                node->reason ? berth_format(self->arena, " (%s)", node->reason) : "");
    }
    return way;
}

static int64_t room_for(const survey *found, const berth_pod *pod) {
    int64_t room = 0;
    for (uint32_t i = 0; i < found->nodes.count; i++) room += berth_node_room(found->nodes.items[i], pod, found->empty);
    return room;
}

static berth_pod with_one_need(const survey *found, berth_need *need) {
    berth_pod pod = found->pod;
    pod.needs.items = need;
    pod.needs.count = 1;
    bool is_gpu = false;
    for (uint32_t i = 0; i < found->nodes.count; i++) is_gpu |= found->nodes.items[i]->gpu == need->resource;
    if (!is_gpu) pod.gpu = 0;
    return pod;
}

/* What one more pod could get of its need on the node, once as many as fit are there. */
static berth_amount remainder_on(const berth_node *node, const berth_pod *pod, bool empty) {
    const berth_need *need = &pod->needs.items[0];
    if (!pod->gpu)
        return MAX(0, (empty ? berth_node_capacity : berth_node_available)(node, need->resource)) % need->amount;
    berth_amount whole = 0, share = 0;
    for (uint32_t i = 0; i < node->devices.count; i++) {
        berth_amount left = MAX(0, BERTH_DEVICE - (empty ? 0 : node->devices.items[i]));
        whole += left == BERTH_DEVICE ? left : 0;
        share = MAX(share, left % pod->gpu);
    }
    return pod->gpu < BERTH_DEVICE ? share : whole % pod->gpu;
}

static const char *name_of(const subject *self, const berth_pod *pod, const berth_need *need) {
    for (uint32_t i = 0; i < pod->flavors->count; i++) {
        const char *name = pod->flavors->items[i].name;
        if (berth_find_resource(self->state, name) == need->resource && pods_request(pod->set, 1, name) == need->amount)
            return name;
    }
    return "pods";
}

/* Finds the resource that has room for the fewest pods. What is available is what those could use, and the most that
 * one more could. */
static void measure(const subject *self, survey *found, berth_verdict *verdict) {
    int64_t fewest = INT64_MAX;
    for (uint32_t i = 0; i < found->pod.needs.count; i++) {
        berth_need *need = &found->pod.needs.items[i];
        const berth_pod alone = with_one_need(found, need);
        int64_t room = room_for(found, &alone);
        if (room >= fewest) continue;
        fewest = room;
        berth_amount remainder = 0;
        for (uint32_t k = 0; k < found->nodes.count; k++)
            remainder = MAX(remainder, remainder_on(found->nodes.items[k], &alone, found->empty));
        found->scarce = need->resource;
        verdict->resource = name_of(self, &found->pod, need);
        verdict->needed = berth_multiply(need->amount, found->count);
        verdict->available = berth_add(berth_multiply(need->amount, room), remainder);
        verdict->shortfall = MAX(0, verdict->needed - verdict->available);
    }
}

static berth_amount held_on_nodes(const grant *held, const void *context) {
    const survey *found = context;
    berth_amount sum = 0;
    for (uint32_t i = 0; i < held->taken.count; i++) {
        const spot *each = &held->taken.items[i];
        if (each->resource == found->scarce && each->device == NO_DEVICE && berth_node_suits(each->node, &found->pod))
            sum = berth_add(sum, each->amount);
    }
    return sum;
}

/* The narrowest level above that depth with a domain that has room for the pods, or NULL. */
static const char *level_with_room(const berth_levels *levels, uint32_t depth, const survey *found) {
    while (--depth) {
        const level_domain *best = roomiest_domain(levels, depth, &found->pod, found->empty);
        if (best && domain_room(best, &found->pod, found->empty, found->count) >= found->count)
            return levels->labels[depth - 1];
    }
    return NULL;
}

/* As `describe`, for pods that the nodes have room for, but not within the level that the job requires. */
static const char *describe_level(const subject *self, const berth_levels *levels, const survey *found,
                                  berth_verdict *verdict) {
    berth_arena *arena = self->arena;
    const char *label = found->pod.spec->topology, *when = found->empty ? "even when empty, " : "";
    const uint32_t depth = berth_level_depth(levels, label);
    const level_domain *best = roomiest_domain(levels, depth, &found->pod, found->empty);
    const int64_t most = best ? domain_room(best, &found->pod, found->empty, INT64_MAX) : 0;
    if (most >= found->count) {
        verdict->detail = berth_format(
            arena, "%sno domain of the level %s has room for these pods beside the job's others", when, label);
        return "use --prefer-topology instead";
    }
    const char *closest = best ? berth_format(arena, "the most is %" PRId64 ", in %s", most, best->name)
                               : "the nodes that have room lack the label of that level or a wider one";
    verdict->detail = berth_format(arena, "%sno domain of the level %s has room for its %" PRId64 " pod%s: %s", when,
                                   label, found->count, found->count == 1 ? "" : "s", closest);
    const char *wider = level_with_room(levels, depth, found);
    return wider ? berth_format(arena, "require the level %s, which has room; or use --prefer-topology instead", wider)
                 : "use --prefer-topology instead";
}

/* Sets the detail, and returns how the job could ask for less, or NULL. */
static const char *describe(const candidate *tried, const survey *found, berth_verdict *verdict) {
    const subject *self = tried->about;
    berth_arena *arena = self->arena;
    const berth_job_spec *spec = berth_job_wants(self->job);
    const char *when = found->empty ? "even when empty, " : "";
    int64_t room = room_for(found, &found->pod);
    if (!found->nodes.count) {
        verdict->detail = "no node is ready and passes its selectors and tolerations";
        return NULL;
    }
    if (room >= found->count && spec->topology_required) {
        const berth_levels *levels = spec->topology ? berth_job_levels(self->job, tried->pod_sets) : NULL;
        if (levels) return describe_level(self, levels, found, verdict);
        verdict->detail = berth_format(arena, "%sno one value of the label %s has nodes with room for all its pods",
                                       when, spec->topology);
        return "use --prefer-topology instead";
    }
    if (room >= found->count) {
        verdict->detail = berth_format(arena, "%sthe nodes have no room for these pods beside the job's others", when);
        return NULL;
    }
    if (found->count > 1 || !verdict->shortfall) {
        verdict->detail = berth_format(arena, "%sthe nodes have room for %" PRId64 " of its %" PRId64 " pods", when,
                                       room, found->count);
        return room ? berth_format(arena, "ask for at most %" PRId64 " of the pods", room) : "ask for less in each pod";
    }
    verdict->detail = berth_format(arena, "it needs %s on one node, and %sthe most that it can have on any is %s",
                                   explain_amount(self, verdict->resource, verdict->needed), when,
                                   berth_amount_text(arena, verdict->resource, verdict->available));
    return verdict->available
               ? berth_format(arena, "ask for at most %s", explain_amount(self, verdict->resource, verdict->available))
               : NULL;
}

bool explain_nodes(const candidate *tried, berth_verdict *verdict, bool *lasting) {
    const subject *self = tried->about;
    const berth_assignment *given = tried->pod_sets->items[tried->pod_sets->count - 1];
    survey found = {.pod = berth_pod_of(self->state, berth_job_wants(self->job), tried->set, given, self->arena),
                    .count = given->count,
                    .scarce = BERTH_NO_RESOURCE};
    if (!found.pod.backed.count || can_place(tried)) return false;
    *lasting = found.empty = !berth_could_place(self->job, tried->pod_sets, self->arena);
    if (found.empty && explain_pools(tried, verdict, lasting)) return true;
    if (explain_reservation(tried, &found.pod, verdict, *lasting)) {
        *lasting = false;
        return true;
    }
    const berth_nodes *nodes = berth_flavor_nodes(self->state, found.pod.backed.items[0]);
    for (uint32_t i = 0; i < nodes->count; i++)
        if (berth_node_suits(nodes->items[i], &found.pod)) BERTH_PUSH(self->arena, found.nodes, nodes->items[i]);
    verdict->limit = "nodes";
    measure(self, &found, verdict);
    const char *others[] = {way_in(self, &found.pod), describe(tried, &found, verdict)};
    verdict->remedy = !*lasting ? explain_waiting(tried, verdict)
                      : berth_flavor_is_bought(self->state, tried->flavor)
                          ? "raise max_nodes of its pool, or give it larger instance types"
                          : "add nodes that can hold it";
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (others[i]) verdict->remedy = berth_format(self->arena, "%s; or %s", verdict->remedy, others[i]);
    if (*lasting) return true;
    const char *obstacle = berth_pool_obstacle(self->job, tried->flavor, self->arena);
    if (obstacle) verdict->detail = berth_format(self->arena, "%s; %s", verdict->detail, obstacle);
    berth_slot slot =
        verdict->resource ? berth_find_slot(self->state, tried->flavor, verdict->resource) : BERTH_NO_SLOT;
    verdict->holders = explain_holders(self, slot, held_on_nodes, &found);
    if (!can_clear(tried))
        verdict->detail = berth_format(self->arena, "%s; no node can be cleared for it by evictions that are allowed",
                                       verdict->detail);
    return true;
}
