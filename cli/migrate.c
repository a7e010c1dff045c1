/* berth migrate: moves the journal between SQLite and PostgreSQL. */
#include "cli/common/common.h"
#include "host/serve/serve.h"

#include <stdio.h>

static int run(cli *self) {
    const char *config = NULL, *to = NULL;
    const GOptionEntry options[] = {
        OPTION_TEXT("config", 'c', &config, "FILE", "The berth.cfg whose `journal` is the database's address"),
        OPTION_TEXT("to", 0, &to, "STORE", "postgresql or sqlite"),
        {0}};
    if (cli_parse(self, options)) return -1;
    const bool to_database = !g_strcmp0(to, "postgresql");
    /* The value is not quoted, since it may be an address with a password. */
    if (!to_database && g_strcmp0(to, "sqlite")) return cli_usage(self, "pass --to postgresql or --to sqlite");
    if (!config) return cli_usage(self, "pass -c FILE, a berth.cfg whose `journal` is the database's address");
    const char *elsewhere = g_getenv("BERTH_CONNECT");
    if (elsewhere && *elsewhere)
        return berth_fail(self->err,
                          "BERTH_CONNECT names a host at %s, but a migration is of a state directory on this "
                          "machine; run it on the host's machine, without that variable",
                          elsewhere);
    if (cli_read_files(self, config, NULL)) return -1;
    const char *address = self->input->settings.journal, *state_dir = client_state_dir(self->host);
    if (!address)
        return berth_fail(self->err, "%s names no database; either way it needs journal = \"postgresql://...\"",
                          config);
    if (host_migrate(state_dir, address, to_database, self->err)) return -1;
    if (to_database)
        printf("the journal is in PostgreSQL; start the hosts with -c %s\n", config);
    else
        printf("the journal is in %s; take `journal` out of %s, and start the host\n", state_dir, config);
    return 0;
}

const command command_migrate = {
    .name = "migrate",
    .summary = "Move the journal between SQLite and PostgreSQL",
    .details = "It moves the journal of BERTH_STATE_DIR into an empty database, or a database's into that directory,\n"
               "while no host runs. It verifies the copy. The source is kept, but no host starts on it any more.\n"
               "If it is interrupted, run it again.",
    .examples = "berth migrate -c berth.cfg --to postgresql\n"
                "berth migrate -c berth.cfg --to sqlite",
    .offline = true,
    .run = run,
};
