/* Which nodes a reservation can have. An amount gets particular nodes from the first, so that the rules need know only
 * of those. */
#include "host/ledger/rules.h"

#include <inttypes.h>

/* Only two maintenances can share a node. */
static const berth_reservation *clash_on(const berth_node *node, const berth_reservation *wanted) {
    for (uint32_t i = 0; i < node->calendar.count; i++) {
        const berth_reservation *other = node->calendar.items[i];
        const bool can_share = other->maintenance && wanted->maintenance && !reservation_is_amount(wanted);
        if (other->start < reservation_end(wanted) && wanted->start < reservation_end(other) && !can_share &&
            !g_str_equal(other->name, wanted->name))
            return other;
    }
    return NULL;
}

static bool must_leave(const ledger *self, const berth_job *job, const berth_reservation *wanted) {
    return !reservation_is_for(wanted, job) && reservation_cuts_short(wanted->start, job, self->now);
}

/* A job that would have to be evicted for it, and has been promised otherwise. */
static const berth_job *fixture_on(const ledger *self, const berth_node *node, const berth_reservation *wanted) {
    const berth_job *first = NULL;
    for (uint32_t i = 0; i < node->jobs.count; i++) {
        const berth_job *job = node->jobs.items[i];
        const berth_job_spec *spec = job->shape->lane->spec;
        const bool stays = (spec->non_preemptible && !job->rare->unpinned) ||
                           (job->rare->protected_until &&
                            job->rare->protected_until > berth_add(wanted->start, -reservation_lead(spec)));
        if (stays && must_leave(self, job, wanted) && (!first || job->id < first->id)) first = job;
    }
    return first;
}

static int check_node(const ledger *self, const berth_node *node, const berth_reservation *wanted, reserving how,
                      berth_error *err) {
    const berth_reservation *clash = clash_on(node, wanted);
    if (clash)
        return berth_fail_as(err, "conflict", "node \"%s\" is %s", node->name, reservation_text(clash, self->scratch));
    const berth_job *job = how.force ? NULL : fixture_on(self, node, wanted);
    if (!job) return 0;
    return berth_fail_as(
        err, "conflict", "%s on node \"%s\" %s, and may not have ended by then; start later, or evict it with --force",
        ledger_mention(self, job), node->name,
        job->shape->lane->spec->non_preemptible ? "is non-preemptible" : "would be within its minimum run time");
}

/* A file is read before engines and providers have said what nodes there are. */
static bool nodes_may_come(const ledger *self, reserving how) {
    const berth_strings *engines = &self->settings->engines;
    bool any = self->state->nodes.pools.count;
    for (uint32_t i = 0; i < engines->count; i++) any |= settings_have_executor(self->settings, engines->items[i]);
    return how.from_file && any;
}

static int check_named(const ledger *self, const berth_reservation *wanted, reserving how, berth_strings *warnings,
                       berth_error *err) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const char *unknown = NULL;
    if (wanted->nodes.count > INPUT_MAX_NODES)
        return berth_fail_as(err, "limit", "it has more than %d nodes", INPUT_MAX_NODES);
    for (uint32_t i = 0; i < wanted->nodes.count; i++) {
        const char *name = wanted->nodes.items[i];
        const berth_node *node = g_hash_table_lookup(self->state->nodes.by_name, name);
        if (!g_hash_table_add(seen, (char *)name)) return berth_fail(err, "node \"%s\" is named twice", name);
        if (!unknown && !(node && node->spec)) unknown = name;
        if (node && check_node(self, node, wanted, how, err)) return -1;
    }
    if (unknown && !nodes_may_come(self, how))
        return berth_fail_as(err, "not-found", "there is no node \"%s\" (nodes: %s)", unknown,
                             ledger_known(self, BERTH_OBJECT_KIND_NODE));
    if (unknown)
        BERTH_PUSH(self->scratch, *warnings,
                   berth_format(self->scratch, "reservation \"%s\" names node \"%s\", which is not known yet",
                                wanted->name, unknown));
    return 0;
}

/* What the node adds to the amount. A machine that has yet to be bought is no promise, unless it is in a block. */
static int64_t worth_of(const berth_node *node, const berth_reservation *wanted) {
    if (!node || berth_node_status(node) != BERTH_NODE_STATE_READY || !strings_have(&node->flavors, wanted->flavor))
        return 0;
    if (node->pool && !(node->block && node->block->size && node->block->start <= wanted->start &&
                        reservation_end(wanted) <= node->block->end))
        return 0;
    return wanted->gpus ? node->devices.count : 1;
}

typedef struct {
    const berth_node *node;
    uint32_t evictions;
} candidate;

static int least_harm_first(const void *a, const void *b) {
    const candidate *x = a, *y = b;
    if (x->evictions != y->evictions) return x->evictions < y->evictions ? -1 : 1;
    return (x->node->index > y->node->index) - (x->node->index < y->node->index);
}

/* The search for an amount. */
typedef struct {
    berth_strings nodes;
    int64_t lacking;
    int64_t reserved, held; /* what other reservations, and protected jobs, keep from it */
} stocking;

static void add_nodes(const ledger *self, const berth_reservation *wanted, bool force, stocking *found) {
    const berth_nodes *all = berth_flavor_nodes(self->state, wanted->flavor);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < found->nodes.count; i++) g_hash_table_add(taken, (char *)found->nodes.items[i]);
    BERTH_LIST(candidate) free = {0};
    for (uint32_t i = 0; i < all->count; i++) {
        candidate each = {all->items[i], 0};
        const int64_t worth = worth_of(each.node, wanted);
        if (!worth || g_hash_table_contains(taken, each.node->name)) continue;
        const bool is_held = fixture_on(self, each.node, wanted);
        for (uint32_t k = 0; k < each.node->jobs.count; k++)
            each.evictions += must_leave(self, each.node->jobs.items[k], wanted);
        if (is_held) each.evictions = UINT32_MAX;
        if (clash_on(each.node, wanted))
            found->reserved += worth;
        else if (is_held && !force)
            found->held += worth;
        else
            BERTH_PUSH(self->scratch, free, each);
    }
    if (free.count) qsort(free.items, free.count, sizeof *free.items, least_harm_first);
    for (uint32_t i = 0; i < free.count && found->lacking > 0; i++) {
        BERTH_PUSH(self->scratch, found->nodes, free.items[i].node->name);
        found->lacking -= worth_of(free.items[i].node, wanted);
    }
}

/* Keeps those of `own` that are of use. */
static stocking stock(const ledger *self, const berth_reservation *wanted, const berth_strings *own, bool force) {
    stocking found = {.lacking = MAX(wanted->count, wanted->gpus)};
    for (uint32_t i = 0; i < own->count && found.lacking > 0; i++) {
        const int64_t worth = worth_of(berth_find_node(self->state, own->items[i]), wanted);
        if (worth) BERTH_PUSH(self->scratch, found.nodes, own->items[i]);
        found.lacking -= worth;
    }
    if (found.lacking > 0) add_nodes(self, wanted, force, &found);
    return found;
}

/* A node that joins the flavor joins a reservation of all of it, unless it would have been refused. */
static berth_strings with_newcomers(const ledger *self, const berth_reservation *entry) {
    const berth_nodes *all = berth_flavor_nodes(self->state, entry->flavor);
    berth_strings nodes = {0};
    for (uint32_t i = 0; i < all->count; i++) {
        const berth_node *node = all->items[i];
        bool is_in = false;
        for (uint32_t k = 0; k < node->calendar.count; k++) is_in |= node->calendar.items[k] == entry;
        if (is_in || (!clash_on(node, entry) && !fixture_on(self, node, entry)))
            BERTH_PUSH(self->scratch, nodes, node->name);
    }
    return nodes;
}

berth_strings reserve_restock(const ledger *self, const berth_reservation *entry) {
    if (!reservation_is_amount(entry)) return with_newcomers(self, entry);
    stocking found = stock(self, entry, &entry->nodes, false);
    /* A node that is out of service may come back, if nothing has taken its place. */
    for (uint32_t i = 0; found.lacking > 0 && i < entry->nodes.count; i++)
        if (!worth_of(berth_find_node(self->state, entry->nodes.items[i]), entry))
            BERTH_PUSH(self->scratch, found.nodes, entry->nodes.items[i]);
    return found.nodes;
}

static const char *shortage_text(const ledger *self, const berth_reservation *wanted, const stocking *found) {
    const int64_t amount = MAX(wanted->count, wanted->gpus);
    const char *text =
        berth_format(self->scratch, "%s: %" PRId64 " wanted, but flavor \"%s\" has %" PRId64 " to be had then",
                     wanted->gpus ? "GPUs" : "nodes", amount, wanted->flavor, amount - found->lacking);
    if (found->reserved)
        text = berth_format(self->scratch, "%s; other reservations have %" PRId64, text, found->reserved);
    if (found->held)
        text = berth_format(self->scratch, "%s; jobs that only --force would evict have %" PRId64, text, found->held);
    return text;
}

static int take_amount(const ledger *self, berth_reservation *wanted, reserving how, berth_strings *warnings,
                       berth_error *err) {
    const stocking found = stock(self, wanted, &(berth_strings){0}, how.force);
    wanted->nodes = found.nodes;
    if (found.lacking <= 0) return 0;
    if (!nodes_may_come(self, how)) return berth_fail_as(err, "conflict", "%s", shortage_text(self, wanted, &found));
    BERTH_PUSH(self->scratch, *warnings,
               berth_format(self->scratch, "reservation \"%s\" takes nodes as they come: %s", wanted->name,
                            shortage_text(self, wanted, &found)));
    return 0;
}

int reserve_nodes(const ledger *self, berth_reservation *wanted, reserving how, berth_strings *warnings,
                  berth_error *err) {
    if (!wanted->flavor) return check_named(self, wanted, how, warnings, err);
    if (!berth_find_flavor(self->state, wanted->flavor))
        return berth_fail_as(err, "not-found", "there is no flavor \"%s\" (flavors: %s)", wanted->flavor,
                             ledger_known(self, BERTH_OBJECT_KIND_FLAVOR));
    const berth_nodes *all = berth_flavor_nodes(self->state, wanted->flavor);
    if (!all->count && !nodes_may_come(self, how))
        return berth_fail(err, "flavor \"%s\" has no nodes, and only nodes can be reserved", wanted->flavor);
    if (reservation_is_amount(wanted)) return take_amount(self, wanted, how, warnings, err);
    wanted->nodes = (berth_strings){0};
    for (uint32_t i = 0; i < all->count; i++) BERTH_PUSH(self->scratch, wanted->nodes, all->items[i]->name);
    return check_named(self, wanted, how, warnings, err);
}
