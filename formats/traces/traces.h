/* Workloads for the simulator: who submits what, and when. */
#pragma once

#include "formats/input/input.h"
#include "formats/tree/tree.h"

typedef struct {
    berth_time at; /* from the start of the trace */
    const char *user;
    berth_submission *job; /* one job or array, with a queue and a duration above 0; `begin` counts as `at` does */
} arrival;

/* Lives in the arena of the input that it was read for. */
typedef struct {
    BERTH_LIST(arrival) arrivals; /* by time, and else as in the file */
    berth_time start;             /* when the trace starts, or 0 if it does not say */
} trace;

typedef enum {
    TRACE_AUTO,
    TRACE_CSV,
    TRACE_ALIBABA,
    TRACE_HELIOS,
    TRACE_SWF,
    TRACE_SACCT,
    TRACE_GENERATOR,
    TRACE_JOURNAL
} trace_format;

/* A trace as its file has it: a job's `queue` is the tenant that the file names, or NULL. */
typedef struct {
    trace load;
    bool foreign;               /* another scheduler recorded it, so it was not written for any configuration */
    const berth_config *config; /* the one that it was recorded under, if it says */
} recording;

/* How a recording is put to a configuration. */
typedef struct {
    const char *queue;   /* takes the jobs of every tenant that is not mapped; may be NULL */
    berth_labels queues; /* by tenant */
    double time_limits;  /* as a multiple of the duration; 0 for no limits, and negative for the trace's own */
} trace_fitting;

/* Reads any format but the journal, plain or gzipped; "-" is standard input. Warnings are added to the input's. */
int trace_read(input *in, const char *path, trace_format format, recording *result, berth_error *err);
/* Adds the nodes of an Alibaba node list to a finished input. */
int trace_read_nodes(input *in, const char *path, berth_error *err);
/* Copies the jobs into a finished input's arena, with its queues and its name for GPUs. An input that has nodes and no
 * queue gets the queue `default`, with all of them as its quota. */
int trace_fit(input *in, const recording *recorded, const trace_fitting *how, trace *result, berth_error *err);

/* Builds a recording, job by job. The simulator reads a journal with it. */
typedef struct {
    reader base;
    datum place; /* the line at hand */
    recording result;
    bool dated;             /* arrivals are in time since 1970, until trace_finish */
    int64_t tasks;          /* of arrays, besides the first of each */
    berth_amounts left_out; /* how many, by reason */
} trace_reader;

trace_reader trace_begin(input *in, const char *path, berth_error *err);
/* Adds a job of one pod that asks for nothing. The texts are copied, and may be NULL. A duration of 0 becomes 1 ms. */
berth_submission *trace_add(trace_reader *self, berth_time at, berth_time duration, const char *name, const char *user,
                            const char *tenant);
/* Counts a job that cannot be replayed. The reason follows "left out 3 jobs that". */
void trace_leave_out(trace_reader *self, const char *reason);
/* Orders the arrivals and warns of those left out. Fails if the reader has, or if there is no job. */
int trace_finish(trace_reader *self, recording *result);
