/* Shows in Slurm why a job waits in Berth. Each note is a call to the controller, so a poll writes only a few, and the
 * more jobs wait, the less often each is looked at. */
#include "tracking.h"

enum { MOST_IN_POLL = 50, FEWEST_POLLS_BETWEEN = 5 };

void reason_want(executor *self, tracked *it, const slurm_job *found) {
    slurm_jobs *jobs = self->jobs;
    berth_time now = berth_now(self->plugin);
    if (!found->number || now < it->explain_at || jobs->ask.count >= MOST_IN_POLL) return;
    it->explain_at =
        now + self->config.poll * (FEWEST_POLLS_BETWEEN + g_hash_table_size(jobs->tracked) / MOST_IN_POLL * 2);
    BERTH_PUSH(jobs->queue->arena, jobs->ask, it->id);
}

static void show(executor *self, const berth_job_view *view) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const berth_job *job = berth_find_job(berth_replica(self->plugin), view->id);
    const tracked *it = g_hash_table_lookup(self->jobs->tracked, &view->id);
    const slurm_job *found = job && it ? job_listing_find(self->jobs->queue, job, scratch) : NULL;
    const char *reason = view->reason ? view->reason : view->held ? "it is held" : "it is in line";
    if (found && !is_pinned(found) && !berth_job_may_start(job))
        step_note(self, found, attempt_note(self, it, berth_format(scratch, "waiting: %s", reason)));
}

static void on_views(berth_plugin *plugin, const void *reply, const berth_error *refusal G_GNUC_UNUSED,
                     void *context G_GNUC_UNUSED) {
    const berth_reply_jobs *views = reply;
    for (uint32_t i = 0; views && i < views->jobs.count; i++) show(berth_data(plugin), views->jobs.items[i]);
    step_end(berth_data(plugin));
}

void reasons_fetch(executor *self) {
    if (!self->jobs->ask.count) return;
    step_begin(self);
    berth_request(self->plugin, BERTH_REQUEST_JOB_LIST, &(berth_request_job_list){.jobs = self->jobs->ask}, on_views,
                  NULL);
}
