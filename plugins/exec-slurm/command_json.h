/* Reads what Slurm's commands print with `--json`, in the shapes of all the releases that are known. */
#pragma once

#include "commands.h"

#include <jansson.h>

/* Slurm's release as a number, such as 2411. Fails, by name, on one whose JSON is not known. */
int release_read(const settings *config, berth_error *err);

/* The output of a command with `--json`, as a new reference that has an array under `key`. Fails if the command did, if
 * the schema is unknown, or if the document lists errors, which is how these commands say that the controller is down.
 */
json_t *command_json(const command_result *result, const char *key, berth_error *err);
/* A member's text, or the first of its list, or "". */
const char *member_text(const json_t *object, const char *key);
/* Whether the member is that word, or a list that has it. */
bool member_has(const json_t *object, const char *key, const char *word);
/* Unset if it is absent, null or infinite. */
berth_optional member_optional(const json_t *object, const char *key);
/* A member's value, or 0. */
int64_t member_number(const json_t *object, const char *key);
