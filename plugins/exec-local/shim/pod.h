/* One pod of an attempt: a command that is run once for each of its completion indexes. */
#pragma once

#include <berth/output.h>
#include <glib.h>
#include <sys/types.h>

/* What all pods have alike. It points into the plan. */
typedef struct {
    const char *logs, *user;
    guint32 uid;
    gint64 attempt, umask;
    gboolean confines_devices;
    GVariant *limits;
    const char *scripts; /* their directory, or NULL */
    int port;            /* where a gang meets, or 0 */
} pod_terms;

typedef struct {
    const pod_terms *shared;
    GVariant *set;       /* a PLAN_POD_SET */
    GVariant *variables; /* those of this pod alone */
    GVariant *minors;
    const char *directory;
    const char *script, *output, *errors; /* each is empty if it has none */
    int warning;                          /* the signal that it is yet to get before the time limit, or 0 */
    gint64 warning_lead;
    gboolean amd;
    gint64 memory, cpu;
    char *cgroup;   /* NULL if it has none */
    char *finished; /* the file that says which indexes of its set are done; NULL if they are not counted */
    berth_output *log;
    int from_pod, to_log; /* the ends of the pipe for its output, or -1 */
    guint rank, set_number;
    gint64 index, stride, completions;
    gint64 memory_kills; /* before its present run */
    pid_t leader;        /* also its process group; 0 unless it is an unreaped child, so it is always safe to signal */
} pod;

/* Fills in `terms`, whose limits are to be freed, and returns every pod of the plan, by rank. */
GPtrArray *pods_from_plan(GVariant *plan, const char *cgroup_prefix, pod_terms *terms);
/* Skips the indexes that earlier attempts finished, and says whether one is left. */
bool pod_has_work(pod *self);
/* Records that the present index is done, and moves on. */
void pod_finish_index(pod *self);
/* Copies some of its output to the log. Returns how much, 0 at the end, or -1 if there is none just now. */
gssize pod_copy_output(pod *self);
