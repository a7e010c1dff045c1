/* berth plugin: changes the plugins of a live host. */
#include "base/terminal.h"
#include "cli/common/common.h"
#include "host/plugins/plugins.h"

#include <inttypes.h>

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

/* The last of at least `least` operands may be a file, if there are `most`. It is opened here first, so that the reason
 * why it is no plugin reaches the user and not only the log. */
static int read_newcomer(cli *self, uint32_t least, uint32_t most, berth_request_plugin_load *request) {
    char **assignments = NULL;
    const GOptionEntry options[] = {
        OPTION_LIST("set", 0, &assignments, "KEY=VALUE", "Give a setting, or with KEY= remove one; may be repeated"),
        {0}};
    if (cli_parse(self, options) || cli_expect_operands(self, CLAMP(self->operands.count, least, most)) ||
        read_settings(self, assignments, &request->settings))
        return -1;
    if (self->operands.count < most) return 0;
    g_autofree char *absolute = loader_find(self->operands.items[most - 1]);
    request->path = berth_format(self->arena, "%s", absolute);
    if (!g_utf8_validate(absolute, -1, NULL))
        return berth_fail(self->err, "cannot load %s: the path is not UTF-8", absolute);
    const berth_plugin_descriptor *plugin = loader_open(absolute, self->err);
    if (plugin) request->name = plugin->name;
    return plugin ? 0 : -1;
}

static int load(cli *self) {
    berth_request_plugin_load request = {0};
    return read_newcomer(self, 1, 1, &request) ? -1 : cli_tell(self, BERTH_REQUEST_PLUGIN_LOAD, &request);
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
    berth_request_plugin_load given = {0};
    if (read_newcomer(self, 1, 2, &given)) return -1;
    return cli_tell(self, BERTH_REQUEST_PLUGIN_SWAP,
                    &(berth_request_plugin_swap){.name = self->operands.items[0],
                                                 .path = given.path ? given.path : "",
                                                 .settings = given.settings});
}

static const command plugin_swap = {
    .name = "plugin swap",
    .operands = "NAME [FILE]",
    .summary = "Replace a plugin of a live host",
    .details = "The new one keeps the name and the settings. If it fails, the old one stays.\n"
               "Without a FILE, the plugin's shadow is promoted.",
    .examples = "berth plugin swap fair-share ./short-first/short-first.so",
    .run = swap,
};

static void add_difference(table *rows, const void *view, G_GNUC_UNUSED berth_arena *arena) {
    const berth_difference *difference = view;
    table_number(rows, difference->round);
    table_number(rows, difference->job);
    table_text(rows, difference->part);
    table_value(rows, difference->live);
    table_value(rows, difference->shadow);
}

static int report_shadow(cli *self) {
    const berth_reply_shadow *report =
        cli_ask(self, BERTH_REQUEST_SHADOW_READ, &(berth_request_shadow_read){.name = self->operands.items[0]});
    if (!report) return -1;
    if (self->json) {
        output_line(codec_json(&codec_reply_shadow, report));
        return 0;
    }
    g_autofree char *path = terminal_text(report->path), *fault = terminal_text(report->fault ? report->fault : "none");
    printf("Shadow:     %s\nAnswers:    %" PRId64 ", of which %" PRId64 " differ; %" PRId64 " skipped\n"
           "Time:       %.2f ms on average and %.2f ms at most; the stage took %.2f ms\nErrors:     %" PRId64
           "; the last: %s\n",
           path, report->answers, report->differing, report->skipped, (double)report->mean_us / 1000,
           (double)report->slowest_us / 1000, (double)report->live_mean_us / 1000, report->faults, fault);
    if (report->differences.count)
        cli_print_list(self, &codec_difference, &report->differences, "ROUND JOB PART LIVE SHADOW", add_difference);
    return 0;
}

static int shadow(cli *self) {
    berth_request_plugin_load given = {0};
    if (read_newcomer(self, 1, 2, &given)) return -1;
    if (!given.path) return given.settings.count ? cli_usage(self, "--set needs a FILE") : report_shadow(self);
    return cli_tell(self, BERTH_REQUEST_PLUGIN_SHADOW,
                    &(berth_request_plugin_shadow){
                        .name = self->operands.items[0], .path = given.path, .settings = given.settings});
}

static const command plugin_shadow = {
    .name = "plugin shadow",
    .operands = "STAGE [FILE]",
    .summary = "Try a candidate on a stage's live questions",
    .details = "None of its answers is applied, and no round waits for it. Without a FILE, this reports where it\n"
               "would have decided otherwise. `berth plugin swap STAGE` promotes it, and\n"
               "`berth plugin unload STAGE-shadow` ends it.",
    .examples = "berth plugin shadow placer placer --set policy=spread\n"
                "berth plugin shadow placer",
    .has_json = true,
    .run = shadow,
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

extern const command command_plugin_run, command_plugin_replica, command_plugin_new;

const command command_plugin = {
    .name = "plugin",
    .summary = "Load, unload, swap, shadow, scale, run or write a plugin",
    .details = "A load, swap or scale lasts until berth.cfg changes for that plugin. In place of a\n"
               "FILE, which is a shared object or a Python file, you may name a built-in plugin.",
    .examples = "berth plugin new short-first\n"
                "berth plugin swap fair-share ./short-first/short-first.so",
    .verbs = (const command *const[]){&plugin_load, &plugin_unload, &plugin_swap, &plugin_shadow, &plugin_scale,
                                      &command_plugin_run, &command_plugin_replica, &command_plugin_new, NULL},
};
