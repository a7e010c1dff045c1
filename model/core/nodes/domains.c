/* Keeps the tree of domains for one list of levels. It holds every defined node, so a node's state and use do not
 * concern it, and a change to a node costs one step for each level. */
#include "model/core/state.h"

static guint domain_hash(gconstpointer data) { return g_str_hash(((const level_domain *)data)->name); }

/* A value may hold a slash, so equal names are not enough. */
static gboolean domain_equal(gconstpointer a, gconstpointer b) {
    const level_domain *x = a, *y = b;
    return x->parent == y->parent && x->loose == y->loose && g_str_equal(x->value, y->value);
}

static void domain_free(void *data) {
    level_domain *self = data;
    g_free(self->nodes.items);
    g_free(self->name);
    g_free(self);
}

berth_levels *levels_new(berth_state *state, char **labels) {
    berth_levels *self = g_new(berth_levels, 1);
    *self = (berth_levels){.state = state, .labels = labels, .count = g_strv_length(labels)};
    return self;
}

void levels_free(void *data) {
    berth_levels *self = data;
    for (uint32_t i = 0; self->domains && i < self->count; i++) g_hash_table_unref(self->domains[i]);
    g_clear_pointer(&self->leaves, g_hash_table_unref);
    g_free(self->domains);
    g_free(self->root.nodes.items);
    g_strfreev(self->labels);
    g_free(self);
}

/* Only Kubernetes gives nodes the label of their host's name, so any other node's own name stands in. */
static level_domain *child_for(const berth_levels *self, level_domain *parent, const berth_node *node) {
    const char *label = self->labels[parent->depth], *value = berth_label_of(&node->spec->labels, label);
    level_domain wanted = {.parent = parent,
                           .depth = parent->depth + 1,
                           .loose = parent->loose || (!value && !g_str_equal(label, HOSTNAME_LABEL))};
    if (wanted.loose || !value) value = node->name;
    wanted.name = parent->depth ? g_strconcat(parent->name, "/", value, NULL) : g_strdup(value);
    wanted.value = wanted.name + strlen(wanted.name) - strlen(value);
    level_domain *found = g_hash_table_lookup(self->domains[parent->depth], &wanted);
    if (found)
        g_free(wanted.name);
    else
        g_hash_table_add(self->domains[parent->depth], found = g_memdup2(&wanted, sizeof wanted));
    return found;
}

static void add_node(berth_levels *self, berth_node *node) {
    level_domain *at = &self->root;
    for (nodes_list_in_order(&at->nodes, node, 1); at->depth < self->count;) {
        at = child_for(self, at, node);
        nodes_list_in_order(&at->nodes, node, 1);
    }
    g_hash_table_insert(self->leaves, node, at);
}

static void remove_node(berth_levels *self, berth_node *node) {
    for (level_domain *at = g_hash_table_lookup(self->leaves, node), *parent; at; at = parent) {
        parent = at->parent;
        nodes_list_in_order(&at->nodes, node, -1);
        if (parent && !at->nodes.count) g_hash_table_remove(self->domains[parent->depth], at);
    }
    g_hash_table_remove(self->leaves, node);
}

void domains_count_node(berth_levels *self, berth_node *node, int sign) {
    if (self->domains) (sign > 0 ? add_node : remove_node)(self, node);
}

berth_levels *levels_grown(berth_levels *self) {
    if (self->domains) return self;
    self->leaves = g_hash_table_new(NULL, NULL);
    self->domains = g_new(GHashTable *, self->count);
    for (uint32_t i = 0; i < self->count; i++)
        self->domains[i] = g_hash_table_new_full(domain_hash, domain_equal, domain_free, NULL);
    const berth_nodes *all = berth_all_nodes(self->state);
    for (uint32_t i = 0; i < all->count; i++) add_node(self, all->items[i]);
    return self;
}

level_domain *domain_at(const berth_levels *self, const berth_node *node, uint32_t depth) {
    level_domain *at = g_hash_table_lookup(self->leaves, node);
    while (at && at->depth > depth) at = at->parent;
    return at;
}

const berth_nodes *berth_domain_of(const berth_levels *levels, const berth_node *node, uint32_t depth) {
    const level_domain *found = domain_at(levels, node, depth);
    return found && !found->loose ? &found->nodes : NULL;
}

uint32_t berth_levels_count(const berth_levels *levels) { return levels->count; }

uint32_t berth_level_depth(const berth_levels *levels, const char *label) {
    for (uint32_t i = 0; label && i < levels->count; i++)
        if (g_str_equal(levels->labels[i], label)) return i + 1;
    return 0;
}

/* The narrowest domain that has the node and all of `shared`, which may be NULL. */
static const level_domain *widened(const berth_levels *self, const level_domain *shared, const berth_node *node) {
    const level_domain *own = domain_at(self, node, shared ? shared->depth : self->count);
    if (!shared) shared = own;
    for (; own != shared || own->loose; own = own->parent) shared = shared->parent;
    return own;
}

uint32_t berth_places_depth(const berth_levels *levels, const berth_assignment_list *pod_sets) {
    const level_domain *shared = NULL;
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->places.count; k++) {
            const berth_node *node = berth_find_node(levels->state, pod_sets->items[i]->places.items[k]->node);
            if (!node) return 0;
            shared = widened(levels, shared, node);
        }
    return shared ? shared->depth : levels->count;
}

int64_t domain_room(const level_domain *self, const berth_pod *pod, bool empty, int64_t enough) {
    int64_t room = 0;
    for (uint32_t i = 0; room < enough && i < self->nodes.count; i++)
        if (berth_node_suits(self->nodes.items[i], pod)) room += berth_node_room(self->nodes.items[i], pod, empty);
    return room;
}

const level_domain *roomiest_domain(const berth_levels *self, uint32_t depth, const berth_pod *pod, bool empty) {
    const level_domain *best = NULL;
    int64_t most = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->domains[depth - 1]);
    for (void *data = NULL; g_hash_table_iter_next(&all, &data, NULL);) {
        const level_domain *each = data;
        const int64_t room = each->loose ? 0 : domain_room(each, pod, empty, INT64_MAX);
        if (room < most || (room == most && (!best || domain_position(each) > domain_position(best)))) continue;
        best = each;
        most = room;
    }
    return best;
}

bool berth_level_could_hold(const berth_levels *levels, uint32_t depth, const berth_pod *pod, int64_t count) {
    const int64_t most = berth_most_room(levels->state, pod);
    GHashTableIter all;
    g_hash_table_iter_init(&all, levels->domains[depth - 1]);
    for (void *data = NULL; g_hash_table_iter_next(&all, &data, NULL);) {
        const level_domain *each = data;
        if (!each->loose && each->nodes.count * most >= count && domain_room(each, pod, true, count) >= count)
            return true;
    }
    return false;
}
