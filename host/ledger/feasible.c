/* Finds out whether a submitted job could ever start, with nothing else running. Nodes that are drained or lost count,
 * since they may return, and whatever is not known yet is decided in the job's favour.
 *
 * The usual job fits the ready nodes, which costs as much as there are kinds of node. Only for others are nodes
 * visited. */
#include "host/ledger/rules.h"

#include <inttypes.h>

typedef struct {
    outlook at;
    const berth_job *job;
    const berth_queue *queue;
    least_need need;
    berth_demand taken; /* by the parts so far that have no choice of flavor */
    uint32_t resume;    /* where the last visit of nodes ended, which is where the next is likely to */
} inquiry;

/* What a visit of nodes has come to. */
typedef struct {
    uint32_t selected, tolerated;
    int64_t room;
    berth_amount *largest; /* of each of the pod's needs */
} findings;

/* A node with a machine from before its pool changed says nothing of the next machine. */
static bool is_open_ended(const berth_node *node) {
    const berth_launch_terms *terms = node_terms(node);
    if (terms && (terms->outdated || !node->pool_status || !node->pool_status->capacity.count)) return true;
    return node->spec->executor || (node->pool && !node->spec->capacity.count);
}

/* Whether an engine or a pool may yet bring nodes of any size. Pools' nodes come last. */
static bool may_grow(const berth_state *state, const char *flavor) {
    const berth_nodes *nodes = berth_flavor_nodes(state, flavor);
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *pool = state->nodes.pools.items[i];
        const berth_nodes *own = berth_pool_nodes(state, pool_owner(state, pool)->name);
        if (g_str_equal(pool->flavor, flavor) && own->count && is_open_ended(own->items[0])) return true;
    }
    return nodes->count && (is_open_ended(nodes->items[0]) || is_open_ended(nodes->items[nodes->count - 1]));
}

/* An elastic tree has what its nodes have, so only the maxima are fixed. */
static berth_amount most_of(const berth_queue *queue, berth_slot slot) {
    if (!queue->spec->elastic) return berth_top(queue, slot);
    const berth_amount *max = berth_amount_of(&queue->spec->max, berth_slot_resource(queue->state, slot));
    const berth_amount above = queue->parent ? most_of(queue->parent, slot) : BERTH_UNLIMITED;
    return max ? MIN(*max, above) : above;
}

static const char *lack_of_quota(const inquiry *self, const probe *tried) {
    berth_arena *arena = self->at.arena;
    for (uint32_t i = 0; i < tried->demand.count; i++) {
        berth_portion need = tried->demand.items[i];
        need.amount = berth_add(need.amount, berth_demand_of(&self->taken, need.slot));
        const char *resource = berth_slot_resource(self->at.state, need.slot);
        const berth_amount most = most_of(self->queue, need.slot);
        const bool pins = self->need.lane->spec->non_preemptible;
        if ((pins || need.amount > most) && shares_could_allow(self->queue, need, pins)) continue;
        if (need.amount > most)
            return berth_format(arena, "needs %s %s, but the queue can have at most %s%s",
                                berth_amount_text(arena, resource, need.amount), resource,
                                berth_amount_text(arena, resource, most),
                                self->queue->parent ? ", borrowing included" : "");
        if (pins && need.amount > pinned_most(self->queue, need.slot)) return pinned_text(self->job, need, arena);
    }
    return NULL;
}

static bool backs_all(const berth_node *node, const berth_pod *pod) {
    uint32_t backed = 0;
    for (uint32_t i = 0; i < pod->backed.count; i++)
        for (uint32_t k = 0; k < node->flavors.count; k++) backed += node->flavors.items[k] == pod->backed.items[i];
    return backed == pod->backed.count;
}

/* Returns whether the nodes so far would hold the pods. A block may yet get more nodes like this one. */
static bool count_node(room_count *room, findings *found, const berth_node *node) {
    const berth_pod *pod = &room->tried->pod;
    if (!backs_all(node, pod) || !node_selected(node, pod->set)) return false;
    found->selected++;
    if (!node_tolerated(node, pod)) return false;
    found->tolerated++;
    for (uint32_t i = 0; i < pod->needs.count; i++)
        found->largest[i] = MAX(found->largest[i], berth_node_capacity(node, pod->needs.items[i].resource));
    const int64_t pods = berth_node_room(node, pod, true);
    found->room += pods;
    return room_count_add(room, node, pods && node->pool && node->pool->block ? INT32_MAX : pods);
}

static const char *name_lack(const inquiry *self, const room_count *room, const findings *found) {
    berth_arena *arena = self->at.arena;
    const probe *tried = room->tried;
    const berth_pod *pod = &tried->pod;
    if (!found->selected) return "no node matches its node selector or affinity";
    if (!found->tolerated) return "every node that it selects has a taint that it does not tolerate";
    for (uint32_t i = 0; i < tried->part->resources; i++) {
        const char *resource = tried->way->given.flavors.items[i].name;
        const berth_resource number = berth_find_resource(self->at.state, resource);
        const berth_amount each = tried->demand.items[i].amount / tried->way->given.count;
        for (uint32_t k = 0; k < pod->needs.count; k++)
            if (pod->needs.items[k].resource == number && each > found->largest[k])
                return berth_format(arena, "a pod needs %s %s, but no node that it may use has more than %s",
                                    berth_amount_text(arena, resource, each), resource,
                                    berth_amount_text(arena, resource, found->largest[k]));
    }
    if (!found->room) return "no one node has all that a pod needs";
    const bool within = pod->spec->topology && pod->spec->topology_required;
    return berth_format(arena, "needs room for %" PRId64 " pods%s%s, but the nodes hold at most %" PRId64,
                        tried->way->given.count, within ? " within one " : "", within ? pod->spec->topology : "",
                        room->most);
}

static const char *lack_of_nodes(inquiry *self, probe *tried) {
    const berth_pod *pod = probe_pod(tried);
    const berth_nodes nodes = berth_likely_nodes(self->at.state, pod, NULL, NULL);
    g_auto(room_count) room = {.tried = tried};
    findings found = {.largest = berth_alloc(self->at.arena, (pod->needs.count + 1) * sizeof(berth_amount))};
    for (uint32_t i = 0; i < nodes.count; i++) {
        const uint32_t at = (self->resume + i) % nodes.count;
        if (!is_open_ended(nodes.items[at]) && !count_node(&room, &found, nodes.items[at])) continue;
        self->resume = at;
        return NULL;
    }
    return name_lack(self, &room, &found);
}

static bool plainly_has_nodes(const inquiry *self, probe *tried) {
    const berth_pod *pod = probe_pod(tried);
    return !pod->backed.count || may_grow(self->at.state, tried->way->flavor) ||
           nodes_could_hold(self->at.state, pod, tried->way->given.count,
                            pod->spec->topology_required ? pod->spec->topology : NULL);
}

/* Returns NULL if nothing but nodes could keep the part off the flavor. */
static const char *lack_in_queue(const inquiry *self, const probe *tried) {
    const berth_flavor *flavor = berth_find_flavor(self->at.state, tried->way->flavor);
    berth_error why;
    if (!flavor || tried->way->suits ||
        flavor_matches(self->job, flavor, self->need.lane->spec->pod_sets.items[tried->part->pod_set], &why))
        return lack_of_quota(self, tried);
    return berth_format(self->at.arena, "%s", why.message);
}

static int check_part(inquiry *self, const lane_part *part, berth_error *err) {
    berth_arena *arena = self->at.arena;
    const char **lacks = berth_alloc(arena, (part->ways.count + 1) * sizeof *lacks), *causes = "";
    const lane_way *possible = NULL;
    uint32_t choices = 0;
    bool fits = false;
    probe tried;
    for (uint32_t i = 0; i < part->ways.count; i++) {
        probe_begin(&tried, &self->at, &self->need, part, &part->ways.items[i]);
        if ((lacks[i] = lack_in_queue(self, &tried))) continue;
        possible = tried.way;
        choices++;
        fits = fits || plainly_has_nodes(self, &tried);
    }
    for (uint32_t i = 0; !fits && i < part->ways.count; i++) {
        probe_begin(&tried, &self->at, &self->need, part, &part->ways.items[i]);
        const char *lack = lacks[i] ? lacks[i] : lack_of_nodes(self, &tried);
        fits = !lack;
        if (lack) causes = berth_format(arena, "%s%sflavor %s: %s", causes, i ? "; " : "", tried.way->flavor, lack);
    }
    if (!fits) return berth_fail(err, "%s", *causes ? causes : "the queue lists no flavor for it");
    if (choices == 1) probe_begin(&tried, &self->at, &self->need, part, possible);
    for (uint32_t i = 0; choices == 1 && i < tried.demand.count; i++)
        berth_demand_add(&self->taken, tried.demand.items[i].slot, tried.demand.items[i].amount, arena);
    return 0;
}

/* An elastic queue covers whatever its nodes come to have. */
static bool may_cover_more(const berth_queue *queue) {
    if (!queue->spec->elastic) return shares_may_cover_more(queue);
    const char *flavor = queue->spec->groups.items[0]->flavors.items[0]->flavor;
    return !berth_flavor_nodes(queue->state, flavor)->count || may_grow(queue->state, flavor);
}

static int check_pod_set(const inquiry *self, const berth_pod_set *pods, berth_error *err) {
    if (pods->fault) return berth_fail(err, "%s", pods->fault);
    for (uint32_t i = 0; berth_live_count(pods) && i < pods->requests.count; i++) {
        const berth_named_amount *each = &pods->requests.items[i];
        if (each->value && berth_queue_group(self->queue, each->name) < 0 && !may_cover_more(self->queue))
            return berth_fail(err, "the queue has no quota of %s", each->name);
    }
    return 0;
}

static int blame(const berth_pod_set_list *sets, uint32_t index, berth_error *err) {
    return sets->count > 1 ? berth_fail(err, "pod set %s: %s", sets->items[index]->name, err->message) : -1;
}

static int check_job(inquiry *self, const berth_job_spec *spec, berth_error *err) {
    if (!berth_queue_accepts(self->queue, self->job))
        return berth_fail(err, "the queue does not accept namespace %s", spec->namespace_);
    for (uint32_t i = 0; i < spec->pod_sets.count; i++)
        if (check_pod_set(self, spec->pod_sets.items[i], err)) return blame(&spec->pod_sets, i, err);
    bool for_good = false;
    const char *shortfall = budgets_reason(self->job, &for_good, self->at.arena);
    if (for_good) return berth_fail(err, "%s", shortfall);
    const lane_ways *ways = ways_of(self->job);
    for (uint32_t i = 0; i < ways->parts.count; i++)
        if (check_part(self, &ways->parts.items[i], err))
            return blame(&spec->pod_sets, ways->parts.items[i].pod_set, err);
    return 0;
}

/* Each job exists only while it is checked, but the one before it is kept so that equal lanes are made once. */
const berth_submission *feasible_check(const ledger *self, const berth_submission_list *jobs, berth_error *err) {
    berth_state *state = self->state;
    const berth_job_id last = state->last_job;
    const berth_submission *failed = NULL;
    berth_arena *arena = berth_arena_new();
    berth_job *before = NULL;
    inquiry asked = {0};
    for (uint32_t i = 0; !failed && i < jobs->count; i++) {
        if (jobs->items[i]->held) continue;
        berth_job *job = job_new(state, state->last_job + 1, "", jobs->items[i]->spec);
        asked = (inquiry){.at = {.state = state, .arena = arena, .number = ++state->outlooks},
                          .job = job,
                          .queue = job_home(job),
                          .need = need_of(job),
                          .resume = asked.resume};
        if ((!before || before->shape != job->shape) && check_job(&asked, jobs->items[i]->spec, err)) {
            berth_fail(err, "it can never run in queue %s: %s", asked.queue->spec->name, err->message);
            failed = jobs->items[i];
        }
        if (before) job_free(before);
        before = job;
        berth_arena_clear(arena);
    }
    if (before) job_free(before);
    state->last_job = last;
    berth_arena_free(arena);
    return failed;
}

static bool offers(const berth_queue *queue, const char *flavor, const char *resource) {
    const berth_state *state = queue->state;
    const node_flavor *nodes = nodes_of_flavor(state, flavor);
    const berth_resource stocked = berth_find_resource(state, resource);
    const berth_slot slot = berth_find_slot(state, flavor, resource);
    return (most_of(queue, slot) || shares_could_allow(queue, (berth_portion){slot, 1}, false)) &&
           (!nodes || (stocked != BERTH_NO_RESOURCE && nodes->stock[stocked].nodes) ||
            nodes->nodes.items[nodes->nodes.count - 1]->pool);
}

bool feasible_with_cpu(const berth_queue *queue, const berth_pod_set *pods) {
    const int group = berth_queue_group(queue, "cpu");
    for (uint32_t i = 0; group >= 0 && i < queue->spec->groups.items[group]->flavors.count; i++) {
        const char *flavor = queue->spec->groups.items[group]->flavors.items[i]->flavor;
        bool all = offers(queue, flavor, "cpu");
        for (uint32_t k = 0; all && k < pods->requests.count; k++) {
            const berth_named_amount *each = &pods->requests.items[k];
            all = !each->value || berth_queue_group(queue, each->name) != group || offers(queue, flavor, each->name);
        }
        if (all) return true;
    }
    return false;
}
