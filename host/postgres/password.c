/* Keeps the database's password out of errors, the process list and the host's children. */
#include "host/postgres/postgres.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>

/* As in "user:secret/database", which lacks the host, and in "database&password=secret". */
static bool may_hold_password(const PQconninfoOption *option) {
    if (!option->val || *option->dispchar == '*') return false;
    if (g_str_equal(option->keyword, "port")) return option->val[strspn(option->val, "0123456789,")];
    return strstr(option->val, "password=");
}

/* libpq takes what follows an @ or a / in a password for a host or a database, and names those in its errors. */
int postgres_check_address(const char *address, berth_error *err) {
    const char *authority = strstr(address, "://") + strlen("://"), *last = strrchr(address, '@');
    PQconninfoOption *options = PQconninfoParse(address, NULL);
    bool is_plain = options && (!last || last == authority + strcspn(authority, "@/"));
    for (const PQconninfoOption *each = options; is_plain && each->keyword; each++) is_plain = !may_hold_password(each);
    PQconninfoFree(options);
    if (is_plain) return 0;
    return berth_fail(err, "journal: libpq cannot read this address as postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
                           "?NAME=VALUE; write any @, /, %% or space in a name or a password as %%40, %%2F, %%25 or "
                           "%%20, and check the names of its parameters");
}

/* `ps e` shows the bytes that the process was started with, whatever has been unset since. */
char *postgres_take_password(void) {
    char *given = getenv(POSTGRES_PASSWORD), *password = g_strdup(given);
    if (given) memset(given, 0, strlen(given));
    g_unsetenv(POSTGRES_PASSWORD);
    return password;
}
