/* Which host a command talks to, when that is not the state directory's. */
#include "cli/common/common.h"
#include "formats/config/config.h"

static const char *or_variable(const char *given, const char *variable) {
    const char *value = given ? given : g_getenv(variable);
    return value && *value ? value : NULL;
}

int cli_aim(cli *self, cli_connection given) {
    const char *address = or_variable(given.address, "BERTH_CONNECT");
    const char *key = or_variable(given.key, "BERTH_KEY"), *host_key = or_variable(given.host_key, "BERTH_HOST_KEY");
    const bool over_tcp = address && wire_is_tcp(address);
    if (address && !over_tcp && !g_str_has_prefix(address, "ipc://"))
        return cli_usage(self,
                         "cannot connect to \"%s\": it is not a ZeroMQ address such as tcp://HOST:PORT or ipc://PATH",
                         address);
    if (!over_tcp && (given.key || given.host_key))
        return cli_usage(self, "key files are only for --connect tcp://HOST:PORT");
    if (over_tcp && !(key && host_key))
        return cli_usage(
            self, "TCP always needs keys: give --key NAME.key and --host-key HOST.pub, which `berth keygen` makes");
    self->connection = (cli_connection){.address = address, .key = key, .host_key = host_key};
    if (over_tcp && (!(key = keys_read_one(key, true, self->arena, self->err)) ||
                     !(host_key = keys_read_one(host_key, false, self->arena, self->err))))
        return -1;
    self->elsewhere = address != NULL;
    if (address) client_aim(self->host, address, over_tcp ? key : NULL, over_tcp ? host_key : NULL);
    return 0;
}
