/* Jobs by id. */
#pragma once

#include <berth/model.h>
#include <glib.h>

typedef struct job_page job_page;

typedef struct {
    job_page **chains; /* a power of two of them */
    size_t chain_count, pages;
    uint32_t count;
} job_table;

void job_table_init(job_table *self);
/* Does not free the jobs. */
void job_table_clear(job_table *self);
void job_table_add(job_table *self, berth_job_id id, berth_job *job);
void job_table_remove(job_table *self, berth_job_id id);
berth_job *job_table_find(const job_table *self, berth_job_id id);
/* Starts to bring what job_table_find reads into the processor's cache. */
void job_table_prefetch(const job_table *self, berth_job_id id);
