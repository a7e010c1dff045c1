/* What the pods of a job from `berth submit` get besides their command. Each takes the Job that is to be created. */
#pragma once

#include "job_object.h"

/* The init container that shows that the image can send a signal. */
#define SHELL_CHECK "berth-shell-check"

/* Gives each container the variable, unless it has its own, and returns whether any got it. Takes over `entry`, an
 * EnvVar without a name. */
bool template_add_variable(json_t *object, const char *name, json_t *entry);
/* Such entries: text that stays as it is, or NULL if that is not UTF-8; and a field of the pod. */
json_t *template_text(const char *text);
json_t *template_field(const char *path);

/* Sets the first container's image, command, variables and directory. */
int template_set_command(json_t *object, const berth_command *command, berth_arena *arena, berth_error *err);
/* Tells the pods which job they are. */
void template_introduce(json_t *object, const berth_job *job, berth_arena *arena);
/* Makes the job fail when it starts, and not at its time limit, if a warning could not reach it. */
int template_allow_warning(json_t *object, berth_error *err);
