/* Tries a configuration on a ledger that is thrown away. No plugin is started, and no socket or state is opened. */
#include "base/clock.h"
#include "formats/config/config.h"
#include "host/postgres/postgres.h"
#include "host/serve/host.h"
#include "host/serve/load_reservations.h"
#include "host/serve/machine/local_node.h"

#include <grp.h>

static void warn_of_group(input *in, const char *group) {
    if (group && !getgrnam(group))
        BERTH_PUSH(in->arena, in->warnings,
                   berth_format(in->arena, "bus.group: there is no group \"%s\" on this machine", group));
}

static int check_keys(const bus_settings *bus, berth_arena *arena, berth_error *err) {
    if (bus->keys && keys_read_list(bus->keys, &(berth_key_view_list){0}, arena, err)) return -1;
    return (bus->listen || bus->events) && !keys_read_one(bus->secret_key, true, arena, err) ? -1 : 0;
}

static int check(host *self, berth_error *err) {
    input *in = self->options->input;
    ledger *books = self->ledger;
    books->now = clock_wall();
    plugins_survey(in, books->state, books->scratch);
    warn_of_group(in, in->settings.bus.group);
    if (in->settings.journal && postgres_check_address(in->settings.journal, err)) return -1;
    if (check_keys(&in->settings.bus, books->scratch, err) ||
        plugins_check(&in->settings, plugins_wanted(in, books->state, books->scratch), err))
        return -1;
    local_node_describe(in, books->state, self->options->local_node);
    EMIT(books, host_started, .epoch = 1, .executor = in->settings.executor);
    if (host_apply_objects(books, in, err) || host_load_reservations(books, in, false, err)) return -1;
    return host_submit_jobs(self, err);
}

int host_check(const host_options *options, berth_error *err) {
    host self = {.options = options, .ledger = ledger_open(NULL, &options->input->settings, err)};
    const int result = check(&self, err);
    ledger_close(self.ledger);
    return result;
}
