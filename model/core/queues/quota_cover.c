/* Which resources a share of a whole flavor stands for: those that its nodes list, but for their number of pods. */
#include "base/strings.h"
#include "model/core/state.h"

berth_amount share_of_resource(const berth_amounts *shares, const berth_amounts *fixed, const char *resource) {
    if (!shares->count || berth_amount_of(fixed, resource)) return -1;
    const berth_amount *share = berth_amount_of(shares, resource);
    if (!share) share = berth_amount_of(shares, EVERY_RESOURCE);
    return share ? *share : -1;
}

static bool is_whole(const berth_flavor_quota *quota) { return berth_amount_of(&quota->nominal_share, EVERY_RESOURCE); }

bool shares_cover_flavor(const berth_queue_spec *spec) {
    for (uint32_t i = 0; i < spec->groups.count; i++)
        for (uint32_t k = 0; k < spec->groups.items[i]->flavors.count; k++)
            if (is_whole(spec->groups.items[i]->flavors.items[k])) return true;
    return false;
}

bool shares_may_cover_more(const berth_queue *queue) {
    for (uint32_t i = 0; i < queue->spec->groups.count; i++)
        for (uint32_t k = 0; k < queue->spec->groups.items[i]->flavors.count; k++) {
            const berth_flavor_quota *quota = queue->spec->groups.items[i]->flavors.items[k];
            if (is_whole(quota) && flavor_may_grow(queue->state, quota->flavor)) return true;
        }
    return false;
}

static void cover(berth_queue_spec *spec, berth_resource_group *group, const char *resource, berth_arena *arena) {
    for (uint32_t i = 0; i < spec->groups.count; i++)
        if (strings_have(&spec->groups.items[i]->resources, resource)) return;
    BERTH_PUSH(arena, group->resources, resource);
}

static int by_name(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

/* By name, since their numbers depend on the order in which nodes came. Any machine has the first two. */
static berth_strings resources_of(const berth_state *state, const char *name) {
    const node_flavor *flavor = nodes_of_flavor(state, name);
    berth_strings found = {0};
    for (berth_resource i = 0; flavor && i < (berth_resource)state->nodes.resources.count; i++)
        if (flavor->stock[i].nodes && i != state->nodes.pods)
            BERTH_PUSH(state->layout, found, state->nodes.resources.items[i].name);
    if (!found.count) {
        BERTH_PUSH(state->layout, found, "cpu");
        BERTH_PUSH(state->layout, found, "memory");
    }
    qsort((void *)found.items, found.count, sizeof *found.items, by_name);
    return found;
}

const berth_queue_spec *shares_cover(const berth_state *state, const berth_queue_spec *spec) {
    if (!shares_cover_flavor(spec)) return spec;
    berth_queue_spec *copy = codec_copy(state->layout, &codec_queue_spec, spec);
    for (uint32_t i = 0; i < copy->groups.count; i++) {
        berth_resource_group *group = copy->groups.items[i];
        for (uint32_t k = 0; k < group->flavors.count; k++) {
            if (!is_whole(group->flavors.items[k])) continue;
            const berth_strings resources = resources_of(state, group->flavors.items[k]->flavor);
            for (uint32_t r = 0; r < resources.count; r++) cover(copy, group, resources.items[r], state->layout);
        }
    }
    return copy;
}
