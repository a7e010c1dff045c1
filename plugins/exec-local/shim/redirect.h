/* The files that a command names for its output and errors. Pods write to them directly, and what is new in them is
 * copied to the logs. */
#pragma once

#include "pod.h"

/* Creates the files before any pod runs. Returns why one cannot be opened, to be
 * freed, or NULL. `copies` gets those that can be read, each once. */
char *redirect_prepare(const GPtrArray *pods, GArray **copies);
/* For the pod's process, once it has its user and directory. Sets errno if it fails. */
bool redirect_streams(const pod *self);
/* Copies what is new. */
void redirect_copy(GArray *copies);
