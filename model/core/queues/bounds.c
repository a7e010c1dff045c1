/* Which limits count a job, how much room they leave it, and the words for that. */
#include "base/arena.h"
#include "base/strings.h"
#include "model/core/spending/spending.h"

#include <inttypes.h>

static const char ANYONE[] = "*";

static void note_limits(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused) {
    berth_queue *queue = data;
    queue->bounded = false;
    queue->knows_owners = queue->state->nodes.reserved_by_user;
    for (const berth_queue *scope = queue; scope; scope = scope->parent) {
        queue->bounded |= scope->spec->limits.count || scope->spec->budgets.count;
        for (uint32_t i = 0; i < scope->spec->limits.count; i++) {
            const berth_limit *limit = scope->spec->limits.items[i];
            queue->knows_owners |= limit->users.count || limit->groups.count;
        }
    }
}

static void forget_lane(G_GNUC_UNUSED void *key, void *each, G_GNUC_UNUSED void *unused) {
    ((lane *)each)->bounds = NULL;
}

void bounds_forget(berth_state *state) {
    if (!state->bounds.tallies) return;
    g_hash_table_foreach(state->lanes, forget_lane, NULL);
    g_clear_pointer(&state->bounds.tallies, g_hash_table_unref);
    g_clear_pointer(&state->bounds.arena, berth_arena_free);
}

void bounds_form(berth_state *state) {
    bounds_forget(state);
    g_hash_table_foreach(state->queues, note_limits, NULL);
}

void bounds_name_owner(berth_job *job) {
    berth_job_spec spec = *berth_job_wants(job);
    spec.owner = spec.owner ? NULL : job->user;
    job_respecify(job, &spec);
}

static gboolean needs_naming(G_GNUC_UNUSED void *key, void *each, G_GNUC_UNUSED void *unused) {
    return ((const lane *)each)->pending && lane_mistakes_owner(each);
}

void bounds_name_owners(berth_state *state) {
    if (!g_hash_table_find(state->lanes, needs_naming, NULL)) return;
    for (berth_job *job = state->oldest; job; job = job->newer) {
        if (job->status != BERTH_JOB_STATE_PENDING || !lane_mistakes_owner(job->shape->lane)) continue;
        claim_drop(job);
        line_leave(job);
        line_join(job);
    }
}

static guint tally_hash(gconstpointer key) {
    const limit_tally *self = key;
    return g_direct_hash(self->limit) ^ g_str_hash(self->user ? self->user : self->group ? self->group : "");
}

static gboolean tally_equal(gconstpointer a, gconstpointer b) {
    const limit_tally *x = a, *y = b;
    return x->limit == y->limit && !g_strcmp0(x->user, y->user) && !g_strcmp0(x->group, y->group);
}

static limit_tally *tally_for(limit_tally key) {
    berth_state *state = key.scope->state;
    limit_tally *self = g_hash_table_lookup(state->bounds.tallies, &key);
    if (self) return self;
    if (key.user) key.user = berth_format(state->bounds.arena, "%s", key.user);
    key.used = berth_alloc(state->bounds.arena, key.limit->resources.count * sizeof *key.used);
    *(self = berth_alloc(state->bounds.arena, sizeof *self)) = key;
    g_hash_table_add(state->bounds.tallies, self);
    return self;
}

static bool names_user(const berth_limit_list *limits, const char *user) {
    for (uint32_t i = 0; i < limits->count; i++)
        if (strings_have(&limits->items[i]->users, user)) return true;
    return false;
}

static bool names_any_group(const berth_limit_list *limits, const berth_strings *groups) {
    for (uint32_t i = 0; i < limits->count; i++)
        for (uint32_t k = 0; k < groups->count; k++)
            if (strings_have(&limits->items[i]->groups, groups->items[k])) return true;
    return false;
}

static void add_parties(lane_bounds *found, const berth_queue *scope, const berth_limit *limit, const char *user,
                        berth_arena *arena) {
    const berth_limit_list *all = &scope->spec->limits;
    if (!limit->users.count && !limit->groups.count)
        BERTH_PUSH(arena, found->all, tally_for((limit_tally){.scope = scope, .limit = limit}));
    if (!user) return;
    if (strings_have(&limit->users, user) || (strings_have(&limit->users, ANYONE) && !names_user(all, user)))
        BERTH_PUSH(arena, found->all, tally_for((limit_tally){.scope = scope, .limit = limit, .user = user}));
    const berth_membership *member = limit->groups.count ? records_get(scope->state->members, user) : NULL;
    const berth_strings groups = member ? member->groups : (berth_strings){0};
    for (uint32_t i = 0; i < limit->groups.count; i++) {
        const char *group = limit->groups.items[i];
        if (g_str_equal(group, ANYONE) ? !names_any_group(all, &groups) : strings_have(&groups, group))
            BERTH_PUSH(arena, found->all, tally_for((limit_tally){.scope = scope, .limit = limit, .group = group}));
    }
}

static lane_bounds find_tallies(const berth_queue *queue, const char *user, berth_arena *arena) {
    lane_bounds found = {0};
    for (const berth_queue *scope = queue; scope; scope = scope->parent)
        for (uint32_t i = 0; i < scope->spec->limits.count; i++)
            add_parties(&found, scope, scope->spec->limits.items[i], user, arena);
    return found;
}

static void count_charge(const berth_job *job, int sign) {
    const grant *held = job_charge(job);
    if (!held->charged->bounded) return;
    berth_arena *arena = arena_new_small();
    const lane_bounds counting = find_tallies(held->charged, job->user, arena);
    for (uint32_t i = 0; i < counting.all.count; i++) {
        limit_tally *each = counting.all.items[i];
        each->jobs += sign;
        for (uint32_t k = 0; k < each->limit->resources.count; k++)
            for (uint32_t set = 0; set < held->pod_sets; set++)
                each->used[k] += sign * pods_request(berth_job_wants(job)->pod_sets.items[set], held->counts[set],
                                                     each->limit->resources.items[k].name);
    }
    berth_arena_free(arena);
}

static void count_running(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused) {
    const berth_queue *queue = data;
    for (uint32_t i = 0; queue->bounded && i < queue->running.count; i++) count_charge(queue->running.items[i], 1);
}

static void make_tallies(berth_state *state) {
    if (state->bounds.tallies) return;
    state->bounds = (limit_tallies){g_hash_table_new(tally_hash, tally_equal), berth_arena_new()};
    g_hash_table_foreach(state->queues, count_running, NULL);
    for (uint32_t i = 0; i < state->claimants.count; i++) count_charge(state->claimants.items[i], 1);
}

void bounds_count(const berth_job *job, int sign) {
    job_array *array = job->claim ? job_array_of(job) : NULL;
    if (array) array->claims += sign;
    if (job->state->bounds.tallies) count_charge(job, sign);
}

lane_bounds bounds_of_user(const berth_queue *queue, const char *user, berth_arena *arena) {
    make_tallies(queue->state);
    return find_tallies(queue, user, arena);
}

/* Lanes come and go, so their list lives with them. */
static const lane_bounds *bounds_of(const lane *of) {
    lane *self = (lane *)of;
    if (self->bounds) return self->bounds;
    if (!self->bounds_arena) self->bounds_arena = arena_new_small();
    berth_arena_clear(self->bounds_arena);
    lane_bounds *made = berth_alloc(self->bounds_arena, sizeof *made);
    if (self->queue->bounded) *made = bounds_of_user(self->queue, self->spec->owner, self->bounds_arena);
    return self->bounds = made;
}

static berth_amount asked_of(const least_need *need, const char *resource) {
    berth_amount sum = 0;
    for (uint32_t i = 0, dim = 0; i < need->lane->spec->pod_sets.count; i++) {
        const berth_pod_set *pods = need->lane->spec->pod_sets.items[i];
        if (g_str_equal(resource, "pods")) sum += pods->count;
        for (uint32_t k = 0; k < pods->requests.count; k++, dim++)
            if (g_str_equal(pods->requests.items[k].name, resource))
                sum = berth_add(sum, berth_multiply(need->amounts[dim], pods->count));
    }
    return sum;
}

static int64_t room_for_jobs(const limit_tally *self) {
    return self->limit->running.set ? MAX(0, self->limit->running.value - self->jobs) : INT64_MAX;
}

static int64_t room_in_resource(const limit_tally *self, uint32_t index, const least_need *need) {
    const berth_named_amount *most = &self->limit->resources.items[index];
    const berth_amount asked = asked_of(need, most->name);
    return asked ? MAX(0, most->value - self->used[index]) / asked : INT64_MAX;
}

static int64_t room_in_array(const lane *of) {
    const job_array *array = of->spec->throttled ? array_find(of->queue->state, of->spec->throttled) : NULL;
    return array ? MAX(0, array->counts.limit - array->counts.running - array->claims) : INT64_MAX;
}

static int64_t headroom(const least_need *need) {
    int64_t room = room_in_array(need->lane);
    const lane_bounds *counting = bounds_of(need->lane);
    for (uint32_t i = 0; room && i < counting->all.count; i++) {
        const limit_tally *each = counting->all.items[i];
        room = MIN(room, room_for_jobs(each));
        for (uint32_t k = 0; k < each->limit->resources.count; k++) room = MIN(room, room_in_resource(each, k, need));
    }
    const int64_t affordable = room ? budgets_headroom(need) : 0;
    return MIN(room, affordable);
}

bool bounds_allow(const least_need *need) { return headroom(need); }

int64_t bounds_headroom(const berth_job *job) {
    const least_need need = need_of(job);
    return headroom(&need);
}

bool lane_is_barred(const lane *self) {
    return lane_is_bounded(self) &&
           !bounds_allow(&(least_need){.lane = self, .amounts = self->root->least, .limit = self->root->least_limit});
}

const char *tally_party(const limit_tally *self, berth_arena *arena) {
    const char *scope =
        berth_format(arena, "%s %s", self->scope->is_cohort ? "cohort" : "queue", self->scope->spec->name);
    if (self->user) return berth_format(arena, "user %s in %s", self->user, scope);
    if (!self->group) return scope;
    return g_str_equal(self->group, ANYONE) ? berth_format(arena, "the users of other groups in %s", scope)
                                            : berth_format(arena, "group %s in %s", self->group, scope);
}

const char *tally_refusal(const limit_tally *self, const berth_job_spec *spec, berth_arena *arena) {
    if (self->limit->running.set && !self->limit->running.value)
        return berth_format(arena, "the limit of %s is 0 running jobs", tally_party(self, arena));
    for (uint32_t k = 0; k < self->limit->resources.count; k++) {
        const berth_named_amount *most = &self->limit->resources.items[k];
        berth_amount asked = 0;
        for (uint32_t i = 0; i < spec->pod_sets.count; i++)
            asked = berth_add(asked, pods_request(spec->pod_sets.items[i], spec->pod_sets.items[i]->count, most->name));
        if (asked > most->value)
            return berth_format(arena, "it asks for %s %s, and the limit of %s is %s",
                                berth_amount_text(arena, most->name, asked), most->name, tally_party(self, arena),
                                berth_amount_text(arena, most->name, most->value));
    }
    return NULL;
}

static const char *tally_reason(const limit_tally *self, const least_need *need, berth_arena *arena) {
    if (!room_for_jobs(self))
        return berth_format(arena, "the limit of %s is %" PRId64 " running %s", tally_party(self, arena),
                            self->limit->running.value, self->limit->running.value == 1 ? "job" : "jobs");
    for (uint32_t k = 0; k < self->limit->resources.count; k++) {
        const berth_named_amount *most = &self->limit->resources.items[k];
        if (!room_in_resource(self, k, need))
            return berth_format(arena, "the limit of %s is %s %s, of which %s is in use", tally_party(self, arena),
                                berth_amount_text(arena, most->name, most->value), most->name,
                                berth_amount_text(arena, most->name, self->used[k]));
    }
    return NULL;
}

const char *bounds_reason(const berth_job *job, bool *for_good, berth_arena *arena) {
    const least_need need = need_of(job);
    const lane_bounds *counting = bounds_of(need.lane);
    const char *reason = NULL;
    for (uint32_t i = 0; !reason && i < counting->all.count; i++)
        reason = tally_refusal(counting->all.items[i], shape_describe(job->shape, arena), arena);
    *for_good = reason;
    if (!reason) reason = budgets_reason(job, for_good, arena);
    for (uint32_t i = 0; !reason && i < counting->all.count; i++)
        reason = tally_reason(counting->all.items[i], &need, arena);
    if (!reason && !room_in_array(need.lane))
        reason = berth_format(arena, "its array's limit is %" PRId64 " at a time", job->rare->task.limit);
    return reason;
}

bool bounds_are_shared(const berth_queue *a, const berth_queue *b) {
    if (!a->bounded || !b->bounded || a->tree != b->tree) return false;
    for (const berth_queue *x = a; x; x = x->parent)
        for (const berth_queue *y = b; (x->spec->limits.count || x->spec->budgets.count) && y; y = y->parent)
            if (x == y) return true;
    return false;
}
