/* The flavors and slots that a lane's jobs could be given, looked up once for each layout. */
#include "base/arena.h"
#include "model/round/outlook.h"

int64_t pods_fewest(const berth_pod_set *pods) {
    const int64_t live = berth_live_count(pods);
    return pods->min_count ? MIN(pods->min_count, live) : live;
}

bool job_can_shrink(const berth_job *job) {
    const berth_pod_set_list *sets = &job->shape->lane->spec->pod_sets;
    for (uint32_t i = 0; i < sets->count; i++)
        if (pods_fewest(sets->items[i]) < berth_live_count(sets->items[i])) return true;
    return false;
}

typedef struct {
    const berth_job *job;
    const berth_queue *queue;
    berth_arena *arena;
    lane_ways *made;
    uint32_t pod_set, first_dim;
    const berth_pod_set *pods;
} survey;

static void add_way(const survey *self, lane_part *part, const berth_strings *resources, const char *name) {
    const berth_flavor *flavor = berth_find_flavor(self->queue->state, name);
    lane_way way = {.flavor = name,
                    .suits = flavor && berth_flavor_suits(self->job, flavor, self->pods, NULL),
                    .given.count = pods_fewest(self->pods),
                    .slots = berth_alloc(self->arena, resources->count * sizeof(berth_slot))};
    for (uint32_t i = 0; i < resources->count; i++) {
        BERTH_PUSH(self->arena, way.given.flavors, (berth_label){resources->items[i], name});
        way.slots[i] = berth_find_slot(self->queue->state, name, resources->items[i]);
    }
    BERTH_PUSH(self->arena, part->ways, way);
}

static void add_part(const survey *self, int group) {
    const berth_amounts *requests = &self->pods->requests;
    lane_part part = {.pod_set = self->pod_set,
                      .dims = berth_alloc(self->arena, (requests->count + 1) * sizeof(int32_t))};
    berth_strings resources = {0};
    for (uint32_t i = 0; i <= requests->count; i++) {
        const bool counts_pods = i == requests->count;
        const char *name = counts_pods ? "pods" : requests->items[i].name;
        if (berth_queue_group(self->queue, name) != group || (!counts_pods && g_str_equal(name, "pods"))) continue;
        part.dims[part.resources++] = counts_pods ? COUNTS_PODS : (int32_t)(self->first_dim + i);
        BERTH_PUSH(self->arena, resources, name);
    }
    if (!part.resources) return;
    const berth_flavor_quota_list flavors =
        berth_flavors_ranked(self->job, &self->queue->spec->groups.items[group]->flavors, self->arena);
    for (uint32_t i = 0; i < flavors.count; i++) add_way(self, &part, &resources, flavors.items[i]->flavor);
    BERTH_PUSH(self->arena, self->made->parts, part);
}

static void add_pod_set(const survey *self) {
    self->made->refused |= self->pods->fault != NULL;
    for (uint32_t i = 0; berth_live_count(self->pods) && i < self->pods->requests.count; i++)
        if (berth_queue_group(self->queue, self->pods->requests.items[i].name) < 0)
            BERTH_PUSH(self->arena, self->made->uncovered, self->first_dim + i);
    for (uint32_t group = 0; group < self->queue->spec->groups.count; group++) add_part(self, (int)group);
}

const lane_ways *ways_of(const berth_job *job) {
    lane *of = job->shape->lane;
    if (of->ways) return of->ways;
    of->ways_arena = arena_new_small();
    survey self = {.job = job, .queue = of->queue, .arena = of->ways_arena};
    self.made = of->ways = berth_alloc(self.arena, sizeof *of->ways);
    self.made->refused = !berth_queue_accepts(of->queue, job);
    for (; self.pod_set < of->spec->pod_sets.count; self.pod_set++) {
        self.pods = of->spec->pod_sets.items[self.pod_set];
        add_pod_set(&self);
        self.first_dim += self.pods->requests.count;
    }
    return of->ways;
}

bool way_is_open(const least_need *need, const lane_part *part, const lane_way *way) {
    return way->suits && budgets_pay_for(need, part->pod_set, way->flavor);
}

bool need_is_uncovered(const least_need *need) {
    const lane_ways *ways = ways_of(need->job);
    for (uint32_t i = 0; i < ways->uncovered.count; i++)
        if (need->amounts[ways->uncovered.items[i]]) return true;
    return false;
}

bool need_was_refused(const least_need *need) {
    return need->exact && need->parked && need->job->twins->cause == BERTH_CAUSE_OTHER;
}
