/* The commands that users run inside the attempt. They are the shim's children, so they end with it. */
#pragma once

#include "pod.h"

#include <signal.h>

typedef struct sessions sessions;

/* Serves the socket of entry.h on the default main context. If the path is NULL or cannot be made, nobody enters. */
sessions *sessions_new(const char *path, const GPtrArray *pods, const pod_terms *terms);
/* Takes NULL too. */
void sessions_free(sessions *self);
/* Takes the exit of any child that is no pod. */
void sessions_note_exit(sessions *self, const siginfo_t *exit);
/* Shows a line to everyone who is inside. */
void sessions_tell(const sessions *self, const char *text);
