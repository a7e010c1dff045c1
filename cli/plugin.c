/* berth plugin run: gives one plugin a process of its own. */
#include "cli/command.h"
#include "host/host.h"

static int run(cli *self) {
    const char *address = NULL;
    const GOptionEntry options[] = {OPTION_TEXT("connect", 0, &address, "ADDRESS",
                                                "The host's control socket (default: the one in BERTH_STATE_DIR)"),
                                    {0}};
    if (cli_parse(self, options)) return -1;
    if (self->operands.count && g_str_equal(self->operands.items[0], "new")) return cli_plugin_new(self);
    if (self->operands.count != 2 || !g_str_equal(self->operands.items[0], "run"))
        return cli_usage(self, "expected `berth plugin run FILE`");
    if (address) return host_run_plugin(self->operands.items[1], address, self->err);
    g_autofree char *local = wire_address(client_state_dir(self->host), WIRE_CONTROL_SOCKET, self->err);
    if (!local || client_probe(self->host, self->err)) return -1;
    return host_run_plugin(self->operands.items[1], local, self->err);
}

const command command_plugin = {
    .name = "plugin",
    .operands = "run FILE",
    .summary = "Run one plugin in this process, joined to a host",
    .details = "FILE is the plugin's shared object. It runs until SIGINT or SIGTERM.",
    .examples = "berth plugin run ./audit.so\n"
                "berth plugin run ./audit.so --connect ipc:///var/lib/berth/control.sock",
    .run = run,
};
