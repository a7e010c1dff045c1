/* berth plugin: changes the plugins of a live host, or gives one plugin a process of its own. */
#include "cli/command.h"
#include "host/host.h"
#include "host/roster.h"

static int read_settings(cli *self, char **assignments, berth_labels *settings) {
    for (char **each = assignments; each && *each; each++) {
        const char *equals = strchr(*each, '=');
        if (!equals || equals == *each || !g_utf8_validate(*each, -1, NULL))
            return cli_usage(self, "--set takes KEY=VALUE in UTF-8, not \"%s\"", *each);
        const char *name = berth_format(self->arena, "%.*s", (int)(equals - *each), *each);
        if (berth_label_of(settings, name)) return cli_usage(self, "--set gives \"%s\" twice", name);
        BERTH_PUSH(self->arena, *settings, (berth_label){name, equals + 1});
    }
    return 0;
}

static int scale(cli *self, const char *name, const char *count) {
    berth_request_plugin_scale request = {.name = name};
    if (cli_integer(self, "the number of replicas", count, 1, &request.replicas)) return -1;
    return cli_tell(self, BERTH_REQUEST_PLUGIN_SCALE, &request);
}

/* The file is opened here first, so that the reason why it is no plugin reaches the user and not only the log. */
static int bring_in(cli *self, const char *replaced, const char *file, char **assignments) {
    berth_labels settings = {0};
    if (read_settings(self, assignments, &settings)) return -1;
    g_autofree char *path = g_canonicalize_filename(file, NULL);
    if (!g_utf8_validate(path, -1, NULL)) return berth_fail(self->err, "cannot load %s: the path is not UTF-8", path);
    const berth_plugin_descriptor *plugin = loader_open(path, self->err);
    if (!plugin) return -1;
    return replaced ? cli_tell(self, BERTH_REQUEST_PLUGIN_SWAP,
                               &(berth_request_plugin_swap){.name = replaced, .path = path, .settings = settings})
                    : cli_tell(self, BERTH_REQUEST_PLUGIN_LOAD,
                               &(berth_request_plugin_load){.name = plugin->name, .path = path, .settings = settings});
}

static bool is_form(const cli *self, const char *verb, uint32_t operands) {
    return self->operands.count == 1 + operands && g_str_equal(self->operands.items[0], verb);
}

static int change(cli *self, char **assignments) {
    const char *const *words = self->operands.items;
    if (is_form(self, "load", 1)) return bring_in(self, NULL, words[1], assignments);
    if (is_form(self, "swap", 2)) return bring_in(self, words[1], words[2], assignments);
    if (is_form(self, "scale", 2)) return scale(self, words[1], words[2]);
    if (is_form(self, "unload", 1))
        return cli_tell(self, BERTH_REQUEST_PLUGIN_UNLOAD, &(berth_request_plugin_unload){words[1]});
    return cli_usage(
        self,
        "expected `berth plugin run FILE`, `load FILE`, `unload NAME`, `swap NAME FILE`, `scale NAME N` or `new NAME`");
}

static int run(cli *self) {

    char **assignments = NULL;
    const GOptionEntry options[] = {

        OPTION_LIST("set", 0, &assignments, "KEY=VALUE", "A setting for load or swap; KEY= removes one"), {0}};
    if (cli_parse(self, options)) return -1;
    if (assignments && !is_form(self, "load", 1) && !is_form(self, "swap", 2))
        return cli_usage(self, "--set is only for `berth plugin load` and `swap`");
    if (self->operands.count && g_str_equal(self->operands.items[0], "new")) return cli_plugin_new(self);
    if (!is_form(self, "run", 1)) return change(self, assignments);
    if (!self->elsewhere && client_probe(self->host, self->err)) return -1;
    return host_run_plugin(self->operands.items[1], self->host, self->err);
}

const command command_plugin = {
    .name = "plugin",
    .operands = "load FILE | unload NAME | swap NAME FILE | scale NAME N | run FILE | new NAME",
    .summary = "Load, unload, swap, scale, run or write a plugin",
    .details = "FILE is a plugin's shared object. load, unload, swap and scale change a live host until it restarts.\n"
               "If a replacement fails, the old plugin stays. run joins a plugin to a host from this process,\n"
               "until SIGINT or SIGTERM. new writes a working plugin into the folder NAME.",
    .examples = "berth plugin new short-first\n"
                "berth plugin swap fair-share ./short-first/short-first.so\n"
                "berth plugin scale preemptor 3\n"
                "berth plugin load ./audit.so\n"
                "berth plugin unload audit\n"
                "berth plugin run ./audit.so --connect tcp://head:7420 --key-file audit.key --host-key host.pub",
    .run = run,
};
