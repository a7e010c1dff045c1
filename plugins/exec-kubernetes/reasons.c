/* Learns from the host why jobs wait. A reason can change without an event, so the waiting jobs take turns, a few in
 * each `status_interval`. That also bounds the writes which put reasons on Jobs. */
#include "executor.h"

enum { JOBS_IN_A_TURN = 50 };

static void take_reason(executor *self, const berth_job_view *view) {
    tie *found = g_hash_table_lookup(self->by_job, &view->id);
    if (!found || !found->turn) return;
    const char *note =
        berth_format(berth_scratch(self->plugin), "waiting: %s", view->reason ? view->reason : "it is about to start");
    if (!g_strcmp0(note, found->note)) return;
    set_text(&found->note, note);
    work_on(found);
}

static void on_listed(berth_plugin *plugin, const void *reply, const berth_error *refusal G_GNUC_UNUSED,
                      void *context G_GNUC_UNUSED) {
    executor *self = berth_data(plugin);
    const berth_reply_jobs *listed = reply;
    for (uint32_t i = 0; listed && i < listed->jobs.count; i++) take_reason(self, listed->jobs.items[i]);
    self->asking = false;
    if (self->waiting.length) berth_timer_within(self->asker, self->status_interval);
}

void reasons_ask(void *context) {
    executor *self = context;
    if (self->asking || !self->waiting.length) return;
    berth_request_job_list request = {0};
    while (request.jobs.count < MIN(self->waiting.length, JOBS_IN_A_TURN)) {
        GList *turn = g_queue_pop_head_link(&self->waiting);
        g_queue_push_tail_link(&self->waiting, turn);
        BERTH_PUSH(berth_scratch(self->plugin), request.jobs, ((tie *)turn->data)->job);
    }
    self->asking = true;
    berth_request(self->plugin, BERTH_REQUEST_JOB_LIST, &request, on_listed, NULL);
}

void reasons_follow(tie *self) {
    if (self->turn) return;
    g_queue_push_head(&self->owner->waiting, self);
    self->turn = self->owner->waiting.head;
    berth_timer_within(self->owner->asker, self->owner->status_interval);
}

void reasons_drop(tie *self) {
    if (!self->turn) return;
    g_queue_delete_link(&self->owner->waiting, g_steal_pointer(&self->turn));
    set_text(&self->note, NULL);
}
