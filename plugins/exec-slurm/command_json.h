/* Reads what Slurm's commands print with `--json`. */
#pragma once

#include "commands.h"

#include <jansson.h>

/* The output of a command with `--json`, as a new reference that has an array under `key`. Fails if the command did or
 * if the document lists errors, which is how these commands say that the controller is down. */
json_t *command_json(const command_result *result, const char *key, berth_error *err);
/* A member's text, or "" if it is absent or null. */
const char *member_text(const json_t *object, const char *key);
/* A member's value, or 0. */
int64_t member_number(const json_t *object, const char *key);
