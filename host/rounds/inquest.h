/* Finds the job that makes a stage fail, by giving turns to fewer and fewer of the heads of the try that failed. */
#pragma once

#include "host/rounds/seating.h"

typedef struct inquest {
    GArray *suspects; /* ids; empty unless there is an inquest */
    int failures;     /* tries since the last that ended well */
    int strikes;      /* jobs set aside and inquests in vain, since the last full round that had heads */
} inquest;

inquest *inquest_new(void);
void inquest_free(inquest *self);
/* The stage that the try is waiting for. */
stage inquest_stage(const transcript *said, const berth_stamp *round);
/* The jobs that may be heads of the next try; none stands for all. */
berth_integers inquest_only(const inquest *self);
/* Takes a try that has failed. Returns the job that is to blame, once that is sure, or 0. */
berth_job_id inquest_fail(inquest *self, const hub *bus, const berth_stamp *round, berth_arena *arena);
/* Takes one that has ended well. */
void inquest_pass(inquest *self, const transcript *said, const berth_stamp *round);
/* The job for which the preemptor has named a victim that is not admitted or, among the `evictions` if those are
 * given, one that the job may not evict. 0 if there is none. */
berth_job_id inquest_wrong_victim(const hub *bus, const berth_stamp *round, const berth_eviction_list *evictions,
                                  berth_arena *arena, berth_error *why);
