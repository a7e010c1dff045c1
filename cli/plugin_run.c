/* berth plugin run: gives one plugin a process of its own. */
#include "cli/common/common.h"
#include "host/plugins/plugins.h"
#include "host/serve/serve.h"

static int run(cli *self) {
    if (cli_parse(self, NULL) || cli_expect_operands(self, 1)) return -1;
    if (!self->elsewhere && client_probe(self->host, self->err)) return -1;
    g_autofree char *path = loader_find(self->operands.items[0]);
    return host_run_plugin(path, self->host, self->err);
}

const command command_plugin_run = {
    .name = "plugin run",
    .operands = "FILE",
    .summary = "Join a plugin to a host from this process",
    .details = "It runs until SIGINT or SIGTERM, and joins again after a restart of the host or a cut link.",
    .examples = "berth plugin run ./audit.so\n"
                "berth plugin run ./audit.so --connect tcp://head:7420 --key audit.key --host-key host.pub",
    .run = run,
};
