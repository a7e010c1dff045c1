/* Runs a program that prints credentials: without a shell or a terminal, in a process group of its own, and limited in
 * time and output. Its standard error is dropped and no error quotes its output, since both may hold secrets. An error
 * has no subject: "exited with 3". In libberth-support. */
#ifndef BERTH_PROCESS_H
#define BERTH_PROCESS_H

#include <berth/values.h>

/* Its exit shows on no descriptor, so it is checked this often. */
enum { BERTH_SECRET_PROGRAM_CHECK_MS = 10 };

typedef struct berth_secret_program berth_secret_program;

/* `environment` is NULL for this process's own. */
BERTH_API berth_secret_program *berth_secret_program_start(char **arguments, char **environment, berth_error *err);
/* Never waits. Returns 1 while it runs, 0 once it has succeeded, and -1 if it has failed or must be stopped. After 0 or
 * -1 it must not be checked again. */
BERTH_API int berth_secret_program_check(berth_secret_program *self, berth_error *err);
/* What it has printed. */
BERTH_API const char *berth_secret_program_output(const berth_secret_program *self);
/* Kills its group, unless it has exited. Takes NULL too. */
BERTH_API void berth_secret_program_free(berth_secret_program *self);

#endif
