/* An executor that lets Slurm run the jobs. Slurm sends no events, so it is polled, one poll at a time; Berth's events
 * only bring the next poll forward. Nothing is kept that the state and Slurm cannot give again. */
#include "jobs.h"

#include <berth/output.h>

/* Lets a burst of events share one poll. */
enum { GATHER_FOR = 20 };

void poll_by(executor *self, berth_time time) {
    self->next_poll = MIN(self->next_poll, time);
    if (!self->polling) berth_wake_at(self->plugin, self->next_poll);
}

void poll_done(executor *self) {
    self->polling = false;
    poll_by(self, berth_now(self->plugin) + self->config.poll);
}

static int poll_slurm(berth_plugin *plugin, berth_error *err G_GNUC_UNUSED) {
    executor *self = berth_data(plugin);
    self->polling = true;
    self->next_poll = BERTH_NEVER;
    nodes_tend(self);
    return 0;
}

static int poll_soon(berth_plugin *plugin) {
    poll_by(berth_data(plugin), berth_now(plugin) + GATHER_FOR);
    return 0;
}

static void executor_free(executor *self) {
    if (self->commands) commands_free(self->commands);
    berth_arena_free(self->arena);
    g_free(self);
}

static int check(berth_plugin *plugin, berth_error *err) {
    return settings_read(plugin, berth_scratch(plugin), &(settings){0}, err);
}

static int start(berth_plugin *plugin, berth_error *err) {
    executor *self = g_new(executor, 1);
    *self = (executor){.plugin = plugin, .arena = berth_arena_new(), .next_poll = BERTH_NEVER};
    berth_set_data(plugin, self);
    if (settings_load(plugin, self->arena, &self->config, err) == 0) self->release = release_read(&self->config, err);
    if (self->release > 0) self->commands = commands_new(plugin, &self->config);
    if (!self->commands || nodes_start(self, err) < 0) {
        executor_free(self);
        return -1;
    }
    jobs_start(self);
    return 0;
}

static void stop(berth_plugin *plugin) {
    executor *self = berth_data(plugin);
    g_clear_pointer(&self->commands, commands_free);
    jobs_stop(self);
    nodes_stop(self);
    executor_free(self);
}

static int synced(berth_plugin *plugin, berth_error *err G_GNUC_UNUSED) {
    jobs_note_all(berth_data(plugin));
    berth_output_prune(plugin);
    return poll_soon(plugin);
}

static int on_config(berth_plugin *plugin, const berth_event_config_applied *event G_GNUC_UNUSED,
                     berth_error *err G_GNUC_UNUSED) {
    jobs_retry_refused(berth_data(plugin));
    return poll_soon(plugin);
}

static int on_forgotten(berth_plugin *plugin, const berth_event_job_forgotten *event, berth_error *err G_GNUC_UNUSED) {
    berth_output_remove(plugin, event->job);
    return 0;
}

static int on_nodes(berth_plugin *plugin, const void *event G_GNUC_UNUSED, berth_error *err G_GNUC_UNUSED) {
    return poll_soon(plugin);
}

/* Slurm has nothing to do for a job that is new or has started, so those are not worth a poll. */
static int job_changed(berth_plugin *plugin, const berth_job *job, berth_error *err G_GNUC_UNUSED) {
    const berth_job_state state = berth_job_status(job);
    if (state == BERTH_JOB_STATE_RUNNING || (state == BERTH_JOB_STATE_PENDING && !berth_job_attempt(job))) return 0;
    jobs_note(berth_data(plugin), berth_job_number(job));
    jobs_retry_refused_soon(berth_data(plugin));
    return poll_soon(plugin);
}

BERTH_PLUGIN(.name = "exec-slurm", .provides = BERTH_PROVIDES_NODES | BERTH_PROVIDES_SPARE_MEMORY,
             .kind = BERTH_PLUGIN_KIND_EXECUTES, .needs_command = true, .needs_pods_apart = true,
             .settings = BERTH_SETTINGS(SETTING_NAMES), .check = check, .start = start, .stop = stop, .synced = synced,
             .wake = poll_slurm, .job_changed = job_changed,
             .handlers = BERTH_HANDLERS(BERTH_ON(event_config_applied, on_config),
                                        BERTH_ON(event_job_forgotten, on_forgotten),
                                        {BERTH_EVENT_CONFIG_DELETED, on_nodes}, {BERTH_EVENT_POOL_CHANGED, on_nodes},
                                        {BERTH_EVENT_INSTANCE_CHANGED, on_nodes},
                                        {BERTH_EVENT_BLOCK_CHANGED, on_nodes}));
