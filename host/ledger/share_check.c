/* No more than all of a flavor's resource is given out in shares, over all trees together. */
#include "host/ledger/share_check.h"

#include "formats/tree/tree.h"
#include "host/ledger/rules.h"

/* What one queue or cohort has of one flavor. */
typedef struct {
    const berth_queue_spec *spec;
    const char *kind;
    const berth_resource_group *group;
    const berth_flavor_quota *quota;
} stake;

typedef BERTH_LIST(stake) stakes;

static int check_shares(const berth_resource_group *group, const berth_amounts *shares, const berth_amounts *fixed,
                        berth_error *err) {
    for (uint32_t i = 0; i < shares->count; i++) {
        const char *name = shares->items[i].name;
        if (shares->items[i].value > WHOLE_SHARE) return berth_fail(err, "has a share of more than 100%%");
        if (berth_amount_of(fixed, name)) return berth_fail(err, "has both an amount and a share of %s", name);
        if (!g_str_equal(name, EVERY_RESOURCE) && !strings_have(&group->resources, name))
            return berth_fail(err, "has a share of %s, which its resource group does not cover", name);
    }
    return 0;
}

static int check_stake(const stake *self, GHashTable *cohorts, berth_error *err) {
    const berth_flavor_quota *quota = self->quota;
    for (const berth_queue_spec *at = self->spec; at; at = at->parent ? g_hash_table_lookup(cohorts, at->parent) : NULL)
        if (at->elastic) return berth_fail(err, "cannot have a share, since \"%s\" has guarantees instead", at->name);
    return check_shares(self->group, &quota->nominal_share, &quota->nominal, err) ||
                   check_shares(self->group, &quota->borrowing_share, &quota->borrowing_limit, err) ||
                   check_shares(self->group, &quota->lending_share, &quota->lending_limit, err)
               ? -1
               : 0;
}

static void add_stakes(stakes *all, GHashTable *specs, const char *kind, berth_arena *arena) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, specs);
    for (const berth_queue_spec *spec = NULL; g_hash_table_iter_next(&each, NULL, (void **)&spec);)
        for (uint32_t i = 0; i < spec->groups.count; i++)
            for (uint32_t k = 0; k < spec->groups.items[i]->flavors.count; k++) {
                const stake found = {spec, kind, spec->groups.items[i], spec->groups.items[i]->flavors.items[k]};
                if (quota_has_shares(found.quota)) BERTH_PUSH(arena, *all, found);
            }
}

static int by_flavor_and_name(const void *a, const void *b) {
    const stake *x = a, *y = b;
    int order = strcmp(x->quota->flavor, y->quota->flavor);
    if (!order) order = strcmp(x->kind, y->kind);
    return order ? order : strcmp(x->spec->name, y->spec->name);
}

/* A share of the whole flavor leaves out what the queue's other groups cover. */
static berth_amount share_in(const stake *self, const char *resource) {
    const berth_resource_group *first = NULL;
    for (uint32_t i = 0; !first && i < self->spec->groups.count; i++)
        if (strings_have(&self->spec->groups.items[i]->resources, resource)) first = self->spec->groups.items[i];
    if (first && first != self->group) return 0;
    const berth_amount share = share_of_resource(&self->quota->nominal_share, &self->quota->nominal, resource);
    return MAX(0, share);
}

static const char *percentage(berth_amount share, berth_arena *arena) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return berth_format(arena, "%s%%", g_ascii_formatd(text, sizeof text, "%.10g", (double)share * 100 / WHOLE_SHARE));
}

/* The stakes are of one flavor. */
static int check_sum(const stake *all, uint32_t count, const char *resource, berth_arena *arena, berth_error *err) {
    berth_strings named = {0};
    berth_amount sum = 0;
    const stake *last = NULL;
    for (uint32_t i = 0; i < count; i++) sum += share_in(&all[i], resource);
    if (sum <= WHOLE_SHARE) return 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!share_in(&all[i], resource)) continue;
        last = &all[i];
        BERTH_PUSH(arena, named,
                   berth_format(arena, "%s %s", last->spec->name, percentage(share_in(last, resource), arena)));
    }
    berth_fail(err, "the shares of %s%sflavor \"%s\" come to %s, which is more than all of it (%s)",
               g_str_equal(resource, EVERY_RESOURCE) ? "" : resource,
               g_str_equal(resource, EVERY_RESOURCE) ? "" : " in ", all->quota->flavor, percentage(sum, arena),
               name_list(arena, &named));
    return source_blame(last ? last->spec->source : NULL, err);
}

static int check_flavor(const stake *all, uint32_t count, berth_arena *arena, berth_error *err) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t k = 0; k < all[i].quota->nominal_share.count; k++) {
            const char *resource = all[i].quota->nominal_share.items[k].name;
            if (g_hash_table_add(seen, (char *)resource) && check_sum(all, count, resource, arena, err)) return -1;
        }
    return 0;
}

int shares_check(GHashTable *cohorts, GHashTable *queues, berth_arena *arena, berth_error *err) {
    stakes all = {0};
    add_stakes(&all, cohorts, "cohort", arena);
    add_stakes(&all, queues, "queue", arena);
    if (all.count) qsort(all.items, all.count, sizeof *all.items, by_flavor_and_name);
    for (uint32_t i = 0; i < all.count; i++)
        if (check_stake(&all.items[i], cohorts, err))
            return source_blame_object(all.items[i].spec->source, all.items[i].kind, all.items[i].spec->name, err);
    for (uint32_t first = 0, next = 0; first < all.count; first = next) {
        while (next < all.count && g_str_equal(all.items[next].quota->flavor, all.items[first].quota->flavor)) next++;
        if (check_flavor(all.items + first, next - first, arena, err)) return -1;
    }
    return 0;
}
