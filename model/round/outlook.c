/* The test of fit: quota first, then room on nodes, then what bookings keep, and last the rivals. Each part of a job is
 * judged alone, which is what makes it a bound for a job of several. */
#include "model/round/outlook.h"

outlook outlook_new(berth_state *state, berth_time now, berth_arena *arena) {
    state_foresee(state, now, false);
    return (outlook){.state = state,
                     .arena = arena,
                     .now = now,
                     .number = ++state->outlooks,
                     .bookings = berth_all_bookings(state, arena)};
}

static queue_notes *notes_at(outlook *at, uint32_t number) {
    if (!at->notes) at->notes = berth_alloc(at->arena, at->state->queue_count * sizeof(queue_notes *));
    if (!at->notes[number]) at->notes[number] = berth_alloc(at->arena, sizeof(queue_notes));
    return at->notes[number];
}

queue_notes *notes_of(outlook *at, const berth_queue *queue) { return notes_at(at, queue->number); }

queue_notes *shared_notes_of(outlook *at, const berth_queue *queue) {
    return notes_at(at, queue->tree->island->root->number);
}

const berth_bookings *rival_bookings(outlook *at, const berth_queue *queue) {
    queue_notes *notes = shared_notes_of(at, queue);
    if (!notes->has_rivals) notes->rivals = bookings_rivalling(&at->bookings, queue, at->arena);
    notes->has_rivals = true;
    return &notes->rivals;
}

const keeps *rival_keeps(outlook *at, const berth_queue *queue) {
    static const keeps none;
    if (!at->bookings.count) return &none;
    queue_notes *notes = shared_notes_of(at, queue);
    if (!notes->has_keeps) notes->keeps = keeps_of(rival_bookings(at, queue), at->arena);
    notes->has_keeps = true;
    return &notes->keeps;
}

void outlook_rebook(outlook *at, const berth_queue *queue) {
    queue_notes *notes = shared_notes_of(at, queue);
    notes->has_rivals = notes->has_keeps = false;
}

static berth_amount pod_amount(const probe *self, uint32_t resource) {
    const int32_t dim = self->part->dims[resource];
    return dim == COUNTS_PODS ? 1 : self->need->amounts[dim];
}

void probe_begin(probe *self, outlook *at, const least_need *need, const lane_part *part, const lane_way *way) {
    self->at = at;
    self->need = need;
    self->queue = need->lane->queue;
    self->part = part;
    self->way = way;
    self->has_pod = false;
    self->keeps = NULL;
    self->demand = (berth_demand){self->portions, part->resources, 0};
    if (part->resources > USUAL_RESOURCES)
        self->demand.items = berth_alloc(at->arena, part->resources * sizeof(berth_portion));
    for (uint32_t i = 0; i < part->resources; i++)
        self->demand.items[i] = (berth_portion){way->slots[i], berth_multiply(pod_amount(self, i), way->given.count)};
}

/* The need that counts pods has the amount 1 here too, so the others are numbered from 2. */
static const berth_pod *pattern_of(const probe *self) {
    lane_way *way = (lane_way *)self->way;
    if (way->pod_for == self->at->number) return &way->pod;
    const berth_job_spec *spec = self->need->lane->spec;
    berth_pod_set numbered = {0};
    for (uint32_t i = 0; i < self->part->resources; i++)
        BERTH_PUSH(self->at->arena, numbered.requests, (berth_named_amount){way->given.flavors.items[i].name, i + 2});
    way->pod = berth_pod_of(self->at->state, spec, &numbered, &way->given, self->at->arena);
    way->pod.set = spec->pod_sets.items[self->part->pod_set];
    way->pod_for = self->at->number;
    return &way->pod;
}

const berth_pod *probe_pod(probe *self) {
    if (self->has_pod) return &self->pod;
    self->has_pod = true;
    self->pod = self->queue->tree->on_nodes && self->way->given.count ? *pattern_of(self) : (berth_pod){0};
    const berth_pod pattern = self->pod;
    self->need->lane->spec->time_limit = self->need->limit == BERTH_NEVER ? 0 : self->need->limit;
    self->pod.needs.items = pattern.needs.count > USUAL_RESOURCES
                                ? berth_alloc(self->at->arena, pattern.needs.count * sizeof(berth_need))
                                : self->needs;
    self->pod.needs.count = 0;
    for (uint32_t i = 0; i < pattern.needs.count; i++) {
        berth_need need = pattern.needs.items[i];
        if (need.amount > 1) need.amount = pod_amount(self, (uint32_t)need.amount - 2);
        if (need.amount) self->pod.needs.items[self->pod.needs.count++] = need;
    }
    if (pattern.gpu) self->pod.gpu = pod_amount(self, (uint32_t)pattern.gpu - 2);
    return &self->pod;
}

int probe_level(const probe *self) { return berth_demand_level(self->queue, &self->demand); }

passer probe_passer(const probe *self, int level) {
    const least_need *need = self->need;
    return (passer){
        .job = need->job, .level = level, .end = berth_add(self->at->now, need->limit), .for_branch = !need->exact};
}

const berth_booked *probe_heed_bookings(probe *self, int level) {
    const keeps *all = rival_keeps(self->at, self->queue);
    const berth_booked *first = NULL;
    self->who = probe_passer(self, level);
    if (self->need->on_loan) self->who = passer_on_loan(self->who, self->at->now);
    for (uint32_t i = 0; i < all->all.count; i++) {
        const keep *each = all->all.items[i];
        if (!keep_binds(each, &self->who)) continue;
        if ((keep_hold_quota(each, self->queue) || each->room.count) && !first) first = each->booked;
    }
    if (first) self->keeps = all;
    return first;
}

void sketch_charge(berth_node *sketch, const spot *where, int sign) {
    berth_amount *used =
        where->device == NO_DEVICE ? &sketch->used[where->resource] : &sketch->devices.items[where->device];
    *used = berth_add(*used, sign * where->amount);
}

berth_node probe_sketch(probe *self, const berth_node *node) {
    outlook *at = self->at;
    const uint32_t resources = at->state->nodes.resources.count, size = resources + node->devices.count;
    if (at->sketch_size < size) at->sketch = berth_alloc(at->arena, (at->sketch_size = size) * sizeof *at->sketch);
    berth_node sketch = *node;
    sketch.used = memcpy(at->sketch, node->used, resources * sizeof *node->used);
    sketch.devices.items = at->sketch + resources;
    for (uint32_t i = 0; i < node->devices.count; i++) sketch.devices.items[i] = node->devices.items[i];
    const kept_spots *kept = self->keeps ? keeps_on(self->keeps, node) : NULL;
    const keep *last = NULL;
    bool binds = false;
    for (uint32_t i = 0; kept && i < kept->count; i++) {
        if (kept->items[i].of != last) binds = booking_binds((last = kept->items[i].of)->booked, &self->who);
        if (binds) sketch_charge(&sketch, &kept->items[i].where, 1);
    }
    return sketch;
}

bool room_count_add(room_count *self, const berth_node *node, int64_t pods) {
    const berth_job_spec *spec = self->tried->pod.spec;
    if (spec->topology && spec->topology_required) {
        const char *value = pod_domain_name(node, &self->tried->pod);
        if (!value || !pods) return false;
        if (!self->domains) self->domains = g_hash_table_new(g_str_hash, g_str_equal);
        pods += (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(self->domains, value));
        g_hash_table_insert(self->domains, (char *)value, GSIZE_TO_POINTER(pods));
        self->most = MAX(self->most, pods);
    } else {
        self->most += pods;
    }
    return self->most >= self->tried->way->given.count;
}

static bool count_node(void *context, berth_node *node) {
    room_count *self = context;
    probe *tried = self->tried;
    if (!tried->keeps || !keeps_on(tried->keeps, node))
        return !room_count_add(self, node, berth_node_room(node, &tried->pod, false));
    const berth_node sketch = probe_sketch(tried, node);
    return !room_count_add(self, node, berth_node_room(&sketch, &tried->pod, false));
}

bool room_count_free(room_count *self) {
    if (!probe_pod(self->tried)->backed.count) return true;
    nodes_with_room(self->tried->at->state, &self->tried->pod, count_node, self);
    return self->most >= self->tried->way->given.count;
}

void room_count_clear(room_count *self) { g_clear_pointer(&self->domains, g_hash_table_destroy); }

bool probe_has_nodes(probe *self) {
    g_auto(room_count) room = {.tried = self};
    return room_count_free(&room);
}

bool probe_could_ever_fit(probe *self) {
    for (uint32_t i = 0; i < self->demand.count; i++) {
        const berth_portion need = self->demand.items[i];
        if (need.amount > berth_top(self->queue, need.slot) ||
            (self->need->lane->spec->non_preemptible && need.amount > pinned_most(self->queue, need.slot)))
            return false;
    }
    const berth_pod *pod = probe_pod(self);
    return !pod->backed.count || nodes_could_hold(self->at->state, pod, self->way->given.count,
                                                  pod->spec->topology_required ? pod->spec->topology : NULL);
}

static const berth_job *booked_in_the_way(probe *self) {
    self->at->passings += self->at->bookings.count > 0;
    const size_t mark = berth_trial_mark(self->at->state);
    const berth_booked *first = probe_heed_bookings(self, probe_level(self));
    const bool passes = !first || (berth_fits(self->queue, &self->demand) && probe_has_nodes(self));
    berth_trial_undo(self->at->state, mark);
    self->keeps = NULL;
    if (!passes) return first->job;
    if (!self->need->lane->spec->non_preemptible) return NULL;
    return pinned_booking(&self->who, &self->demand, self->at->arena);
}

berth_cause probe_obstacle(probe *self, heed what, const berth_job **obstacle) {
    if (!berth_fits(self->queue, &self->demand) || pinned_excess(self->need->job, &self->demand))
        return BERTH_CAUSE_QUOTA;
    if (!probe_has_nodes(self)) return BERTH_CAUSE_NODES;
    if (what >= HEED_BOOKINGS && (*obstacle = booked_in_the_way(self))) return BERTH_CAUSE_BOOKING;
    if (what >= HEED_RIVALS && queue_heeds_rivals(self->queue, self->pod.backed.count) &&
        (*obstacle = rival_of(self->at, self->need->job, &self->demand)))
        return BERTH_CAUSE_RIVALS;
    return BERTH_CAUSE_OTHER;
}

static const lane_way *first_to_pass(outlook *at, const least_need *need, const lane_part *part, probe_test *test,
                                     void *context) {
    for (uint32_t i = 0; i < part->ways.count; i++) {
        if (!way_is_open(need, part, &part->ways.items[i])) continue;
        probe tried;
        probe_begin(&tried, at, need, part, &part->ways.items[i]);
        if (test(&tried, context)) return &part->ways.items[i];
    }
    return NULL;
}

bool need_passes(outlook *at, const least_need *need, probe_test *test, void *context, const lane_way **chosen) {
    const lane_ways *ways = ways_of(need->job);
    if (ways->refused || need_is_uncovered(need)) return false;
    for (uint32_t i = 0; i < ways->parts.count; i++) {
        const lane_way *way = first_to_pass(at, need, &ways->parts.items[i], test, context);
        if (!way) return false;
        if (chosen) chosen[i] = way;
    }
    return true;
}

static bool has_no_obstacle(probe *self, void *what) {
    const berth_job *obstacle = NULL;
    return probe_obstacle(self, *(const heed *)what, &obstacle) == BERTH_CAUSE_OTHER;
}

bool need_fits(outlook *at, const least_need *need, heed what, const lane_way **chosen) {
    return need_passes(at, need, has_no_obstacle, &what, chosen);
}

static bool could_ever_fit(probe *self, G_GNUC_UNUSED void *unused) { return probe_could_ever_fit(self); }

bool job_could_ever_fit(const berth_job *job, berth_arena *arena) {
    const least_need need = need_of(job);
    return need_passes(&(outlook){.state = job->state, .arena = arena, .number = ++job->state->outlooks}, &need,
                       could_ever_fit, NULL, NULL);
}
