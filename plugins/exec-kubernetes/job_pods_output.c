/* Copies pods' output into the host's logs as it comes, since Kubernetes drops it with the pod. Pods that held one rank
 * in turn are copied in turn. Each line comes with its time, and that of the last is kept beside the log, so a request
 * that is cut short, also by a restart, goes on where it was. */
#include "job_pods_view.h"

#include "job_object.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Each request takes a connection. A pod beyond those that are followed is asked now and then, and when it ends. */
enum { MOST_FOLLOWED = 256, MOST_FETCHED = 32, FETCH_EVERY_MS = 10000 };
enum { PAUSE_MS = 250, MOST_DOUBLINGS = 7, LAST_TRIES = 3 };

static char *mark_path(const pod_copy *self) { return g_strconcat(berth_output_path(self->log), ".time", NULL); }

static void load_mark(pod_copy *self) {
    g_autofree char *path = mark_path(self), *text = NULL;
    g_strlcpy(self->mark, g_file_get_contents(path, &text, NULL, NULL) ? text : "", sizeof self->mark);
}

/* If the disk is full, a later request at worst repeats some lines. */
static bool save_mark(const pod_copy *self) {
    g_autofree char *path = mark_path(self);
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) return false;
    const bool is_saved = pwrite(fd, self->mark, sizeof self->mark, 0) > 0;
    return close(fd) == 0 && is_saved;
}

/* A time is of one width, as in 2026-01-02T03:04:05.000000000Z, so two of one zone compare as text. */
enum { ZONE_AT = 29 };

static void begin_line(pod_copy *self, GString *kept) {
    self->stamp[self->stamp_size] = '\0';
    self->in_a_line = true;
    if (self->stamp_size <= ZONE_AT + 1 || self->stamp[10] != 'T' || self->stamp[self->stamp_size - 1] != ' ') {
        if (!self->is_repeating) g_string_append_len(kept, self->stamp, (gssize)self->stamp_size);
        self->in_a_line = self->stamp[self->stamp_size - 1] != '\n';
    } else {
        self->stamp[self->stamp_size - 1] = '\0';
        self->is_repeating = self->is_repeating && g_str_equal(self->stamp + ZONE_AT, self->mark + ZONE_AT) &&
                             strcmp(self->stamp, self->mark) <= 0;
        if (!self->is_repeating) g_strlcpy(self->mark, self->stamp, sizeof self->mark);
    }
    self->stamp_size = 0;
}

static void write_file(job_pod *self, const GString *kept) {
    const job_pods *owner = self->group->owner;
    const berth_job *job = berth_find_job(berth_replica(owner->plugin), self->group->job);
    const job_terms *terms = owner->hooks.terms(owner->hooks.context, self->group->job);
    berth_error err;
    if (!job || !terms_write_output(terms, job, self->rank, kept->str, kept->len, &err) || self->copy.lacks_file)
        return;
    g_autofree char *note = g_strdup_printf("[berth: %s]\n", err.message);
    berth_output_write(self->copy.log, note, (int64_t)strlen(note));
    self->copy.lacks_file = true;
}

static void on_bytes(void *context, const char *bytes, size_t size) {
    pod_copy *self = &((job_pod *)context)->copy;
    g_autoptr(GString) kept = g_string_sized_new(size);
    for (const char *end = bytes + size; bytes < end;) {
        if (!self->in_a_line) {
            const char letter = self->stamp[self->stamp_size++] = *bytes++;
            if (letter == ' ' || letter == '\n' || self->stamp_size == sizeof self->stamp - 1) begin_line(self, kept);
            continue;
        }
        const char *feed = memchr(bytes, '\n', (size_t)(end - bytes)), *next = feed ? feed + 1 : end;
        if (!self->is_repeating) g_string_append_len(kept, bytes, next - bytes);
        self->in_a_line = !feed;
        bytes = next;
    }
    if (!kept->len) return;
    write_file(context, kept);
    berth_output_write(self->log, kept->str, (int64_t)kept->len);
    save_mark(self);
}

static void on_copied(void *context, const api_reply *reply) {
    job_pod *self = context;
    if (reply->stopping) return;
    job_pods *owner = self->group->owner;
    pod_copy *copy = &self->copy;
    --*(copy->is_following ? &owner->following : &owner->fetching);
    const bool has_failed = reply->failure && !(copy->is_following && !reply->status);
    copy->failures = has_failed ? copy->failures + 1 : 0;
    copy->is_done = copy->is_last && (!has_failed || copy->failures >= LAST_TRIES);
    if (copy->is_done && has_failed) {
        g_autofree char *note = g_strdup_printf("[berth: the output of pod %s may be incomplete: %s]\n",
                                                JSON_TEXT(self->object, "metadata", "name"), reply->failure);
        berth_output_write(copy->log, note, (int64_t)strlen(note));
    }
    berth_output_close(g_steal_pointer(&copy->log));
    const berth_time pause = has_failed           ? (berth_time)PAUSE_MS << MIN(copy->failures - 1, MOST_DOUBLINGS)
                             : self->ended        ? 0
                             : copy->is_following ? 4 * PAUSE_MS
                                                  : FETCH_EVERY_MS;
    copy->not_before = berth_now(owner->plugin) + pause;
    pods_tend(self->group, 0);
}

/* The one that `kubectl logs` reads if it has begun, or else an init container that has failed the pod; or NULL. */
static const char *container_to_read(const job_pod *self) {
    const char *name = job_mark(self->object, "kubectl.kubernetes.io/default-container");
    if (!name) name = JSON_TEXT(json_array_get(JSON_AT(self->object, "spec", "containers"), 0), "name");
    const json_t *list = JSON_AT(self->object, "status", "containerStatuses");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *each = json_array_get(list, i);
        if (!g_strcmp0(JSON_TEXT(each, "name"), name) &&
            (JSON_AT(each, "state", "running") || JSON_AT(each, "state", "terminated", "containerID") ||
             JSON_AT(each, "lastState", "terminated", "containerID")))
            return name;
    }
    list = JSON_AT(self->object, "status", "initContainerStatuses");
    for (size_t i = 0; self->ended && i < json_array_size(list); i++)
        if (json_integer_value(JSON_AT(json_array_get(list, i), "state", "terminated", "exitCode")))
            return JSON_TEXT(json_array_get(list, i), "name");
    return NULL;
}

static void copy_pod(job_pod *self, int64_t pods) {
    job_pods *owner = self->group->owner;
    const char *container = container_to_read(self);
    const berth_time now = berth_now(owner->plugin);
    const bool follows = !self->ended && owner->following < MOST_FOLLOWED;
    if (!container) {
        self->copy.is_done = self->ended != 0;
        return;
    }
    if (self->copy.not_before > now || (!follows && owner->fetching >= MOST_FETCHED)) {
        pods_tend(self->group, MAX(self->copy.not_before, now + PAUSE_MS));
        return;
    }
    berth_error err;
    const berth_output_spec spec = {self->group->job, self->attempt, self->rank, pods, owner->settings.log_limit};
    self->copy = (pod_copy){.log = berth_output_open(owner->plugin, &spec, &err),
                            .is_following = follows,
                            .is_last = self->ended != 0,
                            .failures = self->copy.failures};
    if (!self->copy.log) {
        if (berth_state_dir(owner->plugin))
            berth_log_at(owner->plugin, BERTH_LOG_WARNING, "a pod's output is not kept: %s", err.message);
        self->copy.is_done = true;
        return;
    }
    load_mark(&self->copy);
    self->copy.is_repeating = strlen(self->copy.mark) > ZONE_AT;
    ++*(follows ? &owner->following : &owner->fetching);
    berth_arena *arena = berth_scratch(owner->plugin);
    api_stream(owner->server,
               berth_format(arena, "%s/log?timestamps=true&container=%s%s%s%s", pod_path(self),
                            api_escape(arena, container), follows ? "&follow=true" : "",
                            self->copy.is_repeating ? "&sinceTime=" : "",
                            self->copy.is_repeating ? api_escape(arena, self->copy.mark) : ""),
               on_bytes, on_copied, self);
}

void pods_copy_output(pod_group *self, int64_t attempt, int64_t pods) {
    g_autoptr(GHashTable) busy = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < self->pods->len; i++) {
        job_pod *each = self->pods->pdata[i];
        if (each->attempt == attempt && each->copy.log) g_hash_table_add(busy, &each->rank);
    }
    for (guint i = 0; i < self->pods->len; i++) {
        job_pod *each = self->pods->pdata[i];
        if (each->attempt != attempt || each->rank < 0 || each->rank >= pods || each->is_gone || each->copy.is_done ||
            g_hash_table_contains(busy, &each->rank))
            continue;
        copy_pod(each, pods);
        if (!each->copy.is_done) g_hash_table_add(busy, &each->rank);
    }
}
