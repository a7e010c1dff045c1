/* Runs a profile's credential_process, until it ends or the lookup is cancelled. */
#include <poll.h>

#include "support/aws/credentials/lookup.h"
#include <berth/process.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(berth_secret_program, berth_secret_program_free)

static int await_exit(lookup *self, berth_secret_program *program) {
    struct pollfd cancelled = {.fd = self->cancel, .events = POLLIN};
    int result = 0;
    while ((result = berth_secret_program_check(program, &self->err)) == 1)
        if (poll(&cancelled, 1, BERTH_SECRET_PROGRAM_CHECK_MS) > 0) return berth_fail(&self->err, "was cancelled");
    return result;
}

int lookup_process(lookup *self, const char *profile, const char *command) {
    const char *source = berth_format(self->arena, "the credential_process of AWS profile \"%s\"", profile);
    g_auto(GStrv) arguments = NULL;
    if (!g_shell_parse_argv(command, NULL, &arguments, NULL))
        return berth_fail(&self->err, "%s is empty or has an unclosed quote", source);
    g_autoptr(berth_secret_program) program = berth_secret_program_start(arguments, NULL, &self->err);
    if (!program || await_exit(self, program)) return berth_fail(&self->err, "%s %s", source, self->err.message);
    return lookup_accept_json(self, source, berth_secret_program_output(program), JSON_OF_PROCESS);
}
