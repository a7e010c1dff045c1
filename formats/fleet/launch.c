/* Builds the parameters of RunInstances and CreateFleet as ParallelCluster does. An override replaces a top-level
 * parameter whole, so the token and Berth's tags are added last: no override can lose them. */
#include "formats/fleet/launch_entry.h"

#include <glib.h>

static json_int_t least_count(const berth_ec2_order *order) { return order->all_or_nothing ? order->count : 1; }

static json_t *latest_template(const char *name) {
    return json_pack("{ss ss}", "LaunchTemplateName", name, "Version", "$Latest");
}

/* ParallelCluster leaves a block to the template. One that forgets it would buy on-demand machines, so a request that
 * is to be sent, which has a token, names the block itself. */
static json_t *run_instances(const ec2_entry *entry, const char *template, const berth_ec2_order *order) {
    json_t *parameters = json_pack("{sI sI so}", "MinCount", least_count(order), "MaxCount", (json_int_t)order->count,
                                   "LaunchTemplate", latest_template(template));
    if (entry->block && order->token)
        json_object_update_new(parameters,
                               json_pack("{s{ss} s{s{ss}}}", "InstanceMarketOptions", "MarketType", "capacity-block",
                                         "CapacityReservationSpecification", "CapacityReservationTarget",
                                         "CapacityReservationId", entry->block));
    return parameters;
}

static bool is_of(const ec2_entry *entry, const char *capacity_type) {
    return g_str_equal(entry->capacity_type, capacity_type);
}

static bool is_prioritized(const ec2_entry *entry) {
    return (is_of(entry, "on-demand") && !g_strcmp0(entry->strategy, "prioritized")) ||
           (is_of(entry, "spot") && !g_strcmp0(entry->strategy, "capacity-optimized-prioritized"));
}

/* Types are the outer loop, so their order outranks that of the subnets. */
static json_t *combinations(const ec2_entry *entry) {
    json_t *list = json_array();
    for (uint32_t i = 0; i < entry->types.count; i++) {
        for (uint32_t k = 0; k < entry->subnets.count; k++) {
            json_t *priority = is_prioritized(entry) ? json_real((double)json_array_size(list)) : NULL;
            json_array_append_new(list, json_pack("{ss ss ss* so*}", "InstanceType", entry->types.items[i], "SubnetId",
                                                  entry->subnets.items[k], "MaxPrice", entry->max_price, "Priority",
                                                  priority));
        }
    }
    return list;
}

static json_t *fleet_options(const ec2_entry *entry, const berth_ec2_order *order) {
    bool one_type = entry->types.count == 1, one_zone = entry->subnets.count == 1;
    json_t *options = json_pack("{sb sb ss*}", "SingleInstanceType", one_type, "SingleAvailabilityZone", one_zone,
                                "AllocationStrategy", entry->strategy);
    /* EC2 takes a minimum only with one of the two. */
    if (one_type || one_zone) json_object_set_new(options, "MinTargetCapacity", json_integer(least_count(order)));
    if (is_of(entry, "on-demand"))
        json_object_set_new(options, "CapacityReservationOptions",
                            json_pack("{ss}", "UsageStrategy", "use-capacity-reservations-first"));
    return options;
}

static json_t *create_fleet(const ec2_entry *entry, const char *template, const berth_ec2_order *order) {
    return json_pack("{ss s{sI ss} s[{so so}] so}", "Type", "instant", "TargetCapacitySpecification",
                     "TotalTargetCapacity", (json_int_t)order->count, "DefaultTargetCapacityType", entry->capacity_type,
                     "LaunchTemplateConfigs", "LaunchTemplateSpecification", latest_template(template), "Overrides",
                     combinations(entry), is_of(entry, "spot") ? "SpotOptions" : "OnDemandOptions",
                     fleet_options(entry, order));
}

static int apply_overrides(json_t *parameters, const char *text, berth_error *err) {
    if (!text) return 0;
    json_auto_t *overrides = json_loads(text, 0, NULL);
    if (!json_is_object(overrides)) return berth_fail(err, "the overrides must be an object of parameters");
    if (json_object_get(overrides, "Action") || json_object_get(overrides, "Version"))
        return berth_fail(err, "Action and Version cannot be overridden");
    json_object_update(parameters, overrides);
    return 0;
}

static int encode_user_data(json_t *parameters, berth_error *err) {
    const json_t *data = json_object_get(parameters, "UserData");
    if (!data || json_is_null(data)) return 0;
    if (!json_is_string(data)) return berth_fail(err, "UserData must be text");
    g_autofree char *encoded = g_base64_encode((const guchar *)json_string_value(data), json_string_length(data));
    json_object_set_new(parameters, "UserData", json_string(encoded));
    return 0;
}

/* The list under the key, which is made if absent. NULL if something else is there. */
static json_t *list_at(json_t *object, const char *key) {
    const json_t *present = json_object_get(object, key);
    if (!present || json_is_null(present)) json_object_set_new(object, key, json_array());
    json_t *list = json_object_get(object, key);
    return json_is_array(list) ? list : NULL;
}

static json_t *instance_specification(json_t *specifications) {
    for (size_t i = 0; i < json_array_size(specifications); i++) {
        json_t *each = json_array_get(specifications, i);
        if (!g_strcmp0(json_string_value(json_object_get(each, "ResourceType")), "instance")) return each;
    }
    json_t *added = json_pack("{ss}", "ResourceType", "instance");
    json_array_append_new(specifications, added);
    return added;
}

/* EC2 refuses a resource type or a key that is given twice. */
static int add_tags(json_t *parameters, const berth_labels *tags, berth_error *err) {
    if (!tags->count) return 0;
    json_t *specifications = list_at(parameters, "TagSpecifications");
    json_t *list = specifications ? list_at(instance_specification(specifications), "Tags") : NULL;
    if (!list) return berth_fail(err, "TagSpecifications and its Tags must be lists");
    for (size_t i = json_array_size(list); i-- > 0;) {
        const char *key = json_string_value(json_object_get(json_array_get(list, i), "Key"));
        if (key && berth_label_of(tags, key)) json_array_remove(list, i);
    }
    for (uint32_t i = 0; i < tags->count; i++)
        if (json_array_append_new(list,
                                  json_pack("{ss ss}", "Key", tags->items[i].name, "Value", tags->items[i].value)))
            return berth_fail(err, "the tag %s is not UTF-8 text", tags->items[i].name);
    return 0;
}

int berth_ec2_launch_fields(const berth_pool_spec *pool, const berth_ec2_order *order, berth_arena *arena,
                            berth_labels *fields, berth_error *err) {
    json_auto_t *resource = json_loads(pool->fleet, 0, NULL);
    ec2_entry entry;
    if (ec2_entry_read(resource, arena, &entry, err)) return -1;
    const char *template = berth_format(arena, "%s-%s-%s", pool->cluster, pool->queue, pool->resource);
    if (!g_utf8_validate(template, -1, NULL)) return berth_fail(err, "the launch template's name is not UTF-8 text");
    json_auto_t *parameters =
        entry.is_fleet ? create_fleet(&entry, template, order) : run_instances(&entry, template, order);
    if (apply_overrides(parameters, pool->overrides, err) || (!entry.is_fleet && encode_user_data(parameters, err)) ||
        add_tags(parameters, &order->tags, err))
        return -1;
    json_object_del(parameters, "ClientToken");
    berth_labels built = {0};
    BERTH_PUSH(arena, built, (berth_label){"Action", entry.is_fleet ? "CreateFleet" : "RunInstances"});
    BERTH_PUSH(arena, built, (berth_label){"Version", "2016-11-15"});
    if (ec2_query_fields(parameters, arena, &built, err)) return -1;
    if (order->token) BERTH_PUSH(arena, built, (berth_label){"ClientToken", berth_format(arena, "%s", order->token)});
    *fields = built;
    return 0;
}
