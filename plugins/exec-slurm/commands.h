/* Runs Slurm's commands without blocking, one at a time and in the order given. So a command that reads state sees the
 * effect of all that were queued before it. */
#pragma once

#include "settings.h"

#include <berth/identity.h>
#include <glib.h>

typedef struct command_runner command_runner;

typedef struct {
    const char *const *argv; /* ends in NULL; the first is a bare name such as "scontrol" */
    const char *input;       /* its standard input, or NULL */
    berth_optional uid;      /* whom to run it as; Berth's own user unless set */
    berth_optional umask;    /* this and the soft limits are as in a record */
    berth_amounts limits;
} command;

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    const char *output;  /* valid UTF-8, never NULL */
    const char *failure; /* NULL if it exited with 0; else its name and its complaint, on one line */
    bool unanswered;     /* it failed for want of an answer from the controller, so it may have had its effect */
} command_result;

typedef void command_done_fn(berth_plugin *plugin, const command_result *result, void *context);

/* Runs one that needs no controller, and waits for it. The output is for g_free. */
char *command_output(const settings *config, const char *const *argv, berth_error *err);

command_runner *commands_new(berth_plugin *plugin, const settings *config);
/* Kills the command that is running and drops the rest, without calling back. */
void commands_free(command_runner *self);

/* Copies the command. `done` is called later, never from within this call; if it is NULL, a failure is logged.
 * `release`, unless NULL, is called on the context in any case. */
void commands_run(command_runner *self, const command *what, command_done_fn *done, void *context,
                  GDestroyNotify release);
