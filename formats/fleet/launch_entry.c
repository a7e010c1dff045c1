/* Checks one compute resource of fleet-config.json. A null counts as absent, and so does empty text. */
#include "formats/fleet/launch_entry.h"

#include <glib.h>

enum { MAX_COMBINATIONS = 5000 };

static const json_t *member(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) || (json_is_string(value) && !json_string_length(value)) ? NULL : value;
}

static int read_text(const json_t *object, const char *key, berth_arena *arena, const char **text, berth_error *err) {
    const json_t *value = member(object, key);
    if (value && !json_is_string(value)) return berth_fail(err, "%s must be text in quotes", key);
    *text = value ? berth_format(arena, "%s", json_string_value(value)) : NULL;
    return 0;
}

static int read_api(const json_t *resource, berth_arena *arena, ec2_entry *entry, berth_error *err) {
    const char *api = NULL;
    if (read_text(resource, "Api", arena, &api, err)) return -1;
    if (!api) return berth_fail(err, "Api is missing; it must be create-fleet or run-instances");
    entry->is_fleet = g_str_equal(api, "create-fleet");
    if (entry->is_fleet || g_str_equal(api, "run-instances")) return 0;
    return berth_fail(err, "Api \"%.64s\" is not create-fleet or run-instances", api);
}

static int read_capacity(const json_t *resource, berth_arena *arena, ec2_entry *entry, berth_error *err) {
    const char *type = NULL;
    if (read_text(resource, "CapacityType", arena, &type, err)) return -1;
    if (!type && entry->is_fleet) return berth_fail(err, "CapacityType is missing, and a fleet needs it");
    entry->capacity_type = type ? type : "on-demand";
    if (!g_strv_contains((const char *const[]){"on-demand", "spot", "capacity-block", NULL}, entry->capacity_type))
        return berth_fail(err, "CapacityType \"%.64s\" is not on-demand, spot or capacity-block", entry->capacity_type);
    if (!g_str_equal(entry->capacity_type, "capacity-block")) return 0;
    if (read_text(resource, "CapacityReservationId", arena, &entry->block, err)) return -1;
    return entry->block ? 0 : berth_fail(err, "CapacityReservationId is missing, and a block needs it");
}

static int read_types(const json_t *resource, berth_arena *arena, ec2_entry *entry, berth_error *err) {
    const json_t *list = member(resource, "Instances");
    if (list && !json_is_array(list)) return berth_fail(err, "Instances must be a list");
    if (entry->is_fleet && !json_array_size(list))
        return berth_fail(err, "Instances is missing or empty, and a fleet needs a type");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *type = NULL;
        if (read_text(json_array_get(list, i), "InstanceType", arena, &type, err)) return -1;
        if (!type) return berth_fail(err, "entry %zu of Instances has no InstanceType", i + 1);
        BERTH_PUSH(arena, entry->types, type);
    }
    return 0;
}

static int read_subnets(const json_t *resource, berth_arena *arena, ec2_entry *entry, berth_error *err) {
    const json_t *list = member(member(resource, "Networking"), "SubnetIds");
    if (list && !json_is_array(list)) return berth_fail(err, "Networking.SubnetIds must be a list");
    if (!json_array_size(list))
        return berth_fail(err, "Networking.SubnetIds is missing or empty, and a fleet needs a subnet");
    if (json_array_size(list) * entry->types.count > MAX_COMBINATIONS)
        return berth_fail(err, "Instances and SubnetIds make more than %d combinations", MAX_COMBINATIONS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *subnet = json_string_value(json_array_get(list, i));
        if (!subnet || !*subnet) return berth_fail(err, "entry %zu of Networking.SubnetIds is not an id", i + 1);
        BERTH_PUSH(arena, entry->subnets, berth_format(arena, "%s", subnet));
    }
    return 0;
}

static int read_price(const json_t *resource, berth_arena *arena, ec2_entry *entry, berth_error *err) {
    const json_t *price = member(resource, "MaxPrice");
    if (!price || !g_str_equal(entry->capacity_type, "spot")) return 0;
    const char *text = json_is_number(price) ? ec2_number_text(arena, price) : json_string_value(price);
    char *end = NULL;
    if (text && g_ascii_isdigit(text[*text == '.'])) g_ascii_strtod(text, &end);
    if (!end || *end) return berth_fail(err, "MaxPrice must be a number that is not negative, such as 0.5");
    if (json_is_string(price) || json_number_value(price) > 0) entry->max_price = berth_format(arena, "%s", text);
    return 0;
}

int ec2_entry_read(const json_t *resource, berth_arena *arena, ec2_entry *entry, berth_error *err) {
    *entry = (ec2_entry){0};
    if (!json_is_object(resource)) return berth_fail(err, "expected an object with Api, CapacityType and Instances");
    if (read_api(resource, arena, entry, err) || read_capacity(resource, arena, entry, err) ||
        read_types(resource, arena, entry, err))
        return -1;
    if (!entry->is_fleet) return 0;
    if (read_subnets(resource, arena, entry, err) || read_price(resource, arena, entry, err)) return -1;
    return read_text(resource, "AllocationStrategy", arena, &entry->strategy, err);
}
