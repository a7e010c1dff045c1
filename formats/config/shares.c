/* Reads "cpu=8,memory=64Gi", "40%", "cpu=8,gpu=40%" and { cpu = 8; gpu = "40%"; }. */
#include "formats/config/shares.h"

#include "model/core/core.h"

typedef struct {
    berth_amounts fixed, shares;
} portions;

static berth_amount read_percentage(reader *r, const datum *at, const char *key, const char *text) {
    enum { PER_CENT = WHOLE_SHARE / 100, MOST_DIGITS = 3, MOST_DECIMALS = 4 };
    const size_t digits = strspn(text, G_CSET_DIGITS);
    const size_t decimals = text[digits] == '.' ? strspn(text + digits + 1, G_CSET_DIGITS) : 0;
    const bool is_sound = digits && digits <= MOST_DIGITS && decimals <= MOST_DECIMALS &&
                          g_str_equal(text + digits + (decimals ? decimals + 1 : 0), "%");
    berth_amount share = is_sound ? g_ascii_strtoll(text, NULL, 10) * PER_CENT : 0, worth = PER_CENT;
    for (size_t i = 1; is_sound && i <= decimals; i++) share += (text[digits + i] - '0') * (worth /= 10);
    if (!is_sound || share > WHOLE_SHARE)
        datum_fail(r, at, "%s: \"%.64s\" is not a share from 0%% to 100%%, with at most %d decimals", key, text,
                   MOST_DECIMALS);
    return share;
}

static bool names(const portions *self, const char *resource) {
    return berth_amount_of(&self->fixed, resource) || berth_amount_of(&self->shares, resource);
}

static void add(reader *r, const datum *at, const char *key, berth_label entry, portions *found) {
    const bool is_share = strchr(entry.value, '%');
    const char *resource =
        is_share && g_str_equal(entry.name, EVERY_RESOURCE) ? EVERY_RESOURCE : datum_resource(r, at, entry.name);
    berth_named_amount each = {resource, is_share ? read_percentage(r, at, key, entry.value) : 0};
    berth_error cause;
    if (names(found, resource)) datum_fail(r, at, "%s: %s is given twice", key, resource);
    if (found->fixed.count + found->shares.count >= QUANTITY_MAX_RESOURCES)
        datum_fail(r, at, "%s: more than %d resources", key, QUANTITY_MAX_RESOURCES);
    if (!is_share && quantity_parse_strictly(resource, entry.value, &each.value, &cause))
        datum_fail(r, at, "%s: %s: %s", key, resource, cause.message);
    berth_amounts *list = is_share ? &found->shares : &found->fixed;
    BERTH_PUSH(r->arena, *list, each);
}

static portions read_portions(reader *r, const datum *value) {
    portions found = {0};
    if (value && value->kind == DATUM_MAP) {
        DATUM_EACH(r, entry, datum_entries(r, value)) {
            add(r, entry, value->key, (berth_label){entry->key, datum_text(r, entry, "")}, &found);
        }
        return found;
    }
    const char *text = datum_text(r, value, "");
    if (!value || !strchr(text, '%')) return (portions){.fixed = datum_amounts(r, value)};
    g_auto(GStrv) entries = g_strsplit(text, ",", QUANTITY_MAX_RESOURCES + 2);
    for (char **entry = entries; *entry && !r->failed; entry++) {
        char *equals = strchr(*entry, '=');
        if (!equals && !strchr(*entry, '%'))
            datum_fail(r, value, "%s: \"%.64s\" is neither a share nor RESOURCE=QUANTITY", value->key, *entry);
        if (equals) *equals = '\0';
        const char *first = g_strstrip(*entry);
        add(r, value, value->key,
            equals ? (berth_label){first, g_strstrip(equals + 1)} : (berth_label){EVERY_RESOURCE, first}, &found);
    }
    return found;
}

static berth_strings resources_of(reader *r, const portions *self) {
    berth_strings all = {0};
    for (uint32_t i = 0; i < self->fixed.count; i++) BERTH_PUSH(r->arena, all, self->fixed.items[i].name);
    for (uint32_t i = 0; i < self->shares.count; i++)
        if (!g_str_equal(self->shares.items[i].name, EVERY_RESOURCE))
            BERTH_PUSH(r->arena, all, self->shares.items[i].name);
    return all;
}

static bool has_quota_for(const portions *nominal, const char *resource) {
    return names(nominal, resource) || names(nominal, EVERY_RESOURCE);
}

static void cover(reader *r, berth_resource_group *group, const portions *given) {
    const berth_strings resources = resources_of(r, given);
    for (uint32_t i = 0; i < resources.count; i++)
        if (!strings_have(&group->resources, resources.items[i]))
            BERTH_PUSH(r->arena, group->resources, resources.items[i]);
}

static portions read_limit(reader *r, const datum *value, const portions *nominal, berth_resource_group *group) {
    const portions limit = read_portions(r, value);
    const berth_strings resources = resources_of(r, &limit);
    for (uint32_t i = 0; i < resources.count; i++)
        if (!has_quota_for(nominal, resources.items[i]))
            datum_fail(r, value, "%s names %s, which \"quota\" does not", value->key, resources.items[i]);
    cover(r, group, &limit);
    return limit;
}

static bool covers_group(const berth_flavor_quota *quota, const berth_resource_group *group) {
    for (uint32_t i = 0; i < group->resources.count; i++)
        if (!has_quota_for(&(portions){quota->nominal, quota->nominal_share}, group->resources.items[i])) return false;
    return true;
}

void config_read_flavor_quota(reader *r, const datum *map, berth_resource_group *group, berth_flavor_quota *quota) {
    const portions nominal = read_portions(r, datum_need(r, map, "quota"));
    const uint32_t covered = group->resources.count;
    cover(r, group, &nominal);
    const portions borrowing = read_limit(r, datum_get(r, map, "borrowing_limit"), &nominal, group);
    const portions lending = read_limit(r, datum_get(r, map, "lending_limit"), &nominal, group);
    *quota = (berth_flavor_quota){.flavor = quota->flavor,
                                  .nominal = nominal.fixed,
                                  .borrowing_limit = borrowing.fixed,
                                  .lending_limit = lending.fixed,
                                  .nominal_share = nominal.shares,
                                  .borrowing_share = borrowing.shares,
                                  .lending_share = lending.shares};
    bool same = covers_group(quota, group);
    for (uint32_t i = 0; same && covered != group->resources.count && i < group->flavors.count; i++)
        same = covers_group(group->flavors.items[i], group);
    if (!nominal.fixed.count && !nominal.shares.count) datum_fail(r, map, "quota is empty");
    if (!same) datum_fail(r, map, "each flavor in a list must have quota for the same resources (0 will do)");
}
