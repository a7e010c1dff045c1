/* An executor that leaves the running to Kubernetes: a Job stays suspended until Berth admits it. This file wires the
 * parts together, and turns every event into a tie to look at. */
#include "groups.h"

#include <berth/fleet.h>
#include <berth/memos.h>
#include <berth/output.h>
#include <string.h>

enum { HOST_LETTERS = 8 };

#define HOST_MEMO "exec-kubernetes/host-id"

/* Where earlier releases kept it, and where a new one lies until the state has it. */
static char *stored_host_id(const char *directory, berth_error *err) {
    g_autofree char *path = g_build_filename(directory, "kubernetes-host-id", NULL);
    g_autofree char *id = NULL;
    g_autoptr(GError) error = NULL;
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_file_get_contents(path, &id, NULL, &error);
    } else {
        id = g_strdup_printf("%08x", g_random_int());
        g_file_set_contents_full(path, id, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                 &error);
    }
    if (!error) return g_strstrip(g_steal_pointer(&id));
    berth_fail(err, "cannot keep the host's id: %s", error->message);
    return NULL;
}

static int check_host_id(const char *id, const char *source, berth_error *err) {
    const size_t length = strspn(id, G_CSET_a_2_z G_CSET_DIGITS);
    if (length && length <= HOST_LETTERS && !id[length]) return 0;
    return berth_fail(err, "%s must be 1 to %d lower-case letters and digits", source, HOST_LETTERS);
}

static int read_settings(executor *self, berth_error *err) {
    if (berth_setting_duration(self->plugin, "ready_timeout", "10m", &self->ready_timeout, err) ||
        berth_setting_duration(self->plugin, "not_ready_grace", "2m", &self->not_ready_grace, err) ||
        berth_setting_duration(self->plugin, "image_timeout", "1m", &self->pod_settings.image_timeout, err) ||
        berth_output_limit(self->plugin, &self->pod_settings.log_limit, err) ||
        berth_setting_duration(self->plugin, "status_interval", "2s", &self->status_interval, err))
        return -1;
    if (self->status_interval <= 0) return berth_fail(err, "setting \"status_interval\" must be more than 0");
    const char *id = berth_setting(self->plugin, "host_id", NULL);
    return id ? check_host_id(id, "setting \"host_id\"", err) : 0;
}

static int find_host_id(executor *self, berth_error *err) {
    const char *id = berth_setting(self->plugin, "host_id", NULL), *directory = berth_state_dir(self->plugin);
    if (!id) id = berth_memo(berth_replica(self->plugin), HOST_MEMO);
    if (!id && !directory)
        return berth_fail(err, "away from the host's state directory it needs the setting \"host_id\"");
    self->host = id ? g_strdup(id) : stored_host_id(directory, err);
    return self->host ? check_host_id(self->host, "kubernetes-host-id in the state directory", err) : -1;
}

static int read_kinds(executor *self, berth_arena *arena, berth_error *err) {
    berth_job_kind_list rows;
    if (berth_job_kinds(berth_setting(self->plugin, "kinds", NULL), arena, &rows, err)) return -1;
    self->kinds = berth_alloc(arena, rows.count * sizeof *self->kinds);
    for (uint32_t i = 0; i < rows.count; i++) self->kinds[i] = (followed_kind){.owner = self, .row = rows.items[i]};
    self->kind_count = rows.count;
    return 0;
}

static int check(berth_plugin *plugin, berth_error *err) {
    return read_settings(&(executor){.plugin = plugin}, err) ? -1 : api_check(plugin, err);
}

static int start(berth_plugin *plugin, berth_error *err) {
    executor *self = g_new0(executor, 1);
    self->plugin = plugin;
    self->table = berth_arena_new();
    if (!read_settings(self, err) && !read_kinds(self, self->table, err) && !find_host_id(self, err))
        self->server = api_new(plugin, err);
    if (!self->server) {
        berth_arena_free(self->table);
        g_free(self->host);
        g_free(self);
        return -1;
    }
    ties_open(self);
    work_open(self);
    self->strangers = g_ptr_array_new();
    self->refused = g_hash_table_new(NULL, NULL);
    self->crowded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->offerer = berth_timer_new(plugin, adopt_refused_again, self);
    self->asker = berth_timer_new(plugin, reasons_ask, self);
    self->allowances = berth_allowances_new(plugin, deadline_review, self);
    berth_set_data(plugin, self);
    return 0;
}

static void stop(berth_plugin *plugin) {
    executor *self = berth_data(plugin);
    api_free(self->server);
    for (uint32_t i = 0; i < self->kind_count; i++) mirror_free(self->kinds[i].watch);
    groups_close(self);
    kueue_stop(self->kueue);
    job_pods_stop(self->pods);
    limit_ranges_stop(self->limits);
    nodes_stop(self->nodes);
    berth_timer_free(self->asker);
    berth_timer_free(self->offerer);
    berth_allowances_free(self->allowances);
    g_queue_clear(&self->waiting);
    g_hash_table_destroy(self->refused);
    g_hash_table_destroy(self->crowded);
    g_ptr_array_unref(self->strangers);
    work_close(self);
    ties_close(self);
    berth_arena_free(self->table);
    g_free(self->host);
    g_free(self);
}

static void on_current(void *context, bool is_current) {
    executor *self = context;
    if (!is_current) return;
    berth_timer_within(self->worker, 0);
    nodes_tend(self->nodes);
}

static void on_kind_current(void *context, bool is_current) {
    const followed_kind *kind = context;
    GHashTableIter all;
    g_hash_table_iter_init(&all, kind->owner->ties);
    for (void *each; is_current && g_hash_table_iter_next(&all, NULL, &each);)
        if (((tie *)each)->kind == kind) work_on(each);
    on_current(kind->owner, is_current);
}

static berth_job_id tagged(void *context, const char *label) { return executor_tagged(context, label); }

static void on_pods(void *context, const char *label) {
    const executor *self = context;
    tie *found = g_hash_table_lookup(self->by_job, &(berth_job_id){executor_tagged(self, label)});
    if (found) work_first_on(found);
}

static const job_terms *terms_of(void *context, berth_job_id job) {
    const tie *found = g_hash_table_lookup(((executor *)context)->by_job, &job);
    return found ? found->terms : NULL;
}

static bool manages(void *context, const char *tag_or_uid) {
    const executor *self = context;
    const tie *found = g_hash_table_lookup(self->by_uid, tag_or_uid);
    if (!found) found = g_hash_table_lookup(self->by_job, &(berth_job_id){executor_tagged(self, tag_or_uid)});
    return found && found->job;
}

static bool knows_jobs(void *context) {
    const executor *self = context;
    return mirror_is_current(self->kinds[0].watch) && limit_ranges_are_current(self->limits);
}

static void on_nodes_reported(void *context) { work_on_all(context); }

/* All Jobs are watched: a selector cannot ask for either of two labels, and would hide a Job that loses its label. */
static void watch_cluster(executor *self) {
    for (followed_kind *kind = self->kinds; kind < self->kinds + self->kind_count; kind++) {
        g_autofree char *path = g_strdup_printf("/apis/%s/%s", kind->row->api_version, kind->row->resource);
        kind->watch = mirror_new(self->server, &(mirror_spec){.path = path,
                                                              .optional = kind != self->kinds,
                                                              .changed = ties_job_changed,
                                                              .removed = ties_job_removed,
                                                              .current = on_kind_current,
                                                              .context = kind});
    }
    groups_open(self);
    self->kueue = kueue_start(self->server);
    self->nodes = nodes_start(
        self->server, self->not_ready_grace,
        &(nodes_hooks){.manages = manages, .knows_jobs = knows_jobs, .reported = on_nodes_reported, .context = self});
    self->pods = job_pods_start(
        self->server, self->nodes, &self->pod_settings,
        &(job_pods_hooks){
            .tagged = tagged, .changed = on_pods, .current = on_current, .terms = terms_of, .context = self});
    self->limits = limit_ranges_start(self->server, on_current, self);
}

static int synced(berth_plugin *plugin, berth_error *err G_GNUC_UNUSED) {
    executor *self = berth_data(plugin);
    const berth_state *state = berth_replica(plugin);
    if (!berth_setting(plugin, "host_id", NULL)) berth_memo_seed(plugin, HOST_MEMO, self->host);
    self->reconciling = berth_must_reconcile(plugin, NULL);
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->ties);
    for (void *data; g_hash_table_iter_next(&all, NULL, &data);) {
        tie *each = data;
        if (each->job && !each->ending && !berth_find_job(state, each->job))
            tie_end(each, BERTH_JOB_STATE_FAILED, NULL);
    }
    for (const berth_job *job = berth_next_job(state, NULL); job; job = berth_next_job(state, job))
        if (!berth_job_has_ended(job) && berth_executes(plugin, job)) tie_of_job(self, job);
    if (!self->pods) watch_cluster(self);
    nodes_synced(self->nodes);
    berth_output_prune(plugin);
    kueue_tend(self->kueue);
    adopt_refused_again(self);
    work_on_all(self);
    return 0;
}

static int on_finished(berth_plugin *plugin, const berth_event_job_finished *event, berth_error *err G_GNUC_UNUSED) {
    const berth_job *job = berth_find_job(berth_replica(plugin), event->job);
    tie_end(tie_of_job(berth_data(plugin), job), event->state, event->message);
    return 0;
}

static int on_forgotten(berth_plugin *plugin, const berth_event_job_forgotten *event, berth_error *err G_GNUC_UNUSED) {
    berth_output_remove(plugin, event->job);
    return 0;
}

static int job_changed(berth_plugin *plugin, const berth_job *job, berth_error *err G_GNUC_UNUSED) {
    tie *found = tie_of_job(berth_data(plugin), job);
    if (berth_job_status(job) == BERTH_JOB_STATE_PENDING && berth_job_attempt(job)) set_text(&found->rejection, NULL);
    if (berth_job_status(job) != BERTH_JOB_STATE_PENDING) adopt_refused_soon(found->owner);
    berth_job_holds_quota(job) ? work_first_on(found) : work_on(found);
    return 0;
}

/* A budget or a price may have come for jobs that run. */
static void work_on_budgeted(const executor *self) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->by_job);
    for (void *data; g_hash_table_iter_next(&all, NULL, &data);) {
        tie *each = data;
        const berth_job *job = each->resumed ? berth_find_job(berth_replica(self->plugin), each->job) : NULL;
        if (job && berth_job_funded_until(job, berth_now(self->plugin))) work_on(each);
    }
}

static int on_applied(berth_plugin *plugin, const berth_event_config_applied *event, berth_error *err G_GNUC_UNUSED) {
    executor *self = berth_data(plugin);
    if (event->config->queues.count || event->config->cohorts.count || event->config->flavors.count)
        work_on_budgeted(self);
    adopt_refused_again(self);
    nodes_tend(self->nodes);
    return 0;
}

static int on_deleted(berth_plugin *plugin, const void *event G_GNUC_UNUSED, berth_error *err G_GNUC_UNUSED) {
    const executor *self = berth_data(plugin);
    kueue_tend(self->kueue);
    nodes_tend(self->nodes);
    return 0;
}

static int on_nodes(berth_plugin *plugin, const void *event G_GNUC_UNUSED, berth_error *err G_GNUC_UNUSED) {
    nodes_tend(((executor *)berth_data(plugin))->nodes);
    return 0;
}

BERTH_PLUGIN(.name = "exec-kubernetes",
             .provides = BERTH_PROVIDES_NODES | BERTH_PROVIDES_SPARE_MEMORY | BERTH_PROVIDES_SPARE_CPU |
                         BERTH_PROVIDES_ONE_STREAM,
             .kind = BERTH_PLUGIN_KIND_EXECUTES, .needs_image = true,
             .settings = BERTH_SETTINGS(API_SETTINGS, "ready_timeout", "not_ready_grace", "image_timeout", "log_limit",
                                        "status_interval", "host_id", "kinds"),
             .check = check, .start = start, .stop = stop, .synced = synced, .job_changed = job_changed,
             .handlers = BERTH_HANDLERS(BERTH_ON(event_job_finished, on_finished),
                                        BERTH_ON(event_job_forgotten, on_forgotten),
                                        BERTH_ON(event_config_applied, on_applied),
                                        {BERTH_EVENT_CONFIG_DELETED, on_deleted},
                                        {BERTH_EVENT_INSTANCE_CHANGED, on_nodes}));
