/* Which levels a flavor has, and by which a job is placed. The trees are a cache: one is made when it is first asked
 * for, and all go when the nodes are derived afresh, as they are after any change to a flavor or a topology. */
#include "base/strings.h"
#include "model/core/state.h"

struct level_cache {
    GPtrArray *all;        /* one for each list of labels */
    GHashTable *by_flavor; /* those that have levels */
};

static const berth_topology *topology_of(const berth_state *state, const berth_flavor *flavor) {
    return flavor->topology ? state_object(state, BERTH_OBJECT_KIND_TOPOLOGY, NULL, flavor->topology) : NULL;
}

berth_strings flavor_levels(const berth_state *state, const berth_flavor *flavor) {
    const berth_topology *named = topology_of(state, flavor);
    return named ? named->levels : flavor->levels;
}

static char **copy_labels(const berth_strings *labels) {
    char **copy = g_new0(char *, labels->count + 1);
    for (uint32_t i = 0; i < labels->count; i++) copy[i] = g_strdup(labels->items[i]);
    return copy;
}

bool flavor_has_level(const berth_job *job, const berth_flavor *flavor, berth_error *why) {
    const char *label = job->shape->lane->spec->topology;
    const berth_strings levels = label ? flavor_levels(job->state, flavor) : (berth_strings){0};
    if (!levels.count || strings_have(&levels, label)) return true;
    if (!why) return false;
    g_auto(GStrv) labels = copy_labels(&levels);
    g_autofree char *listed = g_strjoinv(", ", labels);
    berth_fail(why, "it has no topology level %s (its levels: %s)", label, listed);
    return false;
}

bool flavor_awaits_topology(const berth_job *job, const berth_flavor *flavor, berth_error *why) {
    const berth_job_spec *spec = job->shape->lane->spec;
    if (!flavor->topology || !spec->topology || !spec->topology_required || topology_of(job->state, flavor))
        return false;
    if (why) berth_fail(why, "its topology %s is not defined", flavor->topology);
    return true;
}

const char *flavor_level_remedy(const berth_job *job, const berth_flavor *flavor) {
    if (!flavor_has_level(job, flavor, NULL)) return "name one of its levels, or none";
    return flavor_awaits_topology(job, flavor, NULL) ? "apply that Topology" : NULL;
}

static bool has_labels(const berth_levels *levels, const berth_strings *labels) {
    for (uint32_t i = 0; i < labels->count; i++)
        if (berth_level_depth(levels, labels->items[i]) != i + 1) return false;
    return levels->count == labels->count;
}

static berth_levels *levels_with(const level_cache *cache, berth_state *state, const berth_strings *labels) {
    for (guint i = 0; i < cache->all->len; i++)
        if (has_labels(cache->all->pdata[i], labels)) return cache->all->pdata[i];
    berth_levels *made = levels_new(state, copy_labels(labels));
    g_ptr_array_add(cache->all, made);
    return made;
}

/* NULL if no flavor has levels. */
static const level_cache *cache_of(berth_state *state) {
    level_cache *cache = state->nodes.levels;
    if (!cache) {
        cache = state->nodes.levels = g_new(level_cache, 1);
        *cache = (level_cache){g_ptr_array_new_with_free_func(levels_free),
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
        for (uint32_t i = 0; i < state->nodes.flavors.count; i++) {
            const berth_flavor *flavor = state->nodes.flavors.items[i];
            const berth_strings labels = flavor_levels(state, flavor);
            if (!labels.count) continue;
            berth_levels *levels = levels_with(cache, state, &labels);
            g_hash_table_insert(cache->by_flavor, g_strdup(flavor->name), levels);
        }
    }
    return cache->all->len ? cache : NULL;
}

void level_cache_free(level_cache *self) {
    g_hash_table_unref(self->by_flavor);
    g_ptr_array_unref(self->all);
    g_free(self);
}

void levels_count_node(berth_node *node, int sign) {
    const level_cache *cache = node->state->nodes.levels;
    for (guint i = 0; cache && i < cache->all->len; i++) domains_count_node(cache->all->pdata[i], node, sign);
}

/* The levels for a job that has those `so_far`, and the flavor too. The first stay, but a required level must hold in
 * each flavor's terms, so what only a later one has above it is put on top. */
static berth_levels *joined(const level_cache *cache, berth_levels *so_far, const char *flavor,
                            const berth_job_spec *spec) {
    berth_levels *next = g_hash_table_lookup(cache->by_flavor, flavor);
    if (!next || next == so_far || !nodes_of_flavor(next->state, flavor)) return so_far;
    const uint32_t depth = berth_level_depth(next, spec->topology);
    if (spec->topology && !depth) return so_far;
    if (!so_far) return next;
    if (!spec->topology_required) return so_far;
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (uint32_t i = 0; i < depth; i++)
        if (!berth_level_depth(so_far, next->labels[i])) g_ptr_array_add(labels, next->labels[i]);
    for (uint32_t i = 0; i < so_far->count; i++) g_ptr_array_add(labels, so_far->labels[i]);
    return levels_with(cache, next->state, &(berth_strings){(const char **)labels->pdata, labels->len, 0});
}

berth_levels *berth_job_levels(const berth_job *job, const berth_assignment_list *pod_sets) {
    const level_cache *cache = cache_of(job->state);
    if (!cache) return NULL;
    const berth_job_spec *spec = job->shape->lane->spec;
    berth_levels *found = NULL;
    int64_t pods = 0;
    for (uint32_t i = 0; i < pod_sets->count; i++) {
        const berth_assignment *given = pod_sets->items[i];
        pods = berth_add(pods, given->count);
        for (uint32_t k = 0; given->count && k < given->flavors.count; k++)
            found = joined(cache, found, given->flavors.items[k].value, spec);
    }
    return found && (pods > 1 || spec->topology) ? levels_grown(found) : NULL;
}

berth_levels *pod_levels(berth_state *state, const berth_pod *pod) {
    const level_cache *cache = cache_of(state);
    berth_levels *found = NULL;
    for (uint32_t i = 0; cache && i < pod->backed.count; i++)
        found = joined(cache, found, pod->backed.items[i], pod->spec);
    return found ? levels_grown(found) : NULL;
}

const char *pod_domain_name(const berth_node *node, const berth_pod *pod) {
    const berth_levels *levels = pod_levels(node->state, pod);
    if (!levels) return berth_label_of(&node->spec->labels, pod->spec->topology);
    const level_domain *found = domain_at(levels, node, berth_level_depth(levels, pod->spec->topology));
    return found && !found->loose ? found->name : NULL;
}
