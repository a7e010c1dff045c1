/* Runs a program that prints credentials: without a shell or a terminal, in a process group of its own, and limited in
 * time and output. Its standard error is dropped and no error quotes its output, since both may hold secrets. An error
 * has no subject: "exited with 3". */
#pragma once

#include <berth/values.h>
#include <glib.h>

/* Its exit shows on no descriptor, so it is checked this often. */
enum { SECRET_PROGRAM_CHECK_MS = 10 };

typedef struct secret_program secret_program;

/* `environment` is NULL for this process's own. */
secret_program *secret_program_start(char **arguments, char **environment, berth_error *err);
/* Never waits. Returns 1 while it runs, 0 once it has succeeded, and -1 if it has failed or must be stopped. After 0 or
 * -1 it must not be checked again. */
int secret_program_check(secret_program *self, berth_error *err);
const GString *secret_program_output(const secret_program *self);
/* Kills its group, unless it has exited. Takes NULL too. */
void secret_program_free(secret_program *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(secret_program, secret_program_free)
