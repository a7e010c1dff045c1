/* Derives the trees of queues, and the fixed part of their quota, from the configured objects.
 * Cohorts are made anew each time. Queues last, since they hold jobs and usage. */
#include "model/core/state.h"

void layout_free_queue(void *data) {
    berth_queue *queue = data;
    booking_free(queue);
    g_ptr_array_unref(queue->lanes);
    berth_arena_free(queue->summary_arena);
    g_free(queue->running.items);
    g_free(queue->cells);
    g_free(queue);
}

/* What remains of a cell that the queue does not list. */
static cell unlisted(cell old) {
    return (cell){.usage = old.usage,
                  .pinned = old.pinned,
                  .past = old.past,
                  .borrowing_limit = BERTH_UNLIMITED,
                  .lending_limit = BERTH_UNLIMITED};
}

void layout_fit_cells(berth_queue *queue) {
    uint32_t count = queue->state->slots->len;
    queue->cells = g_renew(cell, queue->cells, count);
    for (; queue->cell_count < count; queue->cell_count++) queue->cells[queue->cell_count] = unlisted((cell){0});
}

static berth_queue *queue_new(berth_state *state, bool is_cohort) {
    berth_queue *queue = g_new0(berth_queue, 1);
    *queue = (berth_queue){.state = state, .is_cohort = is_cohort, .lanes = g_ptr_array_new(), .claims.queue = queue};
    layout_fit_cells(queue);
    return queue;
}

static gboolean is_deleted(void *name, G_GNUC_UNUSED void *queue, void *state) {
    return !state_object(state, BERTH_OBJECT_KIND_QUEUE, NULL, name);
}

static const char *why_inactive(const berth_queue *queue) {
    const berth_queue_spec *spec = queue->spec;
    if (queue->held) return "is held";
    if (spec->stop != BERTH_STOP_POLICY_NONE) return "is stopped by its stop policy";
    for (uint32_t i = 0; i < spec->groups.count; i++)
        for (uint32_t k = 0; k < spec->groups.items[i]->flavors.count; k++) {
            const char *flavor = spec->groups.items[i]->flavors.items[k]->flavor;
            if (!berth_find_flavor(queue->state, flavor))
                return berth_format(queue->state->layout, "lists flavor \"%s\", which is not defined", flavor);
        }
    return NULL;
}

static berth_queue *cohort_named(berth_state *state, GHashTable *cohorts, const char *name);

static void attach(berth_queue *queue, const berth_queue_spec *spec, GHashTable *cohorts) {
    berth_state *state = queue->state;
    queue->spec = shares_cover(state, spec);
    queue->number = state->queue_count++;
    queue->parent = spec->parent ? cohort_named(state, cohorts, spec->parent) : NULL;
    if (queue->parent) {
        queue->tree = queue->parent->tree;
        BERTH_PUSH(state->layout, queue->parent->children, queue);
    } else {
        queue->tree = BERTH_ADD(state->layout, state->trees);
        *queue->tree = (tree){.root = queue, .changed = state->seq, .woken = state->seq};
    }
}

static berth_queue *cohort_named(berth_state *state, GHashTable *cohorts, const char *name) {
    berth_queue *cohort = g_hash_table_lookup(cohorts, name);
    if (cohort) return cohort;
    const berth_queue_spec *spec = state_object(state, BERTH_OBJECT_KIND_COHORT, NULL, name);
    if (!spec) {
        berth_queue_spec *implied = berth_alloc(state->layout, sizeof *implied);
        *implied = (berth_queue_spec){.name = name, .weight = 1};
        spec = implied;
    }
    cohort = queue_new(state, true);
    g_hash_table_insert(cohorts, (char *)name, cohort);
    BERTH_PUSH(state->layout, state->cohorts, cohort);
    attach(cohort, spec, cohorts);
    return cohort;
}

static int queue_order(const berth_queue *a, const berth_queue *b) {
    int order = strcmp(a->spec->name, b->spec->name);
    return order ? order : a->is_cohort - b->is_cohort;
}

static int by_name(const void *a, const void *b) {
    return queue_order(*(berth_queue *const *)a, *(berth_queue *const *)b);
}

static int by_root(const void *a, const void *b) {
    return queue_order((*(tree *const *)a)->root, (*(tree *const *)b)->root);
}

static int by_resource(gconstpointer a, gconstpointer b, gpointer state) {
    berth_slot x = *(const berth_slot *)a, y = *(const berth_slot *)b;
    int order = strcmp(berth_slot_resource(state, x), berth_slot_resource(state, y));
    return order ? order : strcmp(berth_slot_flavor(state, x), berth_slot_flavor(state, y));
}

static berth_amount amount_or(const berth_amounts *amounts, const char *resource, berth_amount otherwise) {
    const berth_amount *amount = berth_amount_of(amounts, resource);
    return amount ? *amount : otherwise;
}

/* Leaves the queue's own quota in its cells. Where a resource is in two
 * groups the first counts, so the groups are read backwards. */
static void read_quota(berth_queue *queue, GHashTable *listed) {
    berth_state *state = queue->state;
    for (uint32_t slot = 0; slot < queue->cell_count; slot++) queue->cells[slot] = unlisted(queue->cells[slot]);
    for (uint32_t i = queue->spec->groups.count; i-- > 0;) {
        const berth_resource_group *group = queue->spec->groups.items[i];
        for (uint32_t f = 0; f < group->flavors.count; f++)
            for (uint32_t r = 0; r < group->resources.count; r++) {
                const berth_flavor_quota *quota = group->flavors.items[f];
                const char *resource = group->resources.items[r];
                berth_slot slot = state_slot(state, quota->flavor, resource);
                queue->cells[slot].listed = true;
                queue->tree->on_nodes |= berth_flavor_nodes(state, quota->flavor)->count > 0;
                queue->cells[slot].quota = amount_or(&quota->nominal, resource, 0);
                queue->cells[slot].borrowing_limit = amount_or(&quota->borrowing_limit, resource, BERTH_UNLIMITED);
                queue->cells[slot].lending_limit = amount_or(&quota->lending_limit, resource, BERTH_UNLIMITED);
                if (g_hash_table_add(listed, GINT_TO_POINTER(slot + 1)))
                    BERTH_PUSH(state->layout, queue->tree->slots, slot);
            }
    }
}

static void sum_upwards(berth_queue *queue, GHashTable *listed) {
    read_quota(queue, listed);
    queue->height = 0;
    if (!queue->is_cohort) BERTH_PUSH(queue->state->layout, queue->tree->leaves, queue);
    if (queue->children.count) qsort(queue->children.items, queue->children.count, sizeof(void *), by_name);
    for (uint32_t i = 0; i < queue->children.count; i++) {
        berth_queue *child = queue->children.items[i];
        sum_upwards(child, listed);
        if (!child->inactive) queue->height = MAX(queue->height, child->height + 1);
        for (uint32_t slot = 0; slot < queue->cell_count; slot++) {
            const cell *below = &child->cells[slot];
            queue->cells[slot].quota = berth_add(queue->cells[slot].quota, below->quota - below->kept);
            queue->cells[slot].usage = berth_add(queue->cells[slot].usage, MAX(0, below->usage - below->kept));
        }
    }
    if (queue->spec->elastic) elastic_set_quota(queue);
    for (uint32_t slot = 0; slot < queue->cell_count; slot++) {
        cell *own = &queue->cells[slot];
        own->kept = MAX(0, own->quota - own->lending_limit);
        queue->tree->has_limits |= queue->parent && (own->kept || own->borrowing_limit != BERTH_UNLIMITED);
    }
}

static void set_own_top(berth_queue *queue, berth_slot slot) {
    cell *own = &queue->cells[slot];
    own->top = queue->parent ? MIN(berth_add(own->kept, queue->parent->cells[slot].top),
                                   berth_add(own->quota, own->borrowing_limit))
                             : own->quota;
}

void layout_set_top(berth_queue *queue, berth_slot slot) {
    set_own_top(queue, slot);
    for (uint32_t i = 0; i < queue->children.count; i++) layout_set_top(queue->children.items[i], slot);
}

void layout_set_tops(berth_queue *queue) {
    for (berth_slot slot = 0; slot < (berth_slot)queue->cell_count; slot++) set_own_top(queue, slot);
    for (uint32_t i = 0; i < queue->children.count; i++) layout_set_tops(queue->children.items[i]);
}

static void link_queues(berth_state *state) {
    berth_config config = state_config(state, state->layout);
    g_autoptr(GHashTable) cohorts = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < config.cohorts.count; i++) cohort_named(state, cohorts, config.cohorts.items[i]->name);
    for (uint32_t i = 0; i < config.queues.count; i++) {
        const berth_queue_spec *spec = config.queues.items[i];
        berth_queue *queue = berth_find_queue(state, spec->name);
        if (!queue) {
            queue = queue_new(state, false);
            g_hash_table_insert(state->queues, g_strdup(spec->name), queue);
        }
        attach(queue, spec, cohorts);
        queue->inactive = why_inactive(queue);
        queue->pending = 0;
        if (spec->strategy == BERTH_STRATEGY_BACKFILL && !queue->inactive)
            BERTH_PUSH(state->layout, state->backfilling, queue);
        else
            booking_free(queue);
        if (queue->booked.job) queue->spoiled = state->seq;
    }
}

void layout_build(berth_state *state) {
    line_dissolve(state);
    timelines_free(state);
    keeps_caches_free(state);
    state->queue_count = 0;
    for (uint32_t i = 0; i < state->cohorts.count; i++) layout_free_queue(state->cohorts.items[i]);
    g_hash_table_foreach_remove(state->queues, is_deleted, state);
    berth_arena_clear(state->layout);
    memset(&state->cohorts, 0, sizeof state->cohorts);
    memset(&state->trees, 0, sizeof state->trees);
    memset(&state->backfilling, 0, sizeof state->backfilling);

    link_queues(state);
    if (state->trees.count) qsort(state->trees.items, state->trees.count, sizeof(void *), by_root);
    for (uint32_t i = 0; i < state->trees.count; i++) {
        tree *each = state->trees.items[i];
        g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
        if (each->root->spec->elastic) elastic_cover(each->root);
        sum_upwards(each->root, listed);
        layout_set_tops(each->root);
        g_qsort_with_data(each->slots.items, (int)each->slots.count, sizeof(berth_slot), by_resource, state);
    }
    shares_form(state);
    islands_form(state);
    line_form(state);
    claims_drop_strays(state);
    state->changed = state->seq;
}
