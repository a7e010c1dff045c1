/* berth plugin: changes the plugins of a live host. */
#include "cli/common/common.h"
#include "host/plugins/plugins.h"

static int read_settings(cli *self, char **assignments, berth_labels *settings) {
    for (char **each = assignments; each && *each; each++) {
        const berth_label setting = cli_label(self, *each);
        if (!*setting.name || !setting.value || !g_utf8_validate(*each, -1, NULL))
            return cli_usage(self, "--set takes KEY=VALUE in UTF-8, not \"%s\"", *each);
        if (berth_label_of(settings, setting.name)) return cli_usage(self, "--set gives \"%s\" twice", setting.name);
        BERTH_PUSH(self->arena, *settings, setting);
    }
    return 0;
}

/* The file is opened here first, so that the reason why it is no plugin reaches the user and not only the log. */
static const berth_plugin_descriptor *open_newcomer(cli *self, uint32_t operands, const char **path,
                                                    berth_labels *settings) {
    char **assignments = NULL;
    const GOptionEntry options[] = {
        OPTION_LIST("set", 0, &assignments, "KEY=VALUE", "Give a setting, or with KEY= remove one; may be repeated"),
        {0}};
    if (cli_parse(self, options) || cli_expect_operands(self, operands) || read_settings(self, assignments, settings))
        return NULL;
    g_autofree char *absolute = loader_find(self->operands.items[operands - 1]);
    *path = berth_format(self->arena, "%s", absolute);
    if (g_utf8_validate(absolute, -1, NULL)) return loader_open(absolute, self->err);
    berth_fail(self->err, "cannot load %s: the path is not UTF-8", absolute);
    return NULL;
}

static int load(cli *self) {
    berth_request_plugin_load request = {0};
    const berth_plugin_descriptor *plugin = open_newcomer(self, 1, &request.path, &request.settings);
    if (!plugin) return -1;
    request.name = plugin->name;
    return cli_tell(self, BERTH_REQUEST_PLUGIN_LOAD, &request);
}

static const command plugin_load = {
    .name = "plugin load",
    .operands = "FILE",
    .summary = "Add a plugin to a live host",
    .details = "It runs under its own name, in a child process of the host, which must find FILE at the same path.",
    .examples = "berth plugin load ./audit.so --set site=lab",
    .run = load,
};

static int unload(cli *self) {
    if (cli_parse(self, NULL) || cli_expect_operands(self, 1)) return -1;
    return cli_tell(self, BERTH_REQUEST_PLUGIN_UNLOAD, &(berth_request_plugin_unload){.name = self->operands.items[0]});
}

static const command plugin_unload = {
    .name = "plugin unload",
    .operands = "NAME",
    .summary = "Remove a plugin from a live host",
    .details = "All the replicas that the host has started go.",
    .examples = "berth plugin unload audit",
    .run = unload,
};

static int swap(cli *self) {
    berth_request_plugin_swap request = {0};
    if (!open_newcomer(self, 2, &request.path, &request.settings)) return -1;
    request.name = self->operands.items[0];
    return cli_tell(self, BERTH_REQUEST_PLUGIN_SWAP, &request);
}

static const command plugin_swap = {
    .name = "plugin swap",
    .operands = "NAME FILE",
    .summary = "Replace a plugin of a live host",
    .details = "The new one keeps the name and the settings. If it fails, the old one stays.",
    .examples = "berth plugin swap fair-share ./short-first/short-first.so",
    .run = swap,
};

static int scale(cli *self) {
    if (cli_parse(self, NULL) || cli_expect_operands(self, 2)) return -1;
    berth_request_plugin_scale request = {.name = self->operands.items[0]};
    if (cli_integer(self, "the number of replicas", self->operands.items[1], 1, &request.replicas)) return -1;
    return cli_tell(self, BERTH_REQUEST_PLUGIN_SCALE, &request);
}

static const command plugin_scale = {
    .name = "plugin scale",
    .operands = "NAME N",
    .summary = "Give a plugin of a live host N replicas",
    .details = "Replicas that decide share the work. Of those that act, one works and the others stand by.",
    .examples = "berth plugin scale preemptor 3",
    .run = scale,
};

extern const command command_plugin_run, command_plugin_new;

const command command_plugin = {
    .name = "plugin",
    .summary = "Load, unload, swap, scale, run or write a plugin",
    .details = "A change to a live host lasts until it restarts. `berth plugins` lists the plugins. In place of a\n"
               "FILE, you may name a built-in plugin.",
    .examples = "berth plugin new short-first\n"
                "berth plugin swap fair-share ./short-first/short-first.so",
    .verbs = (const command *const[]){&plugin_load, &plugin_unload, &plugin_swap, &plugin_scale, &command_plugin_run,
                                      &command_plugin_new, NULL},
};
