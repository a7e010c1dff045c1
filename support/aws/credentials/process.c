/* Runs a profile's credential_process, until it ends or the lookup is cancelled. */
#include <poll.h>

#include "support/aws/credentials/lookup.h"
#include "support/process/process.h"

static int await_exit(lookup *self, secret_program *program) {
    struct pollfd cancelled = {.fd = self->cancel, .events = POLLIN};
    int result = 0;
    while ((result = secret_program_check(program, &self->err)) == 1)
        if (poll(&cancelled, 1, SECRET_PROGRAM_CHECK_MS) > 0) return berth_fail(&self->err, "was cancelled");
    return result;
}

int lookup_process(lookup *self, const char *profile, const char *command) {
    const char *source = berth_format(self->arena, "the credential_process of AWS profile \"%s\"", profile);
    g_auto(GStrv) arguments = NULL;
    if (!g_shell_parse_argv(command, NULL, &arguments, NULL))
        return berth_fail(&self->err, "%s is empty or has an unclosed quote", source);
    g_autoptr(secret_program) program = secret_program_start(arguments, NULL, &self->err);
    if (!program || await_exit(self, program)) return berth_fail(&self->err, "%s %s", source, self->err.message);
    return lookup_accept_json(self, source, secret_program_output(program)->str, JSON_OF_PROCESS);
}
