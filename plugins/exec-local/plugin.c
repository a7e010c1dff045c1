/* An executor that runs jobs on this machine, each attempt under a shim that outlives the host.
 * One executor at a time acts on a state directory: a dead host's plugin may linger in a process of its own, and
 * must be gone before its successor concludes that an attempt has no shim. */
#include "attempts.h"
#include "heritage.h"

#include <berth/memos.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <unistd.h>

static int on_news(berth_plugin *plugin, void *unused G_GNUC_UNUSED, berth_error *err G_GNUC_UNUSED) {
    attempts_take_news(berth_data(plugin));
    attempts_end_reconciling(berth_data(plugin));
    return 0;
}

static void executor_free(executor *self) {
    berth_allowances_free(self->allowances);
    g_hash_table_destroy(self->attempts);
    if (self->shims >= 0) close(self->shims);
    /* Closing is not enough while a forked child has the descriptor too. */
    if (self->in_charge) flock(self->run_lock, LOCK_UN);
    if (self->run_lock >= 0) close(self->run_lock);
    berth_arena_free(self->arena);
    g_free(self);
}

static int open_descriptors(executor *self, berth_error *err) {
    self->run_lock = open(self->config.run, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->run_lock < 0) return berth_fail(err, "cannot open %s: %s", self->config.run, g_strerror(errno));
    self->shims = epoll_create1(EPOLL_CLOEXEC);
    return self->shims < 0 ? berth_fail(err, "cannot watch shims: %s", g_strerror(errno)) : 0;
}

static int check(berth_plugin *plugin, berth_error *err) {
    return settings_read(plugin, berth_scratch(plugin), &(settings){0}, err);
}

static int start(berth_plugin *plugin, berth_error *err) {
    executor *self = g_new(executor, 1);
    *self = (executor){
        .plugin = plugin, .arena = berth_arena_new(), .run_lock = -1, .shims = -1, .attempts = attempts_new()};
    if (settings_load(plugin, self->arena, &self->config, err) < 0 || open_descriptors(self, err) < 0) {
        executor_free(self);
        return -1;
    }
    berth_set_data(plugin, self);
    self->turn = berth_timer_new(plugin, attempts_offer_turns, self);
    self->allowances = berth_allowances_new(plugin, allowance_tell, self);
    berth_watch(plugin, self->shims, on_news, NULL);
    return 0;
}

static void stop(berth_plugin *plugin) {
    executor *self = berth_data(plugin);
    berth_unwatch(plugin, self->shims);
    attempts_disown(self);
    executor_free(self);
}

static int reconcile_everything(berth_plugin *plugin, berth_error *err) {
    executor *self = berth_data(plugin);
    self->reconciling = berth_must_reconcile(plugin, NULL);
    self->keeps_receipts = berth_leaders_directories(berth_replica(plugin), berth_scratch(plugin)).count;
    self->in_charge = self->in_charge || flock(self->run_lock, LOCK_EX | LOCK_NB) == 0;
    if (!self->in_charge) {
        const char *cause = errno == EWOULDBLOCK ? "an earlier executor still holds it" : g_strerror(errno);
        attempts_retry_later(self);
        return berth_fail(err, "cannot lock %s: %s; trying again", self->config.run, cause);
    }
    heritage_link(plugin, &self->config, self->reconciling);
    attempts_reconcile_all(self);
    attempts_end_reconciling(self);
    berth_output_prune(plugin);
    return 0;
}

/* That a job runs is no news: this executor has said so, and watches its shim. */
static int job_changed(berth_plugin *plugin, const berth_job *job, berth_error *err G_GNUC_UNUSED) {
    if (berth_job_attempt(job) && berth_job_status(job) != BERTH_JOB_STATE_RUNNING)
        attempts_reconcile(berth_data(plugin), (attempt_id){berth_job_number(job), berth_job_attempt(job)});
    return 0;
}

static int on_forgotten(berth_plugin *plugin, const berth_event_job_forgotten *event, berth_error *err G_GNUC_UNUSED) {
    berth_output_remove(plugin, event->job);
    return 0;
}

BERTH_PLUGIN(.name = "exec-local", .provides = BERTH_PROVIDES_OWN_NODE, .kind = BERTH_PLUGIN_KIND_EXECUTES,
             .needs_command = true, .admitted_only = true,
             .settings = BERTH_SETTINGS("signal", "grace", "log_limit", "cgroups"), .check = check, .start = start,
             .stop = stop, .synced = reconcile_everything, .wake = reconcile_everything, .job_changed = job_changed,
             .handlers = BERTH_HANDLERS(BERTH_ON(event_job_forgotten, on_forgotten)));
