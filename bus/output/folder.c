/* Keeps STATE/logs, which has a directory for each job. Names of other forms are left alone. */
#include "bus/output/file.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

int berth_output_limit(const berth_plugin *plugin, int64_t *limit, berth_error *err) {
    static const char *const units[] = {"Ki", "Mi", "Gi", "Ti"};
    const char *text = berth_setting(plugin, "log_limit", "128Mi");
    char *unit = NULL;
    *limit = g_ascii_strtoll(text, &unit, 10);
    if (g_str_equal(text, "none")) return 0;
    for (size_t i = 0; *limit > 0 && i < G_N_ELEMENTS(units); i++) {
        *limit = berth_multiply(*limit, 1024);
        if (g_str_equal(unit, units[i])) return 0;
    }
    return berth_fail(err, "setting \"log_limit\": \"%s\" is neither \"none\" nor a whole number of Ki, Mi, Gi or Ti",
                      text);
}

static bool read_number(const char *text, int64_t *number) {
    return g_ascii_string_to_signed(text, 10, 1, INT64_MAX, number, NULL);
}

/* NULL away from the state directory. */
static char *directory_of(const berth_plugin *plugin, berth_job_id job) {
    const char *state = berth_state_dir(plugin);
    return state ? g_strdup_printf("%s/logs/%" PRId64, state, job) : NULL;
}

typedef struct {
    int64_t attempt, rank, start, size;
    char *path;
} log_part;

static void clear_part(void *part) { g_free(((log_part *)part)->path); }

static int latest_first(const void *left, const void *right) {
    const log_part *a = left, *b = right;
    return a->attempt != b->attempt ? (a->attempt < b->attempt) - (a->attempt > b->attempt)
                                    : (a->start > b->start) - (a->start < b->start);
}

static GArray *list_parts(const char *logs) {
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(log_part));
    g_array_set_clear_func(parts, clear_part);
    g_autoptr(GDir) directory = g_dir_open(logs, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_auto(GStrv) words = g_strsplit(name, ".", 4);
        g_autofree char *path = g_build_filename(logs, name, NULL);
        log_part part = {0};
        struct stat file;
        if (g_strv_length(words) < 3 || !read_number(words[0], &part.attempt) ||
            (words[3] && !read_number(words[3], &part.start)) || lstat(path, &file) < 0)
            continue;
        part.rank = g_ascii_strtoll(words[1], NULL, 10);
        part.size = file.st_size;
        part.path = g_steal_pointer(&path);
        g_array_append_val(parts, part);
    }
    g_array_sort(parts, latest_first);
    return parts;
}

/* An empty part at its end shows a reader how much is gone. */
static void drop_part(const char *logs, const log_part *part) {
    g_autofree char *end = g_strdup_printf("%s/%" PRId64 ".%" PRId64 ".log.%" PRId64, logs, part->attempt, part->rank,
                                           berth_add(part->start, part->size));
    mknod(end, S_IFREG | 0600, 0);
    unlink(part->path);
}

void berth_output_trim(const berth_plugin *plugin, const berth_output_spec *spec) {
    g_autofree char *logs = spec->limit && spec->attempt >= 4 ? directory_of(plugin, spec->job) : NULL;
    if (!logs) return;
    g_autoptr(GArray) parts = list_parts(logs);
    const log_part *each = (const log_part *)parts->data;
    int64_t total = 0, latest = 0, newest_dropped = 0;
    for (guint i = 0; i < parts->len && !newest_dropped; i++) {
        if (!latest && each[i].size) latest = each[i].attempt;
        if ((total += each[i].size) > spec->limit) newest_dropped = MIN(each[i].attempt, latest - 1);
    }
    for (guint i = 0; i < parts->len; i++)
        if (each[i].size && each[i].attempt > 1 && each[i].attempt <= newest_dropped) drop_part(logs, &each[i]);
}

berth_output *berth_output_open(const berth_plugin *plugin, const berth_output_spec *spec, berth_error *err) {
    g_autofree char *logs = directory_of(plugin, spec->job);
    if (!logs) {
        berth_fail(err, "the plugin does not share the host's state directory");
        return NULL;
    }
    berth_output *self = berth_output_new(logs, spec);
    g_autoptr(GArray) parts = list_parts(logs);
    bool is_first = true;
    for (guint i = 0; i < parts->len; i++) {
        const log_part *part = &g_array_index(parts, log_part, i);
        is_first &= part->attempt != spec->attempt;
        if (part->attempt == spec->attempt && part->rank == spec->rank) output_resume(self, part->start, part->size);
    }
    if (is_first) berth_output_trim(plugin, spec);
    if (g_mkdir_with_parents(logs, 0700) == 0 && berth_output_begin(self)) return self;
    berth_fail(err, "cannot create %s: %s", berth_output_path(self), g_strerror(errno));
    berth_output_close(self);
    return NULL;
}

void berth_output_remove(const berth_plugin *plugin, berth_job_id job) {
    g_autofree char *path = directory_of(plugin, job);
    g_autoptr(GDir) directory = path ? g_dir_open(path, 0, NULL) : NULL;
    if (!directory) return;
    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *log = g_build_filename(path, name, NULL);
        unlink(log);
    }
    rmdir(path);
}

/* An answer that is lost with the host is followed by `synced`, which asks again. */
static void on_sifted(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *unused G_GNUC_UNUSED) {
    if (refusal) return;
    const berth_integers *unknown = &((const berth_reply_sifted *)reply)->unknown;
    for (uint32_t i = 0; i < unknown->count; i++) berth_output_remove(plugin, unknown->items[i]);
}

void berth_output_prune(berth_plugin *plugin) {
    enum { JOBS_PER_REQUEST = 10000 };
    if (!berth_state_dir(plugin)) return;
    berth_arena *arena = berth_scratch(plugin);
    g_autoptr(GDir) directory = g_dir_open(berth_format(arena, "%s/logs", berth_state_dir(plugin)), 0, NULL);
    berth_integers jobs = {0};
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        berth_job_id job = 0;
        if (read_number(name, &job)) BERTH_PUSH(arena, jobs, job);
    }
    for (uint32_t at = 0; at < jobs.count; at += JOBS_PER_REQUEST) {
        const berth_request_job_sift request = {.jobs = {jobs.items + at, MIN(JOBS_PER_REQUEST, jobs.count - at), 0}};
        berth_request(plugin, BERTH_REQUEST_JOB_SIFT, &request, on_sifted, NULL);
    }
}
