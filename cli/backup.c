/* berth backup: copies the journal. */
#include "cli/command.h"
#include "cli/terminal.h"
#include "host/host.h"

static void warn_of_companions(cli *self, const char *state_dir) {
    static const char *const names[] = {"fleet-owner", "revoked-keys"};
    berth_strings warnings = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(state_dir, names[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            BERTH_PUSH(self->arena, warnings,
                       berth_format(self->arena, "%s is not in the backup, and a restore needs it; copy it too", path));
    }
    terminal_warn(&warnings);
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    if (self->operands.count != 1 || !*self->operands.items[0]) return cli_usage(self, "name one file to write");
    const char *state_dir = client_state_dir(self->host);
    if (host_backup(state_dir, self->operands.items[0], self->err)) return -1;
    warn_of_companions(self, state_dir);
    return 0;
}

const command command_backup = {
    .name = "backup",
    .operands = "FILE",
    .summary = "Copy the journal, even while the host runs",
    .details = "It copies the journal in BERTH_STATE_DIR as it is at one moment, to a new file that only you can read.",
    .examples = "berth backup monday.db",
    .offline = true,
    .run = run,
};
