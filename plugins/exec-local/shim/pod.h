/* One pod of an attempt: a command that is run once for each of its completion indexes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

typedef struct {
    GVariant *set;       /* a PLAN_POD_SET */
    GVariant *variables; /* those of this pod alone */
    char *log, *user;
    uid_t uid;
    rlim_t open_files;
    guint rank;
    gint64 index, stride, completions;
    pid_t leader; /* also its process group; 0 unless it is an unreaped child, so it is always safe to signal */
} pod;

/* Every pod of the plan, by rank. */
GPtrArray *pods_from_plan(GVariant *plan);
/* Runs the command for the present index. Returns NULL, or why it could not be run, to be freed. */
char *pod_start(pod *self);
/* Moves on to the next index, if there is one. */
bool pod_advance(pod *self);
void pod_signal(const pod *self, int number);
