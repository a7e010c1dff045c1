/* berth plugin run: gives one plugin a process of its own. */
#include "cli/common/common.h"
#include "host/plugins/plugins.h"
#include "host/serve/serve.h"

static void export(const char *name, const char *value) { g_setenv(name, value ? value : "", true); }

static int run_script(cli *self, const char *path) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    export("BERTH_PROGRAM", program);
    export("BERTH_STATE_DIR", client_state_dir(self->host));
    export("BERTH_CONNECT", self->connection.address);
    export("BERTH_KEY", self->connection.key);
    export("BERTH_HOST_KEY", self->connection.host_key);
    return script_become(path, self->err);
}

static int run(cli *self) {
    if (cli_parse(self, NULL) || cli_expect_operands(self, 1)) return -1;
    if (!self->elsewhere && client_probe(self->host, self->err)) return -1;
    g_autofree char *path = loader_find(self->operands.items[0]);
    return script_is(path) ? run_script(self, path) : host_run_plugin(path, self->host, self->err);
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
