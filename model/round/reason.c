/* Why a job in line does not start, worked out from the state as it is when someone asks. */
#include "model/round/outlook.h"

#include <inttypes.h>

typedef struct {
    outlook *at;
    const berth_job *job;
    least_need need;
    GString *text; /* NULL if only the cause is wanted */
    bool on_nodes, could_evict;
    const berth_job *booked; /* held it back before others took the room, and still keeps some */
} inquiry;

const char *obstacle_text(berth_cause cause, const berth_job *obstacle, berth_arena *arena) {
    if (cause == BERTH_CAUSE_BOOKING)
        return berth_format(arena, "starting now would delay job %" PRId64 " (%s), which has a start booked",
                            obstacle->id, obstacle->name);
    return berth_format(arena, "it would borrow what the waiting jobs of queue %s are about to take",
                        job_home(obstacle)->spec->name);
}

/* Returns the text, for the note to be added to it. */
static GString *begin_note(const inquiry *self, uint32_t pod_set, const char *flavor) {
    const berth_pod_set_list *sets = &self->need.lane->spec->pod_sets;
    if (self->text->len) g_string_append(self->text, "; ");
    if (sets->count > 1)
        g_string_append_printf(self->text, "pod set %s%s ", sets->items[pod_set]->name, flavor ? "," : ":");
    if (flavor) g_string_append(g_string_append(g_string_append(self->text, "flavor "), flavor), ": ");
    return self->text;
}

static void append_all(GString *text, const char *const *words) {
    for (; *words; words++) g_string_append(text, *words);
}

static void note_quota(const inquiry *self, const probe *tried) {
    berth_arena *arena = self->at->arena;
    for (uint32_t i = 0; i < tried->demand.count; i++) {
        const berth_portion need = tried->demand.items[i];
        const berth_amount top = berth_top(tried->queue, need.slot), left = berth_available(tried->queue, need.slot);
        const char *resource = berth_slot_resource(self->at->state, need.slot);
        const bool never = need.amount > top;
        if (!never && need.amount > berth_job_allowance(self->job, need.slot))
            g_string_append(begin_note(self, tried->part->pod_set, tried->way->flavor),
                            pinned_text(self->job, need, arena));
        else if (need.amount > left)
            append_all(begin_note(self, tried->part->pod_set, tried->way->flavor),
                       (const char *[]){"needs ", berth_amount_text(arena, resource, need.amount), " ", resource,
                                        never ? ", but the queue can have at most " : ", ",
                                        berth_amount_text(arena, resource, never ? top : left), never ? "" : " free",
                                        NULL});
    }
}

/* Unless the pods would fare no better without reservations. */
static const char *reservation_note(const inquiry *self, probe *tried, bool could) {
    berth_state *state = self->at->state;
    const berth_pod *pod = probe_pod(tried);
    const berth_reservation *bar = reservation_in_the_way(state, pod);
    if (!bar) return NULL;
    state->nodes.view = RESERVATIONS_IGNORED;
    const bool matters = could ? probe_has_nodes(tried)
                               : nodes_could_hold(state, pod, tried->way->given.count,
                                                  pod->spec->topology_required ? pod->spec->topology : NULL);
    state->nodes.view = RESERVATIONS_BIND;
    return matters ? reservation_obstacle(state, bar, pod->spec, self->at->arena) : NULL;
}

static void note_nodes(const inquiry *self, probe *tried, bool could) {
    const berth_job_spec *spec = tried->pod.spec;
    const char *closure = berth_pool_obstacle(self->job, tried->way->flavor, self->at->arena);
    if (!closure) closure = reservation_note(self, tried, could);
    GString *text = begin_note(self, tried->part->pod_set, tried->way->flavor);
    g_string_append(text, closure                       ? closure
                          : !could                      ? "its ready nodes could not hold the pods"
                          : tried->way->given.count > 1 ? "the nodes have no room for all the pods"
                                                        : "no node has room for the pod");
    if (closure) return;
    if (spec->topology && spec->topology_required) g_string_append_printf(text, " within one %s", spec->topology);
    if (!could) g_string_append(text, " even if they were empty");
    if (could && !queue_may_evict(tried->queue)) g_string_append(text, ", and no node can be cleared");
}

static const berth_job *first_keeping(const probe *tried) {
    const keeps *all = rival_keeps(tried->at, tried->queue);
    const passer who = probe_passer(tried, probe_level(tried));
    for (uint32_t i = 0; i < all->all.count; i++)
        if (keep_binds(all->all.items[i], &who)) return all->all.items[i]->booked->job;
    return NULL;
}

static void note_room(inquiry *self, probe *tried, berth_cause cause) {
    const bool could = probe_could_ever_fit(tried);
    self->could_evict |= could && !pinned_excess(self->job, &tried->demand);
    self->on_nodes |= could && probe_pod(tried)->backed.count;
    if (cause == BERTH_CAUSE_QUOTA) note_quota(self, tried);
    if (could && self->job->twins && self->job->twins->cause == BERTH_CAUSE_BOOKING)
        self->booked = first_keeping(tried);
    if (cause == BERTH_CAUSE_NODES || !probe_has_nodes(tried)) note_nodes(self, tried, could);
}

static void note_unsuitable(const inquiry *self, const lane_part *part, const lane_way *way) {
    const berth_flavor *flavor = berth_find_flavor(self->at->state, way->flavor);
    berth_error why = {.message = "it is not defined"};
    if (flavor) berth_flavor_suits(self->job, flavor, self->need.lane->spec->pod_sets.items[part->pod_set], &why);
    const char *cost =
        way->suits ? berth_budget_obstacle(self->job, part->pod_set, way->flavor, self->at->arena) : NULL;
    g_string_append(begin_note(self, part->pod_set, way->flavor), cost ? cost : why.message);
}

/* The cause on the flavor on which it comes nearest to starting. */
static berth_cause judge_part(inquiry *self, const lane_part *part) {
    berth_cause nearest = BERTH_CAUSE_QUOTA;
    for (uint32_t i = 0; i < part->ways.count; i++) {
        const lane_way *way = &part->ways.items[i];
        if (!way_is_open(&self->need, part, way)) {
            if (self->text) note_unsuitable(self, part, way);
            continue;
        }
        probe tried;
        probe_begin(&tried, self->at, &self->need, part, way);
        const berth_job *obstacle = NULL;
        const berth_cause cause = probe_obstacle(&tried, HEED_RIVALS, &obstacle);
        if (cause == BERTH_CAUSE_OTHER) return cause;
        nearest = MAX(nearest, cause);
        if (self->text && obstacle)
            g_string_append(begin_note(self, part->pod_set, part->ways.count > 1 ? way->flavor : NULL),
                            obstacle_text(cause, obstacle, self->at->arena));
        else if (self->text)
            note_room(self, &tried, cause);
    }
    if (self->text && !self->text->len) g_string_append(self->text, "the queue lists no flavor for it");
    return nearest;
}

static void note_uncovered(const inquiry *self) {
    const berth_pod_set_list *sets = &shape_describe(self->job->shape, self->at->arena)->pod_sets;
    const berth_queue *queue = self->need.lane->queue;
    for (uint32_t i = 0; i < sets->count; i++)
        for (uint32_t k = 0; berth_live_count(sets->items[i]) && k < sets->items[i]->requests.count; k++) {
            const berth_named_amount *each = &sets->items[i]->requests.items[k];
            if (each->value && berth_queue_group(queue, each->name) < 0)
                g_string_append_printf(begin_note(self, i, NULL), "queue %s has no quota of %s", queue->spec->name,
                                       each->name);
        }
}

static berth_cause judge(inquiry *self) {
    const lane_ways *ways = ways_of(self->job);
    if (ways->refused) return BERTH_CAUSE_OTHER;
    if (need_is_uncovered(&self->need)) {
        if (self->text) note_uncovered(self);
        return BERTH_CAUSE_QUOTA;
    }
    for (uint32_t i = 0; i < ways->parts.count; i++) {
        if (self->text) g_string_truncate(self->text, 0);
        self->could_evict = self->on_nodes = false;
        const berth_cause cause = judge_part(self, &ways->parts.items[i]);
        if (cause) return cause;
    }
    return BERTH_CAUSE_OTHER;
}

berth_cause job_obstacle(outlook *at, const berth_job *job, const char **reason) {
    if (job->claim) return BERTH_CAUSE_OTHER;
    g_autoptr(GString) text = reason ? g_string_sized_new(200) : NULL;
    inquiry self = {.at = at, .job = job, .need = need_of(job), .text = text};
    const berth_cause cause = judge(&self);
    if (!cause || !reason) return cause;
    if (cause <= BERTH_CAUSE_NODES && self.could_evict && queue_may_evict(job_home(job)))
        g_string_append(text, self.on_nodes ? "; no node can be cleared by an eviction that is allowed"
                                            : "; no eviction that is allowed would make room");
    if (self.booked)
        g_string_append_printf(text, "; also, %s", obstacle_text(BERTH_CAUSE_BOOKING, self.booked, at->arena));
    if (job_can_shrink(job)) g_string_append(text, "; that is its smallest size");
    *reason = memcpy(berth_alloc(at->arena, text->len + 1), text->str, text->len);
    return cause;
}
