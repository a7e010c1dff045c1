/* berth backup: copies the state directory. */
#include "cli/common/common.h"
#include "host/serve/serve.h"

static int run(cli *self) {
    const char *config = NULL;
    const GOptionEntry options[] = {
        OPTION_TEXT("config", 'c', &config, "FILE", "The host's berth.cfg, if its journal is in PostgreSQL"), {0}};
    if (cli_parse(self, options)) return -1;
    if (self->operands.count != 1 || !*self->operands.items[0]) return cli_usage(self, "name one directory to make");
    const char *address = g_getenv("BERTH_CONNECT");
    if (address && *address)
        return berth_fail(self->err,
                          "BERTH_CONNECT names a host at %s, but a backup is of a state directory on this "
                          "machine; run it on the host's machine, without that variable",
                          address);
    if (config && cli_read_files(self, config, NULL)) return -1;
    return host_backup(client_state_dir(self->host), self->input->settings.journal, self->operands.items[0], self->err);
}

const command command_backup = {
    .name = "backup",
    .operands = "DIRECTORY",
    .summary = "Copy the state directory, even while the host runs",
    .details = "It copies the journal in BERTH_STATE_DIR as it is at one moment, and the files beside it except jobs'\n"
               "logs, to a new directory that only you can read. To restore, put a copy of that in the place of the\n"
               "state directory while no host runs. `berth migrate` takes it from there into PostgreSQL.",
    .examples = "berth backup monday\n"
                "berth backup -c berth.cfg monday",
    .offline = true,
    .run = run,
};
