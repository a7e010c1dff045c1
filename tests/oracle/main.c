/* oracle CONFIG JOBS FIRST SEED [FAULT]: JOBS is a request.job.submit, of which the FIRST are one batch. Then, in each
 * step, a job ends, the next arrives or, by the seed, something else happens. Stops at the first quiet moment at which
 * a check fails, or prints how much was checked. The FAULT `rulings` must do no harm. */
#include "tests/oracle/run.h"

#include <stdio.h>

static berth_submission_list read_jobs(run *self, const char *path) {
    g_autofree char *bytes = NULL;
    gsize size = 0;
    berth_error err;
    if (!g_file_get_contents(path, &bytes, &size, NULL)) fail(self, "cannot read %s", path);
    const berth_request_job_submit *request = codec_decode(self->arena, &codec_request_job_submit, bytes, size, &err);
    if (!request) fail(self, "%s: %s", path, err.message);
    return ((berth_request_job_submit *)berth_copy(self->arena, BERTH_REQUEST_JOB_SUBMIT, request))->submissions;
}

static void submit(run *self, berth_submission **jobs, uint32_t count) {
    berth_error err;
    if (ledger_submit(self->host->ledger, &(berth_request_job_submit){.submissions = {jobs, count, 0}},
                      &(submitter){.user = "user"}, &(berth_reply_submitted){0}, &err))
        fail(self, "%s", err.message);
}

static void cancel_any(run *self) {
    berth_job_id id = 1 + roll(self, self->records.count);
    berth_error has_ended;
    (void)ledger_cancel(self->host->ledger, &(berth_integers){&id, 1, 0}, &(berth_strings){0}, &has_ended);
}

/* Brings back the node that is lost, or loses one. */
static void change_node(run *self) {
    const berth_nodes *all = &self->host->ledger->state->nodes.all;
    if (!all->count || self->host->ledger->state->nodes.pools.count) return;
    berth_request_node_change change = {.state = BERTH_NODE_STATE_LOST};
    const berth_node *node = all->items[roll(self, all->count)];
    for (uint32_t i = 0; i < all->count; i++)
        if (berth_node_status(all->items[i]) == BERTH_NODE_STATE_LOST) {
            node = all->items[i];
            change.state = BERTH_NODE_STATE_READY;
        }
    berth_error err;
    BERTH_PUSH(self->arena, change.nodes, node->spec->name);
    if (ledger_change_nodes(self->host->ledger, &change, &err)) fail(self, "%s", err.message);
}

static void repeat_deferrals(run *self) {
    for (uint32_t i = 0; i < self->records.count; i++)
        if (self->records.items[i].deferral)
            deferrals_note(self, BERTH_EVENT_JOB_DEFERRED, self->records.items[i].deferral);
}

static void take_step(run *self, berth_submission **arrival) {
    const int chance = *self->fault ? 100 : roll(self, 100);
    if (chance < 15) {
        (chance < 2 ? change_node : cancel_any)(self);
        drive_settle(self);
    }
    if (has_fault(self, "repeats")) repeat_deferrals(self);
    submit(self, arrival, 1);
    if (has_fault(self, "rulings")) rulings_draw(self);
    drive_settle(self);
    drive_advance(self);
    drive_settle(self);
}

int main(int argc, char **argv) {
    guint64 first = 0, seed = 0;
    if (argc < 5 || argc > 6 || !g_ascii_string_to_unsigned(argv[3], 10, 1, G_MAXINT32, &first, NULL) ||
        !g_ascii_string_to_unsigned(argv[4], 10, 0, G_MAXINT32, &seed, NULL)) {
        (void)fputs("usage: oracle CONFIG JOBS FIRST SEED [FAULT]\n", stderr);
        return 2;
    }
    run self = {.fault = argv[5] ? argv[5] : "",
                .dice = g_rand_new_with_seed((guint32)seed),
                .arena = berth_arena_new(),
                .before = state_new()};
    const berth_submission_list jobs = read_jobs(&self, argv[2]);
    drive_open(&self, argv[1]);
    submit(&self, jobs.items, (uint32_t)MIN(first, jobs.count));
    drive_settle(&self);
    for (self.step = 1; first + self.step <= jobs.count; self.step++)
        take_step(&self, &jobs.items[first + self.step - 1]);
    printf("turns %" PRId64 "\nsearches %" PRId64 "\nheld-back %" PRId64 "\npromises %" PRId64 "\nkept %" PRId64
           "\ndeferrals %" PRId64 "\nevictions %" PRId64 "\nlate-evictions %" PRId64 "\n",
           self.tally.turns, self.tally.searches, self.tally.held_back, self.tally.promises, self.tally.kept,
           self.tally.deferrals, self.tally.evictions, self.tally.late_evictions);
    drive_close(&self);
    state_free(self.before);
    berth_arena_free(self.arena);
    g_rand_free(self.dice);
    return 0;
}
