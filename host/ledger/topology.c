/* Checks the levels of flavors and topologies. The limits are Kueue's, so that its objects are all accepted. */
#include "host/ledger/topology.h"

#include "base/strings.h"

enum { MOST_LEVELS = 16, LONGEST_LABEL = 316 };

static bool is_label(const char *text) {
    const size_t length = strlen(text);
    for (size_t i = 0; i < length; i++)
        if (!g_ascii_isalnum(text[i]) && !strchr("-_./", text[i])) return false;
    return length && length <= LONGEST_LABEL;
}

static int check_levels(const berth_strings *levels, berth_error *err) {
    if (levels->count > MOST_LEVELS)
        return berth_fail(err, "it has %u levels, and may have at most %d", levels->count, MOST_LEVELS);
    for (uint32_t i = 0; i < levels->count; i++) {
        const char *label = levels->items[i];
        if (!is_label(label))
            return berth_fail(err, "level %u is not the name of a label: give 1 to %d letters, digits and \"-_./\"",
                              i + 1, LONGEST_LABEL);
        if (strings_have(&(berth_strings){levels->items, i, 0}, label))
            return berth_fail(err, "level \"%s\" is listed twice", label);
        if (i + 1 < levels->count && g_str_equal(label, HOSTNAME_LABEL))
            return berth_fail(err, HOSTNAME_LABEL " must be the last level, since the widest comes first");
    }
    return 0;
}

static int check_flavor(const berth_flavor *flavor, berth_error *err) {
    if (flavor->topology && flavor->levels.count) return berth_fail(err, "give it levels or a topology, not both");
    return check_levels(&flavor->levels, err);
}

int topologies_check(const berth_config *config, berth_error *err) {
    for (uint32_t i = 0; i < config->flavors.count; i++) {
        const berth_flavor *flavor = config->flavors.items[i];
        if (check_flavor(flavor, err)) return source_blame_object(flavor->source, "flavor", flavor->name, err);
    }
    for (uint32_t i = 0; i < config->topologies.count; i++) {
        const berth_topology *each = config->topologies.items[i];
        if (each->levels.count ? check_levels(&each->levels, err) : berth_fail(err, "it needs at least one level"))
            return source_blame_object(each->source, "topology", each->name, err);
    }
    return 0;
}

static const char *unlabelled(const ledger *self, const berth_flavor *flavor, const char *label) {
    const berth_nodes *nodes = berth_flavor_nodes(self->state, flavor->name);
    const berth_node *first = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; !g_str_equal(label, HOSTNAME_LABEL) && i < nodes->count; i++)
        if (!berth_label_of(&nodes->items[i]->spec->labels, label) && !count++) first = nodes->items[i];
    if (!first) return NULL;
    return berth_format(self->scratch,
                        "has the level %s, but that label is missing on %u of its nodes, such as \"%s\"; they take no "
                        "job that requires this level or a narrower one",
                        label, count, first->name);
}

static const char *trouble_of(const ledger *self, const berth_flavor *flavor) {
    const berth_strings levels = flavor_levels(self->state, flavor);
    if (flavor->topology && !levels.count)
        return berth_format(self->scratch,
                            "names topology \"%s\", which is not defined (defined: %s); until then it has no levels, "
                            "and takes no job that requires one",
                            flavor->topology, ledger_known(self, BERTH_OBJECT_KIND_TOPOLOGY));
    const char *trouble = NULL;
    for (uint32_t i = 0; !trouble && i < levels.count; i++) trouble = unlabelled(self, flavor, levels.items[i]);
    return trouble;
}

void topologies_warn(const ledger *self, berth_strings *warnings) {
    berth_flavor_list flavors = {0};
    records_list(self->state->objects[BERTH_OBJECT_KIND_FLAVOR], &flavors, self->scratch);
    for (uint32_t i = 0; i < flavors.count; i++) {
        const berth_flavor *flavor = flavors.items[i];
        const char *trouble = trouble_of(self, flavor);
        if (!trouble) continue;
        BERTH_PUSH(self->scratch, *warnings,
                   berth_format(self->scratch, "%s%sflavor \"%s\" %s", flavor->source ? flavor->source : "",
                                flavor->source ? ": " : "", flavor->name, trouble));
    }
}
