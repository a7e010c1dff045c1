/* A program that takes this process's place for a while. */
#pragma once

#include <berth/values.h>

/* Runs it to its end, and gives its status as a shell does. It gets the signals that are sent to this process, and
 * SIGHUP if this one dies. The terminal is left as it was found. */
int foreground_run(char **argv, int *status, berth_error *err);
