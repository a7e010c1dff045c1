/* berth plugin: changes the plugins of a live host, or gives one plugin a process of its own. */
#include "cli/command.h"
#include "host/host.h"
#include "host/roster.h"

/* The file is opened here first, so that the reason why it is no plugin reaches the user and not only the log. */
static int bring_in(cli *self, const char *replaced, const char *file) {
    g_autofree char *path = g_canonicalize_filename(file, NULL);
    if (!g_utf8_validate(path, -1, NULL)) return berth_fail(self->err, "cannot load %s: the path is not UTF-8", path);
    const berth_plugin_descriptor *plugin = loader_open(path, self->err);
    if (!plugin) return -1;
    return replaced
               ? cli_tell(self, BERTH_REQUEST_PLUGIN_SWAP, &(berth_request_plugin_swap){.name = replaced, .path = path})
               : cli_tell(self, BERTH_REQUEST_PLUGIN_LOAD,
                          &(berth_request_plugin_load){.name = plugin->name, .path = path});
}

static bool is_form(const cli *self, const char *verb, uint32_t operands) {
    return self->operands.count == 1 + operands && g_str_equal(self->operands.items[0], verb);
}

static int change(cli *self) {
    const char *const *words = self->operands.items;
    if (is_form(self, "load", 1)) return bring_in(self, NULL, words[1]);
    if (is_form(self, "swap", 2)) return bring_in(self, words[1], words[2]);
    if (is_form(self, "unload", 1))
        return cli_tell(self, BERTH_REQUEST_PLUGIN_UNLOAD, &(berth_request_plugin_unload){words[1]});
    return cli_usage(self,
                     "expected `berth plugin run FILE`, `load FILE`, `unload NAME`, `swap NAME FILE` or `new NAME`");
}

static int run(cli *self) {
    const char *address = NULL;
    const GOptionEntry options[] = {OPTION_TEXT("connect", 0, &address, "ADDRESS",
                                                "The host's control socket (default: the one in BERTH_STATE_DIR)"),
                                    {0}};
    if (cli_parse(self, options)) return -1;
    if (self->operands.count && g_str_equal(self->operands.items[0], "new")) return cli_plugin_new(self);
    if (!is_form(self, "run", 1))
        return address ? cli_usage(self, "--connect is only for `berth plugin run FILE`") : change(self);
    if (address) return host_run_plugin(self->operands.items[1], address, self->err);
    g_autofree char *local = wire_address(client_state_dir(self->host), WIRE_CONTROL_SOCKET, self->err);
    if (!local || client_probe(self->host, self->err)) return -1;
    return host_run_plugin(self->operands.items[1], local, self->err);
}

const command command_plugin = {
    .name = "plugin",
    .operands = "load FILE | unload NAME | swap NAME FILE | run FILE | new NAME",
    .summary = "Load, unload, swap, run or write a plugin",
    .details = "FILE is a plugin's shared object. load, unload and swap change a live host, until it restarts.\n"
               "If a replacement fails, the old plugin stays. run joins a plugin to a host from this process,\n"
               "until SIGINT or SIGTERM. new writes a working plugin into the folder NAME.",
    .examples = "berth plugin new short-first\n"
                "berth plugin swap fair-share ./short-first/short-first.so\n"
                "berth plugin load ./audit.so\n"
                "berth plugin unload audit\n"
                "berth plugin run ./audit.so --connect ipc:///var/lib/berth/control.sock",
    .run = run,
};
