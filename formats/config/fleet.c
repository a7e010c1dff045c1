/* Reads the `fleet` section of berth.cfg into pools. A pool carries a copy of its part of ParallelCluster's files, so
 * a launch does not depend on what they hold later. */
#include "formats/config/budgets.h"

#include "formats/fleet/fleet.h"
#include "model/core/core.h"

enum { MAX_POOLS = 1000, TEN_MINUTES = 10 * 60 * 1000 };

typedef struct {
    const char *cluster;
    fleet_file config, run_instances, create_fleet;
} fleet;

/* Overrides that undo what the scheduler assumes of a launch. */
static const struct {
    const char *key, *consequence;
} risky[] = {
    {"MinCount", "a launch may fail, or give a gang only some of its machines"},
    {"MaxCount", "a launch may buy more or fewer machines than were asked for"},
    {"TargetCapacitySpecification", "a launch may buy more or fewer machines than were asked for, or of another kind"},
    {"Type", "only an instant fleet reports the machines that it launched"},
    {"LaunchTemplate", "the machines may not be of the pool's type, market or block"},
    {"LaunchTemplateConfigs", "the machines may not be of the pool's type or block, and a weight changes their number"},
    {"InstanceMarketOptions", "the machines may not be of the pool's capacity type"},
    {"DryRun", "a dry run launches nothing"},
    {"ClientToken", "it is ignored, since each launch has a token of its own"},
};

static void open_file(reader *r, const datum *value, fleet_file *file) {
    berth_error cause;
    if (fleet_file_open(file, config_path(r, value), &cause) && value)
        datum_fail(r, value, "%s: %s", value->key, cause.message);
}

static void read_limits(reader *r, const datum *entry, berth_pool_spec *pool) {
    const datum *least = datum_get(r, entry, "min_nodes"), *most = datum_get(r, entry, "max_nodes");
    if (!most && !pool->block) datum_fail(r, entry, "max_nodes is needed: only a Capacity Block has a size of its own");
    pool->min_nodes = datum_integer(r, least, 0, POOL_MAX_NODES, 0);
    pool->max_nodes = datum_integer(r, most, 1, POOL_MAX_NODES, 0);
    if (most && pool->min_nodes > pool->max_nodes) datum_fail(r, least, "min_nodes is more than max_nodes");
    pool->idle_time = datum_duration(r, datum_get(r, entry, "idle_time"), TEN_MINUTES);
    pool->boot_timeout = config_positive_duration(r, datum_get(r, entry, "boot_timeout"), TEN_MINUTES);
}

static void add_type(reader *r, const json_t *holder, GHashTable *seen, berth_strings *types) {
    const char *type = json_string_value(json_object_get(holder, "InstanceType"));
    if (type && g_hash_table_add(seen, (char *)type)) BERTH_PUSH(r->arena, *types, berth_format(r->arena, "%s", type));
}

/* Nodes take their size from the types that are really launched. */
static void follow_overridden_types(reader *r, const json_t *overrides, berth_pool_spec *pool) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    berth_strings types = {0};
    add_type(r, overrides, seen, &types);
    const json_t *templates = json_object_get(overrides, "LaunchTemplateConfigs");
    for (size_t i = 0; i < json_array_size(templates); i++) {
        const json_t *list = json_object_get(json_array_get(templates, i), "Overrides");
        for (size_t k = 0; k < json_array_size(list); k++) add_type(r, json_array_get(list, k), seen, &types);
    }
    if (types.count) pool->instance_types = types;
}

static void warn_of_unknown_keys(reader *r, const datum *at, const fleet_file *config, const berth_pool_spec *pool) {
    json_t *resource = fleet_file_find(config, pool);
    for (void *each = json_object_iter(resource); each; each = json_object_iter_next(resource, each))
        if (!g_strv_contains(WORDS("Api", "CapacityType", "Instances", "Networking", "AllocationStrategy", "MaxPrice",
                                   "CapacityReservationId"),
                             json_object_iter_key(each)))
            datum_warn(r, at, "%s: unknown key \"%.64s\" is ignored", config->name, json_object_iter_key(each));
}

static void read_files(reader *r, const datum *at, const fleet *files, berth_pool_spec *pool) {
    berth_error cause;
    ec2_entry entry = {0};
    if (fleet_file_read_resource(&files->config, r->arena, pool, &entry, &cause))
        datum_fail(r, at, "%s", cause.message);
    const fleet_file *file = entry.is_fleet ? &files->create_fleet : &files->run_instances;
    const fleet_file *other = entry.is_fleet ? &files->run_instances : &files->create_fleet;
    if (!r->failed && fleet_file_read_overrides(file, r->arena, pool, &cause)) datum_fail(r, at, "%s", cause.message);
    const json_t *overrides = fleet_file_find(file, pool);
    follow_overridden_types(r, overrides, pool);
    if (!pool->instance_types.count)
        datum_fail(r, at, "%s: Instances is missing or empty, so the size of a node is unknown", files->config.name);
    warn_of_unknown_keys(r, at, &files->config, pool);
    for (size_t i = 0; i < G_N_ELEMENTS(risky); i++)
        if (json_object_get(overrides, risky[i].key))
            datum_warn(r, at, "%s overrides %s: %s", file->name, risky[i].key, risky[i].consequence);
    if (pool->block && json_object_get(overrides, "CapacityReservationSpecification"))
        datum_warn(r, at, "%s overrides CapacityReservationSpecification: it must name block %s", file->name,
                   pool->block);
    if (!overrides && fleet_file_find(other, pool))
        datum_warn(r, at, "its entry in %s is ignored, since its Api is %s", other->name,
                   entry.is_fleet ? "create-fleet" : "run-instances");
}

static void read_script(reader *r, const datum *entry, berth_pool_spec *pool) {
    const datum *script = datum_get(r, entry, "script");
    pool->script = config_path(r, script);
    if (pool->script &&
        (!g_file_test(pool->script, G_FILE_TEST_IS_REGULAR) || !g_file_test(pool->script, G_FILE_TEST_IS_EXECUTABLE)))
        datum_fail(r, script, "script: %s is not an executable file", pool->script);
    bool has_size = false;
    for (uint32_t i = 0; i < pool->capacity.count; i++) has_size |= pool->capacity.items[i].value > 0;
    if (!has_size) datum_fail(r, entry, "capacity is needed with a script, such as \"cpu=64,memory=512Gi\"");
    pool->block = datum_text(r, datum_get(r, entry, "reservation"), NULL);
    if (pool->block && !*pool->block) datum_fail(r, entry, "reservation is empty");
    pool->capacity_type = pool->block ? "capacity-block" : "on-demand";
    pool->fleet = "{}";
}

static void read_pool(reader *r, const datum *entry, const fleet *files) {
    berth_pool_spec *pool = berth_alloc(r->arena, sizeof *pool);
    r->subject = NULL;
    datum_refuse_unknown(r, entry,
                         WORDS("queue", "compute_resource", "flavor", "min_nodes", "max_nodes", "idle_time",
                               "boot_timeout", "price", "labels", "capacity", "script", "reservation"));
    pool->cluster = files->cluster;
    pool->queue = datum_need_name(r, entry, "queue");
    pool->resource = datum_need_name(r, entry, "compute_resource");
    pool->name = berth_format(r->arena, "%s/%s", pool->queue, pool->resource);
    pool->source = datum_source(r, entry);
    r->subject = berth_format(r->arena, "pool \"%s\"", pool->name);
    pool->flavor = datum_need_name(r, entry, "flavor");
    catalog_require(r, entry, BERTH_OBJECT_KIND_FLAVOR, pool->flavor);
    pool->capacity = datum_amounts(r, datum_get(r, entry, "capacity"));
    if (datum_get(r, entry, "script"))
        read_script(r, entry, pool);
    else if (datum_get(r, entry, "reservation"))
        datum_fail(r, entry, "reservation is for a pool with a script; fleet-config.json names a Capacity Block");
    else if (!files->config.name)
        datum_fail(r, entry, "a script is needed, or fleet.config for machines of EC2");
    else
        read_files(r, entry, files, pool);
    read_limits(r, entry, pool);
    pool->price = config_price(r, datum_get(r, entry, "price"));
    pool->labels = config_labels(r, datum_get(r, entry, "labels"));
    catalog_define(r, &(object_identity){.at = entry, .name = pool->name, .exclusive = true}, BERTH_OBJECT_KIND_POOL,
                   pool);
}

static const char *block_of(const json_t *resource) {
    bool is_block = !g_strcmp0(json_string_value(json_object_get(resource, "CapacityType")), "capacity-block");
    return is_block ? json_string_value(json_object_get(resource, "CapacityReservationId")) : NULL;
}

static void warn_of_unused_blocks(reader *r, const datum *at, const fleet_file *config) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const berth_pool_spec_list *pools = &r->in->config.pools;
    for (uint32_t i = 0; i < pools->count; i++)
        if (pools->items[i]->block) g_hash_table_add(seen, (char *)pools->items[i]->block);
    const char *queue = NULL, *name = NULL;
    json_t *resources = NULL, *resource = NULL;
    json_object_foreach(config->queues, queue, resources) {
        json_object_foreach(resources, name, resource) {
            const char *block = block_of(resource);
            if (block && g_hash_table_add(seen, (char *)block))
                datum_warn(r, at, "%s: no pool uses block %.64s of %.64s/%.64s, which is paid for all the same",
                           config->name, block, queue, name);
        }
    }
}

static void warn_of_stray_overrides(reader *r, const datum *at, const fleet_file *overrides, const fleet_file *config) {
    const char *queue = NULL;
    json_t *resources = NULL;
    json_object_foreach(overrides->queues, queue, resources) {
        for (void *each = json_object_iter(resources); each; each = json_object_iter_next(resources, each))
            if (!json_object_get(json_object_get(config->queues, queue), json_object_iter_key(each)))
                datum_warn(r, at, "%s: %.64s/%.64s is ignored, since %s does not define it", overrides->name, queue,
                           json_object_iter_key(each), config->name);
    }
}

void config_read_fleet(reader *r, const datum *section) {
    if (!section) return;
    datum_refuse_unknown(r, section,
                         WORDS("cluster", "config", "run_instances_overrides", "create_fleet_overrides", "pools"));
    const datum *config = datum_get(r, section, "config");
    fleet files = {.cluster = config ? datum_need_name(r, section, "cluster")
                                     : datum_name(r, datum_get(r, section, "cluster"), "berth")};
    open_file(r, config, &files.config);
    open_file(r, datum_get(r, section, "run_instances_overrides"), &files.run_instances);
    open_file(r, datum_get(r, section, "create_fleet_overrides"), &files.create_fleet);
    DATUM_EACH(r, entry, datum_items_up_to(r, datum_need(r, section, "pools"), MAX_POOLS)) {
        read_pool(r, entry, &files);
    }
    r->subject = NULL;
    warn_of_unused_blocks(r, section, &files.config);
    if (!config && (files.run_instances.name || files.create_fleet.name)) datum_need(r, section, "config");
    if (config) warn_of_stray_overrides(r, section, &files.run_instances, &files.config);
    if (config) warn_of_stray_overrides(r, section, &files.create_fleet, &files.config);
    fleet_file_close(&files.config);
    fleet_file_close(&files.run_instances);
    fleet_file_close(&files.create_fleet);
}
