/* Jobs by id. Ids are dense and are used in runs, so they are kept a page at a time: the table of pages then stays in
 * the processor's cache, which one entry for each job does not. A page's number is its own hash, which GLib's tables
 * would take several times as long to use, and every stage of a round finds each job again. No page is empty. */
#include "model/core/jobs/job_table.h"

enum { PAGE_JOBS = 64 };

struct job_page {
    uint64_t number;
    job_page *next; /* in its chain */
    uint32_t count;
    berth_job *jobs[PAGE_JOBS];
};

static uint64_t page_of(berth_job_id id) { return (uint64_t)id / PAGE_JOBS; }

static size_t row_of(berth_job_id id) { return (uint64_t)id % PAGE_JOBS; }

/* The pointer to the page, or the NULL that ends its chain. */
static job_page **link_to(const job_table *self, uint64_t number) {
    job_page **link = &self->chains[number & (self->chain_count - 1)];
    while (*link && (*link)->number != number) link = &(*link)->next;
    return link;
}

void job_table_init(job_table *self) { *self = (job_table){.chains = g_new0(job_page *, 1), .chain_count = 1}; }

void job_table_clear(job_table *self) {
    for (size_t i = 0; i < self->chain_count; i++)
        for (job_page *page = self->chains[i], *next = NULL; page; page = next) {
            next = page->next;
            g_free(page);
        }
    g_free(self->chains);
}

static void widen(job_table *self) {
    g_autofree job_page **old = self->chains;
    self->chain_count *= 2;
    self->chains = g_new0(job_page *, self->chain_count);
    for (size_t i = 0; i < self->chain_count / 2; i++)
        for (job_page *page = old[i]; page; page = g_steal_pointer(&page->next)) *link_to(self, page->number) = page;
}

void job_table_add(job_table *self, berth_job_id id, berth_job *job) {
    if (self->pages == self->chain_count) widen(self);
    job_page **link = link_to(self, page_of(id));
    if (!*link) {
        *link = g_new0(job_page, 1);
        (*link)->number = page_of(id);
        self->pages++;
    }
    job_page *page = *link;
    self->count += !page->jobs[row_of(id)];
    page->count += !page->jobs[row_of(id)];
    page->jobs[row_of(id)] = job;
}

void job_table_remove(job_table *self, berth_job_id id) {
    job_page **link = link_to(self, page_of(id)), *page = *link;
    if (!page || !g_steal_pointer(&page->jobs[row_of(id)])) return;
    self->count--;
    if (--page->count) return;
    *link = page->next;
    self->pages--;
    g_free(page);
}

berth_job *job_table_find(const job_table *self, berth_job_id id) {
    const job_page *page = *link_to(self, page_of(id));
    return page ? page->jobs[row_of(id)] : NULL;
}

void job_table_prefetch(const job_table *self, berth_job_id id) {
    const job_page *page = self->chains[page_of(id) & (self->chain_count - 1)];
    if (!page) return;
    __builtin_prefetch(page);
    __builtin_prefetch(&page->jobs[row_of(id)]);
}
