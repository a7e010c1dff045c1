/* What the files read so far define, by kind and name. */
#pragma once

#include "formats/tree/tree.h"

typedef struct catalog catalog;

/* Which object a definition is of. */
typedef struct {
    const node *at;
    const char *name;
    const char *namespace_; /* NULL for a kind that has none */
    bool exclusive;         /* whether an earlier definition is an error, and not merely replaced */
} identity;

/* Where a job came from. */
typedef struct {
    const char *kind;  /* "Workload" or "Job" */
    const char *uid;   /* never NULL */
    const char *owner; /* the name of the Job that a Workload was made for, or NULL */
    bool generated;    /* whether its name is only a prefix, which others may share */
} job_origin;

catalog *catalog_new(void);
void catalog_free(catalog *self);

/* Adds an object to the input's list of that kind. */
void catalog_define(reader *r, const identity *id, berth_object_kind kind, void *object);
void catalog_define_policy(reader *r, const identity *id, berth_policy policy);
/* The order to use if no file gives a policy. */
void catalog_suggest_order(reader *r, berth_order order);
/* `job` is NULL for one that has ended, which still replaces an earlier definition. */
void catalog_define_job(reader *r, const identity *id, job_origin origin, berth_submission *job);

/* Notes that some file must define this flavor, cohort or queue. The flavor `default` is supplied if none does. */
void catalog_require(reader *r, const node *at, berth_object_kind kind, const char *name);
int catalog_check_references(input *in, berth_error *err);
void catalog_settle_policy(input *in);
/* Fills the input's jobs, in the order of their uids. */
void catalog_list_jobs(input *in);
