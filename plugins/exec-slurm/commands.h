/* Runs Slurm's commands without blocking, one at a time and in the order given. So a command that reads state sees the
 * effect of all that were queued before it. */
#ifndef EXEC_SLURM_COMMANDS_H
#define EXEC_SLURM_COMMANDS_H

#include "settings.h"

#include <glib.h>
#include <jansson.h>

typedef struct command_runner command_runner;

typedef struct {
    const char *const *argv; /* ends in NULL; the first is a bare name such as "scontrol" */
    const char *input;       /* its standard input, or NULL */
    berth_optional uid;      /* whom to run it as; Berth's own user unless set */
} command;

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    const char *output;  /* valid UTF-8, never NULL */
    const char *failure; /* NULL if it exited with 0; else its name and its complaint, on one line */
    bool unanswered;     /* it failed for want of an answer from the controller, so it may have had its effect */
} command_result;

typedef void command_done_fn(berth_plugin *plugin, const command_result *result, void *context);

command_runner *commands_new(berth_plugin *plugin, const settings *config, berth_error *err);
/* Kills the command that is running and drops the rest, without calling back. */
void commands_free(command_runner *self);

/* Copies the command. `done` is called later, never from within this call; if it is NULL, a failure is logged.
 * `release`, unless NULL, is called on the context in any case. */
void commands_run(command_runner *self, const command *what, command_done_fn *done, void *context,
                  GDestroyNotify release);

/* The output of a command with `--json`, as a new reference that has an array under `key`. Fails if the command did or
 * if the document lists errors, which is how these commands say that the controller is down. */
json_t *command_json(const command_result *result, const char *key, berth_error *err);
/* A member's text, or "" if it is absent or null. */
const char *member_text(const json_t *object, const char *key);
/* A member's value, or 0. */
int64_t member_number(const json_t *object, const char *key);

#endif
