/* Jobs by id. Ids are dense and are used in runs, so they are hashed a page at a time: the hash table then stays in the
 * processor's cache, which one entry for each job does not. No page is empty. */
#include "model/job_table.h"

enum { PAGE_JOBS = 64 };

typedef struct {
    berth_job *jobs[PAGE_JOBS];
    uint32_t count;
} page;

static void *key_of(berth_job_id id) { return GSIZE_TO_POINTER((uint64_t)id / PAGE_JOBS); }

static size_t row_of(berth_job_id id) { return (uint64_t)id % PAGE_JOBS; }

void job_table_init(job_table *self) { *self = (job_table){.pages = g_hash_table_new_full(NULL, NULL, NULL, g_free)}; }

void job_table_clear(job_table *self) { g_hash_table_destroy(self->pages); }

void job_table_add(job_table *self, berth_job_id id, berth_job *job) {
    page *found = g_hash_table_lookup(self->pages, key_of(id));
    if (!found) {
        found = g_new0(page, 1);
        g_hash_table_insert(self->pages, key_of(id), found);
    }
    self->count += !found->jobs[row_of(id)];
    found->count += !found->jobs[row_of(id)];
    found->jobs[row_of(id)] = job;
}

void job_table_remove(job_table *self, berth_job_id id) {
    page *found = g_hash_table_lookup(self->pages, key_of(id));
    if (!found || !g_steal_pointer(&found->jobs[row_of(id)])) return;
    self->count--;
    if (!--found->count) g_hash_table_remove(self->pages, key_of(id));
}

berth_job *job_table_find(const job_table *self, berth_job_id id) {
    const page *found = g_hash_table_lookup(self->pages, key_of(id));
    return found ? found->jobs[row_of(id)] : NULL;
}
