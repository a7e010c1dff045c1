/* The ways in which commands talk to the host. */
#include "base/terminal.h"
#include "cli/common/common.h"

enum { IDS_PER_REQUEST = 5000 };

void *cli_ask(cli *self, berth_topic topic, const void *request) {
    return client_request(self->host, topic, request, self->arena, self->err);
}

int cli_tell(cli *self, berth_topic topic, const void *request) {
    const berth_reply_done *reply = cli_ask(self, topic, request);
    if (!reply) return -1;
    terminal_warn(&reply->warnings);
    return 0;
}

int cli_each_job(cli *self, berth_request_job_list query, cli_job_visitor *visit, void *context, int64_t *seq) {
    berth_arena *arena = berth_arena_new();
    uint32_t ids_left = query.jobs.count;
    const berth_reply_jobs *page = NULL;
    do {
        berth_arena_clear(arena);
        query.jobs.count = MIN(ids_left, IDS_PER_REQUEST);
        page = client_insist(self->host, BERTH_REQUEST_JOB_LIST, &query, CLI_PATIENCE_MS, arena, self->err);
        if (!page) break;
        if (seq) *seq = page->seq;
        seq = NULL; /* later pages are newer */
        for (uint32_t i = 0; i < page->jobs.count; i++) {
            visit(page->jobs.items[i], context);
            query.after = page->jobs.items[i]->id;
        }
        ids_left -= query.jobs.count;
        if (ids_left) query.jobs.items += query.jobs.count;
    } while (ids_left || page->more);
    const int result = page ? 0 : -1;
    berth_arena_free(arena);
    return result;
}
