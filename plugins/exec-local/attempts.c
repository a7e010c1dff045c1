/* Compares each attempt in the state with its shim and its receipt, and acts on the difference.
 * A shim is spawned only for an attempt that has neither, so none runs twice. Its files stay until the state shows
 * that it is over, so an outcome that the ledger missed is reported again.
 * One that another leader may have started is never started here, since its receipt may be on another machine.
 * An attempt that finds the machine short of something waits in a line, which costs it none of its failed starts. Only
 * the first of a line tries, and it keeps that place until its pods run. */
#include "attempts.h"

#include "gpus.h"
#include "heritage.h"
#include "leftovers.h"
#include "link.h"
#include "plan.h"
#include "protocol.h"

#include <berth/memos.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RETRY_AFTER = 500 };

typedef struct {
    attempt_id id;
    shim_link shim;
    bool fetching;
    GQueue *line; /* that it waits in, or NULL */
    GList place;
    char *rejection; /* why no shim could write its receipt; once this is reported, it must not start after all */
} attempt;

static guint hash_id(const void *id) { return g_int64_hash(&((const attempt_id *)id)->job); }

static gboolean same_id(const void *left, const void *right) {
    const attempt_id *a = left, *b = right;
    return a->job == b->job && a->number == b->number;
}

static void leave_line(attempt *it) {
    if (it->line) g_queue_unlink(g_steal_pointer(&it->line), &it->place);
}

static void attempt_free(void *data) {
    attempt *it = data;
    leave_line(it);
    if (it->shim.alive >= 0) close(it->shim.alive);
    g_free(it->rejection);
    g_free(it);
}

GHashTable *attempts_new(void) { return g_hash_table_new_full(hash_id, same_id, NULL, attempt_free); }

void attempts_retry_later(executor *self) { berth_wake_at(self->plugin, berth_now(self->plugin) + RETRY_AFTER); }

static void postpone(executor *self, attempt_id id, const berth_error *cause) {
    berth_log_at(self->plugin, BERTH_LOG_WARNING, "job %" PRId64 ": %s; trying again", id.job, cause->message);
    attempts_retry_later(self);
}

/* NULL if the attempt is over. */
static const berth_job *job_of(const executor *self, attempt_id id) {
    const berth_job *job = berth_find_job(berth_replica(self->plugin), id.job);
    return job && berth_job_holds_quota(job) && berth_job_attempt(job) == id.number ? job : NULL;
}

static void report(const executor *self, attempt_id id, berth_report seen) {
    seen.job = id.job;
    seen.attempt = id.number;
    berth_report_attempt(self->plugin, &seen);
}

static void reject(attempt *it, const char *cause) {
    g_free(it->rejection);
    it->rejection = g_utf8_make_valid(cause, -1);
}

static GQueue *line_of(executor *self, const berth_job *job) { return &self->lines[gpus_wanted(job)]; }

static void wait_in_line(executor *self, attempt *it, const berth_job *job, const char *cause) {
    berth_timer_within(self->turn, RETRY_AFTER);
    if (it->line) return;
    it->line = line_of(self, job);
    if (!it->line->length)
        berth_log(self->plugin, "jobs wait to start, from job %" PRId64 " on: %s", it->id.job, cause);
    it->place = (GList){.data = it};
    g_queue_push_tail_link(it->line, &it->place);
}

static attempt *find_or_adopt(executor *self, attempt_id id, berth_error *err) {
    attempt *it = g_hash_table_lookup(self->attempts, &id);
    if (it) return it;
    shim_link shim = NO_SHIM;
    if (shim_adopt(&self->config, id, &shim, err) < 0) return NULL;
    it = g_new(attempt, 1);
    *it = (attempt){.id = id, .shim = shim};
    g_hash_table_insert(self->attempts, &it->id, it);
    return it;
}

static int watch(executor *self, attempt *it, berth_error *err) {
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = it};
    if (epoll_ctl(self->shims, EPOLL_CTL_ADD, it->shim.alive, &interest) < 0)
        return errno == EEXIST ? 0 : berth_fail(err, "cannot watch its shim: %s", g_strerror(errno));
    self->watched++;
    return 0;
}

static int launch(executor *self, attempt *it, const berth_job *job, const berth_record *record, berth_error *err) {
    const attempt *first = g_queue_peek_head(line_of(self, job));
    if (first && first != it) return berth_fail_as(err, "unavailable", "others wait");
    if (self->watched && !shim_has_room(self->run_lock))
        return berth_fail_as(err, "unavailable", "the host is near its limit on open files");
    g_autoptr(GVariant) plan =
        plan_attempt(&self->config, berth_replica(self->plugin), job, record, berth_scratch(self->plugin), err);
    if (!plan) return -1;
    berth_output_trim(self->plugin, &(berth_output_spec){
                                        .job = it->id.job, .attempt = it->id.number, .limit = self->config.log_limit});
    return shim_spawn(&self->config, it->id, plan, &it->shim, err);
}

static void on_record(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    executor *self = berth_data(plugin);
    g_autofree attempt_id *id = context;
    attempt *it = g_hash_table_lookup(self->attempts, id);
    if (!it) return;
    it->fetching = false;
    if (!reply && strcmp(refusal->code, "unavailable") == 0) {
        attempts_retry_later(self);
        return;
    }
    const berth_job *job = job_of(self, *id);
    berth_error err;
    if (!job || !berth_job_may_start(job) || berth_attempt_memo(job))
        leave_line(it);
    else if (!reply)
        reject(it, refusal->message);
    else if (launch(self, it, job, ((const berth_reply_record *)reply)->record, &err) < 0)
        g_str_equal(err.code, "unavailable") ? wait_in_line(self, it, job, err.message) : reject(it, err.message);
    attempts_reconcile(self, *id);
}

static void fetch_record(const executor *self, attempt *it) {
    it->fetching = true;
    berth_request(self->plugin, BERTH_REQUEST_RECORD_FETCH, &(berth_request_record_fetch){.job = it->id.job}, on_record,
                  g_memdup2(&it->id, sizeof it->id));
}

void attempts_offer_turns(void *data) {
    executor *self = data;
    for (size_t i = 0; i < G_N_ELEMENTS(self->lines); i++) {
        attempt *first = g_queue_peek_head(&self->lines[i]);
        if (!first) continue;
        if (!first->fetching && first->shim.alive < 0) fetch_record(self, first);
        berth_timer_within(self->turn, RETRY_AFTER);
    }
}

static void report_end(const executor *self, attempt_id id, const berth_job *job, const receipt *found) {
    berth_arena *scratch = berth_scratch(self->plugin);
    berth_report end = found->end;
    if (!found->ended)
        end = (berth_report){.outcome = BERTH_OUTCOME_LOST, .message = "its shim ended without recording an exit"};
    if (job && end.outcome == BERTH_OUTCOME_TIMED_OUT)
        end.message = berth_format(scratch, "it reached its time limit of %s",
                                   berth_duration_text(scratch, berth_job_wants(job)->time_limit));
    report(self, id, end);
}

static void settle_without_receipt(const executor *self, attempt *it, const berth_job *job) {
    if (berth_job_status(job) == BERTH_JOB_STATE_STOPPING)
        report(self, it->id, (berth_report){.outcome = BERTH_OUTCOME_STOPPED});
    else if (berth_attempt_memo(job))
        report(self, it->id,
               (berth_report){.outcome = BERTH_OUTCOME_DISRUPTED,
                              .message = "a new leader has taken over, and finds no trace of it on its machine"});
    else if (berth_job_status(job) == BERTH_JOB_STATE_RUNNING)
        report(self, it->id, (berth_report){.outcome = BERTH_OUTCOME_LOST, .message = "it is not on this machine"});
    else if (it->rejection)
        report(self, it->id, (berth_report){.outcome = BERTH_OUTCOME_REJECTED, .message = it->rejection});
    else if (berth_job_may_start(job) && !it->fetching && !it->line)
        fetch_record(self, it);
}

static int reconcile(executor *self, attempt_id id, berth_error *err) {
    /* The shim is looked for first: only once it is known to be gone is its receipt final. */
    attempt *it = find_or_adopt(self, id, err);
    receipt found;
    if (!it || receipt_read(&self->config, id, berth_scratch(self->plugin), &found, err) < 0) return -1;
    const berth_job *job = job_of(self, id);
    if (job) berth_allowances_note(self->allowances, job);
    if (job && found.started && berth_job_status(job) == BERTH_JOB_STATE_PROVISIONING)
        report(self, id, (berth_report){.outcome = BERTH_OUTCOME_STARTED});
    if (it->line && (!job || it->rejection || found.started || found.ended || (found.exists && it->shim.alive < 0))) {
        leave_line(it);
        berth_timer_within(self->turn, 0);
    }

    if (it->shim.alive >= 0) {
        if (watch(self, it, err) < 0) return -1;
        bool wanted = job && berth_job_status(job) != BERTH_JOB_STATE_STOPPING;
        return wanted ? 0 : shim_ask_to_stop(&self->config, id, err);
    }
    if (found.exists && !found.ended && !leftovers_clear(id, &found)) {
        attempts_retry_later(self);
        return 0;
    }
    gpus_release(&self->config, id);
    if (found.exists && (self->lines[0].length || self->lines[1].length)) berth_timer_within(self->turn, 0);
    if (!job) {
        if (self->reconciling && found.exists) report_end(self, id, NULL, &found);
        if (self->keeps_receipts && found.exists) heritage_keep_receipt(&self->config, id);
        run_files_remove(&self->config, id);
        g_hash_table_remove(self->attempts, &id);
    } else if (found.exists) {
        report_end(self, id, job, &found);
    } else {
        settle_without_receipt(self, it, job);
    }
    return 0;
}

void attempts_reconcile(executor *self, attempt_id id) {
    berth_error err;
    if (self->in_charge && reconcile(self, id, &err) < 0) postpone(self, id, &err);
}

void attempts_reconcile_all(executor *self) {
    g_autoptr(GArray) known = run_files_list(&self->config);
    GHashTableIter table;
    g_hash_table_iter_init(&table, self->attempts);
    for (void *id = NULL; g_hash_table_iter_next(&table, &id, NULL);) g_array_append_vals(known, id, 1);
    for (guint i = 0; i < known->len; i++) {
        attempt_id id = g_array_index(known, attempt_id, i);
        if (!job_of(self, id)) attempts_reconcile(self, id);
    }
    const berth_state *state = berth_replica(self->plugin);
    for (const berth_job *job = berth_next_job(state, NULL); job; job = berth_next_job(state, job))
        if (berth_job_holds_quota(job) && berth_executes(self->plugin, job))
            attempts_reconcile(self, (attempt_id){berth_job_number(job), berth_job_attempt(job)});
}

void attempts_end_reconciling(executor *self) {
    if (!self->reconciling || !self->in_charge) return;
    GHashTableIter table;
    g_hash_table_iter_init(&table, self->attempts);
    for (attempt_id *id = NULL; g_hash_table_iter_next(&table, (void **)&id, NULL);)
        if (!job_of(self, *id)) return;
    self->reconciling = false;
    berth_reconciled(self->plugin, NULL);
}

/* The rejection counts only if the shim made no receipt. One that was adopted leaves none, and is simply replaced. */
static void shim_ended(executor *self, attempt *it) {
    epoll_ctl(self->shims, EPOLL_CTL_DEL, it->shim.alive, NULL);
    self->watched--;
    bool was_child = it->shim.child != 0;
    int status = shim_reap(&it->shim);
    if (!was_child) return;
    const char *cause = WIFEXITED(status) ? g_strerror(WEXITSTATUS(status)) : g_strsignal(WTERMSIG(status));
    const berth_job *job = job_of(self, it->id);
    if (job && WIFEXITED(status) && is_shortage(WEXITSTATUS(status))) {
        /* It goes to the back, since a smaller job may fit where it does not. */
        if (it->line && it->line->length > 1) leave_line(it);
        wait_in_line(self, it, job, berth_format(berth_scratch(self->plugin), "cannot start pods: %s", cause));
        return;
    }
    reject(it, berth_format(berth_scratch(self->plugin), "its shim could not write a receipt in %s: %s",
                            self->config.run, cause));
}

void attempts_take_news(executor *self) {
    for (struct epoll_event news; epoll_wait(self->shims, &news, 1, 0) == 1;) {
        attempt *it = news.data.ptr;
        if (!shim_lives(&it->shim)) shim_ended(self, it);
        attempts_reconcile(self, it->id);
    }
}

static void *reap_all(void *data) {
    g_autoptr(GArray) children = data;
    for (guint i = 0; i < children->len; i++)
        while (waitpid(g_array_index(children, pid_t, i), NULL, 0) < 0 && errno == EINTR) continue;
    return NULL;
}

void attempts_disown(executor *self) {
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(pid_t));
    GHashTableIter table;
    g_hash_table_iter_init(&table, self->attempts);
    for (attempt *it = NULL; g_hash_table_iter_next(&table, NULL, (void **)&it);)
        if (it->shim.child) g_array_append_val(children, it->shim.child);
    if (children->len) g_thread_unref(g_thread_new("reaper", reap_all, g_steal_pointer(&children)));
}
