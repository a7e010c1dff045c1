/* The pods of one attempt, from their start until no process of theirs is left. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *outcome; /* its name on the bus; NULL while undecided */
    int exit_code;
    char *message;
} verdict;

typedef struct gang gang;

gang *gang_new(GVariant *plan);
void gang_free(gang *self);
/* Starts every pod, or returns false having killed those that it started. */
bool gang_start(gang *self);
/* Returns once all processes are gone. */
const verdict *gang_wait(gang *self);
