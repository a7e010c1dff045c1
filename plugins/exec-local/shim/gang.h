/* The pods of one attempt, from their start until no process of theirs is left. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *outcome; /* its name on the bus; NULL while undecided */
    int exit_code;
    char *message;
    bool out_of_memory;
    gint64 peak_memory, cpu_time;
    int shortage; /* the errno, if nothing has run because the machine is short of something */
} verdict;

typedef struct gang gang;

/* With a pod's rank, the prefix is the path of its cgroup. It is NULL if they get none, as is the directory of
 * scripts. */
gang *gang_new(GVariant *plan, const char *cgroup_prefix, const char *scripts);
void gang_free(gang *self);
/* Starts every pod, or returns false having killed those that it started. */
bool gang_start(gang *self);
/* Returns once all processes are gone. */
const verdict *gang_wait(gang *self);
