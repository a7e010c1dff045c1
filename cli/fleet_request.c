/* berth fleet request: prints a launch request without sending it. Needs no host and no credentials. */
#include "base/table.h"
#include "cli/common/common.h"
#include "formats/fleet/fleet.h"

enum { MAX_COUNT = INT32_MAX };

static int read_pool(cli *self, const char *config_path, const char *overrides_path, berth_pool_spec *pool) {
    fleet_file config = {0}, overrides = {0};
    ec2_entry entry;
    const bool failed = fleet_file_open(&config, config_path, self->err) ||
                        fleet_file_read_resource(&config, self->arena, pool, &entry, self->err) ||
                        fleet_file_open(&overrides, overrides_path, self->err) ||
                        fleet_file_read_overrides(&overrides, self->arena, pool, self->err);
    fleet_file_close(&config);
    fleet_file_close(&overrides);
    return failed ? -1 : 0;
}

static void print_json(const berth_labels *fields) {
    json_t *params = json_object();
    for (uint32_t i = 0; i < fields->count; i++)
        json_object_set_new(params, fields->items[i].name, json_string(fields->items[i].value));
    output_line(json_pack("{so}", "params", params));
}

static void print_table(const berth_labels *fields) {
    g_autoptr(table) rows = table_new("PARAMETER VALUE");
    for (uint32_t i = 0; i < fields->count; i++) {
        table_text(rows, fields->items[i].name);
        table_text(rows, *fields->items[i].value ? fields->items[i].value : "\"\"");
    }
    table_print(rows);
}

static int run(cli *self) {
    const char *config = NULL, *overrides = NULL, *count = NULL;
    gboolean all_or_nothing = false;
    berth_pool_spec pool = {0};
    const GOptionEntry options[] = {
        OPTION_TEXT("file", 'f', &config, "FILE", "ParallelCluster's fleet-config.json"),
        OPTION_TEXT("cluster", 0, &pool.cluster, "NAME", "The cluster, with which the launch template's name starts"),
        OPTION_TEXT("queue", 0, &pool.queue, "NAME", "A queue of that file"),
        OPTION_TEXT("compute-resource", 0, &pool.resource, "NAME", "A compute resource of that queue"),
        OPTION_TEXT("count", 0, &count, "N", "How many instances to ask for"),
        OPTION_FLAG("all-or-nothing", 0, &all_or_nothing, "Ask for all of them or none, as for a gang"),
        OPTION_TEXT("overrides", 0, &overrides, "FILE", "The overrides file for the resource's Api"),
        {0}};
    if (cli_parse(self, options)) return -1;
    for (const GOptionEntry *option = options; option->long_name; option++) {
        if (option->arg == G_OPTION_ARG_NONE || option->arg_data == (void *)&overrides) continue;
        if (!*(const char **)option->arg_data)
            return cli_usage(self, "--%s %s is needed", option->long_name, option->arg_description);
    }
    berth_ec2_order order = {.all_or_nothing = all_or_nothing};
    if (cli_integer(self, "--count", count, 1, &order.count)) return -1;
    if (order.count > MAX_COUNT) return cli_usage(self, "--count must be at most %d, not %s", MAX_COUNT, count);
    berth_labels fields = {0};
    if (read_pool(self, config, overrides, &pool) ||
        berth_ec2_launch_fields(&pool, &order, self->arena, &fields, self->err))
        return -1;
    (self->json ? print_json : print_table)(&fields);
    return 0;
}

const command command_fleet_request = {
    .name = "fleet request",
    .summary = "Print a launch request without sending it",
    .details =
        "All options but --all-or-nothing and --overrides are needed. ClientToken, Berth's own tags and a block's\n"
        "market and id are added when a request is sent, and are not shown.",
    .examples = "berth fleet request -f fleet-config.json --cluster lab --queue gpu --compute-resource spot --count 4",
    .has_json = true,
    .offline = true,
    .run = run,
};
