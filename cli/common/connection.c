/* Which hosts a command talks to, when that is not the state directory's. */
#include "cli/common/common.h"
#include "formats/config/config.h"

enum { MOST_ADDRESSES = 16 };

static const char *or_variable(const char *given, const char *variable) {
    const char *value = given ? given : g_getenv(variable);
    return value && *value ? value : NULL;
}

/* Only a comma before a scheme divides, since a socket's path may hold one. */
static char **split_addresses(const char *text) {
    return g_regex_split_simple("\\s*,\\s*(?=\\w+://)", text, G_REGEX_RAW, 0);
}

static int check_addresses(cli *self, char **addresses, bool *over_tcp) {
    if (g_strv_length(addresses) > MOST_ADDRESSES)
        return cli_usage(self, "cannot connect to %u addresses: the limit is %d", g_strv_length(addresses),
                         MOST_ADDRESSES);
    for (char **each = addresses; *each; each++) {
        *over_tcp |= wire_is_tcp(*each);
        if (wire_is_tcp(*each) ? strchr(*each, ',') != NULL : !g_str_has_prefix(*each, "ipc://"))
            return cli_usage(
                self, "cannot connect to \"%s\": it is not a ZeroMQ address such as tcp://HOST:PORT or ipc://PATH",
                *each);
    }
    return 0;
}

static int read_patience(cli *self) {
    berth_time patience = client_patience(self->host);
    if (cli_duration(self, "BERTH_PATIENCE", or_variable(NULL, "BERTH_PATIENCE"), &patience)) return -1;
    client_set_patience(self->host, patience);
    return 0;
}

int cli_aim(cli *self, cli_connection given) {
    const char *address = or_variable(given.address, "BERTH_CONNECT");
    const char *key = or_variable(given.key, "BERTH_KEY"), *host_key = or_variable(given.host_key, "BERTH_HOST_KEY");
    g_auto(GStrv) addresses = split_addresses(address ? address : "");
    bool over_tcp = false;
    if (check_addresses(self, addresses, &over_tcp) || read_patience(self)) return -1;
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
    for (char **each = addresses; *each; each++)
        client_aim(self->host, *each, over_tcp ? key : NULL, over_tcp ? host_key : NULL);
    return 0;
}
