/* berth plugins: lists the plugins that have joined the host. */
#include "cli/common/common.h"

static void add_plugin(table *rows, const void *view, berth_arena *arena) {
    const berth_plugin_view *plugin = view;
    const bool absent = !g_strcmp0(plugin->health, "absent");
    table_text(rows, plugin->name);
    table_value(rows, absent ? NULL : codec_words_plugin_kind[plugin->kind]);
    if (plugin->machine || plugin->key)
        table_format(rows, "%s@%s", plugin->key ? plugin->key : "", plugin->machine ? plugin->machine : "tcp");
    else
        table_text(rows, plugin->runs);
    absent ? table_value(rows, NULL) : table_number(rows, plugin->pid);
    plugin->fault ? table_format(rows, "%s: %.100s", plugin->health, plugin->fault) : table_text(rows, plugin->health);
    absent ? table_value(rows, NULL) : table_number(rows, plugin->lag);
    table_value(rows, plugin->latency_us ? berth_format(arena, "%.1fms", (double)plugin->latency_us / 1000) : NULL);
    table_value(rows, plugin->path);
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    const berth_reply_plugins *reply = cli_ask(self, BERTH_REQUEST_PLUGIN_LIST, &(berth_request_plugin_list){0});
    if (!reply) return -1;
    cli_print_list(self, &codec_plugin_view, &reply->plugins, "PLUGIN KIND RUNS PID HEALTH LAG LATENCY FILE",
                   add_plugin);
    return 0;
}

const command command_plugins = {
    .name = "plugins",
    .summary = "List the host's plugins",
    .details = "RUNS says where: on the host's `loop`, on a `thread` of the host, in a `process` of its own,\n"
               "`elsewhere` if the host has not started it, or KEY@MACHINE if it came over TCP.\n"
               "HEALTH is `standby` for one that is not active, and `absent` for one that has yet to join;\n"
               "`failing`, with the error, for one at which rounds fail.\n"
               "LAG is how many events it was behind at the last heartbeat, and LATENCY how long its answer took.",
    .examples = "berth plugins\n"
                "berth plugins -o json",
    .has_json = true,
    .run = run,
};
