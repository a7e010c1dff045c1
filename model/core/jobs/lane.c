/* A lane's tree: a treap, which GLib's trees cannot stand in for, since they keep nothing about a branch.
 * Its form depends on addresses, but what a search finds does not. */
#include "model/core/state.h"

static uint64_t weight(const twins *group) {
    uint64_t mixed = (uintptr_t)group * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
}

least_need need_of(const berth_job *job) {
    return (least_need){.lane = job->shape->lane,
                        .amounts = job->shape->amounts,
                        .limit = job->shape->time_limit ? job->shape->time_limit : BERTH_NEVER,
                        .parked = job->twins ? job->twins->parked : 0,
                        .job = job,
                        .exact = true};
}

static least_need own_need(const twins *group) {
    least_need need = need_of(group->first);
    need.lane = group->lane;
    if (group->first->claim) need.limit = group->first->claim->stopping;
    return need;
}

static void take_in(twins *group, const twins *child) {
    if (!child) return;
    group->least_parked = MIN(group->least_parked, child->least_parked);
    group->least_queued = MIN(group->least_queued, child->least_queued);
    group->least_limit = MIN(group->least_limit, child->least_limit);
    for (uint32_t i = 0; i < group->lane->dims; i++) group->least[i] = MIN(group->least[i], child->least[i]);
}

static twins *sum_up(twins *group) {
    group->least_parked = group->parked;
    group->least_queued = group->first->queued;
    group->least_limit = own_need(group).limit;
    for (uint32_t i = 0; i < group->lane->dims; i++) group->least[i] = group->shape->amounts[i];
    take_in(group, group->left);
    take_in(group, group->right);
    return group;
}

static void split(twins *branch, const berth_job *at, twins **before, twins **after) {
    if (!branch) {
        *before = *after = NULL;
    } else if (line_goes_before(branch->first, at)) {
        split(branch->right, at, &branch->right, after);
        *before = sum_up(branch);
    } else {
        split(branch->left, at, before, &branch->left);
        *after = sum_up(branch);
    }
}

static twins *merge(twins *before, twins *after) {
    if (!before || !after) return before ? before : after;
    if (weight(before) > weight(after)) {
        before->right = merge(before->right, after);
        return sum_up(before);
    }
    after->left = merge(before, after->left);
    return sum_up(after);
}

static twins **side_for(twins *branch, const twins *group) {
    return line_goes_before(group->first, branch->first) ? &branch->left : &branch->right;
}

static twins *with(twins *branch, twins *group) {
    if (!branch || weight(group) > weight(branch)) {
        split(branch, group->first, &group->left, &group->right);
        return sum_up(group);
    }
    twins **side = side_for(branch, group);
    *side = with(*side, group);
    take_in(branch, *side);
    return branch;
}

static twins *without(twins *branch, const twins *group) {
    if (branch == group) return merge(branch->left, branch->right);
    twins **side = side_for(branch, group);
    *side = without(*side, group);
    return sum_up(branch);
}

void lane_insert(twins *group) {
    lane *self = group->lane;
    self->root = with(self->root, group);
    if (!self->first || line_goes_before(group->first, self->first->first)) self->first = group;
}

void lane_remove(twins *group) {
    lane *self = group->lane;
    self->root = without(self->root, group);
    if (self->first != group) return;
    for (self->first = self->root; self->first && self->first->left;) self->first = self->first->left;
}

typedef struct {
    line_span span;
    line_test *test;
    void *context;
    const twins *tried; /* already, and in vain */
    bool bounded;
} lane_search;

static bool passes(const lane_search *self, const least_need *need) {
    return (!self->bounded || bounds_allow(need)) && self->test(self->context, need);
}

static bool is_late_enough(const lane_search *self, const twins *group) {
    return !self->span.after || line_goes_before(self->span.after, group->first);
}

static bool is_early_enough(const lane_search *self, const twins *group) {
    return !self->span.before || line_goes_before(group->first, self->span.before);
}

static bool passes_alone(const lane_search *self, const twins *group) {
    if (group == self->tried || !is_late_enough(self, group) || !is_early_enough(self, group)) return false;
    const least_need need = own_need(group);
    return passes(self, &need);
}

/* A branch of one is judged as its job. */
static bool may_pass(const lane_search *self, const twins *branch, const berth_job *ahead) {
    const least_need need = {branch->lane, branch->least, branch->least_limit, branch->least_parked, ahead,
                             false,        false};
    return (!branch->left && !branch->right) || passes(self, &need);
}

/* No job of the branch goes before `ahead`. */
static const twins *find_within(const lane_search *self, const twins *branch, const berth_job *ahead) {
    const twins *left = is_late_enough(self, branch) ? branch->left : NULL;
    const twins *right = is_early_enough(self, branch) ? branch->right : NULL;
    const twins *found = left && may_pass(self, left, ahead) ? find_within(self, left, ahead) : NULL;
    if (found || passes_alone(self, branch)) return found ? found : branch;
    return right && may_pass(self, right, branch->first) ? find_within(self, right, branch->first) : NULL;
}

/* Mostly either no job passes or the first does. */
berth_job *lane_find(const lane *self, line_span span, line_test *test, void *context) {
    lane_search search = {span, test, context, NULL, lane_is_bounded(self)};
    if (!self->root || !may_pass(&search, self->root, self->first->first)) return NULL;
    if (passes_alone(&search, self->first)) return self->first->first;
    search.tried = self->first;
    const twins *found = find_within(&search, self->root, self->first->first);
    return found ? found->first : NULL;
}
