/* Remembers which files an attempt of a job from `berth submit` writes, and how far each is copied, since one may hold
 * the output of earlier jobs and attempts too. That is kept in STATE/slurm/JOB.files, from before Slurm has the job. */
#include "tracking.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* The attempt and the file of a complaint, and then each file's rank, offset and path. */
#define FORM "(xaya(xxay))"

static char *store_path(const executor *self, berth_job_id id) {
    const char *state = berth_state_dir(self->plugin);
    return state ? g_strdup_printf("%s/slurm/%" PRId64 ".files", state, id) : NULL;
}

static int store(const executor *self, const tracked *it, const output_files *files, berth_error *err) {
    g_autofree char *path = store_path(self, it->id);
    if (!path) return 0;
    GVariantBuilder list;
    g_variant_builder_init(&list, G_VARIANT_TYPE("a(xxay)"));
    for (uint32_t i = 0; i < files->all.count; i++) {
        const output_file *each = &files->all.items[i];
        g_variant_builder_add(&list, "(xx^ay)", each->rank, each->offset, each->path);
    }
    g_autoptr(GVariant) whole =
        g_variant_ref_sink(g_variant_new("(x^aya(xxay))", it->attempt, files->complaint, &list));
    g_autofree char *text = g_variant_print(whole, FALSE), *folder = g_path_get_dirname(path);
    g_autoptr(GError) failure = NULL;
    if (g_mkdir_with_parents(folder, 0700) < 0)
        return berth_fail(err, "cannot create %s: %s", folder, g_strerror(errno));
    if (g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &failure)) return 0;
    return berth_fail(err, "%s", failure->message);
}

/* If the disk is full, some output is at worst copied twice. */
void output_files_save(const executor *self, const tracked *it, const output_files *files) {
    store(self, it, files, &(berth_error){0});
}

output_files output_files_load(const executor *self, const tracked *it, berth_arena *arena) {
    output_files files = {0};
    g_autofree char *path = store_path(self, it->id), *text = NULL;
    if (!path || !g_file_get_contents(path, &text, NULL, NULL)) return files;
    g_autoptr(GVariant) whole = g_variant_parse(G_VARIANT_TYPE(FORM), text, NULL, NULL, NULL);
    if (!whole) return files;
    g_autoptr(GVariantIter) list = NULL;
    int64_t attempt = 0;
    const char *complaint = NULL;
    g_variant_get(whole, "(x^&aya(xxay))", &attempt, &complaint, &list);
    if (attempt != it->attempt) return files;
    files.complaint = berth_format(arena, "%s", complaint);
    for (output_file each; g_variant_iter_next(list, "(xx^&ay)", &each.rank, &each.offset, &each.path);) {
        each.path = berth_format(arena, "%s", each.path);
        BERTH_PUSH(arena, files.all, each);
    }
    return files;
}

static int64_t size_of(const berth_identity *who, const char *path) {
    struct stat file = {0};
    const int fd = berth_identity_open(who, path);
    if (fd < 0) return 0;
    fstat(fd, &file);
    close(fd);
    return file.st_size;
}

int output_files_begin(const executor *self, const tracked *it, const launch *what, bool has_run, berth_error *err) {
    berth_arena *arena = berth_scratch(self->plugin);
    const berth_identity *who = berth_identity_find(what->record->uid, arena, err);
    if (!who) return -1;
    output_files files = {.complaint = launch_complaint_file(what, arena)};
    const bool are_named = what->record->commands.items[0]->output || launch_has_errors(what);
    for (stream_kind stream = STREAM_OUTPUT; are_named && stream <= STREAM_ERRORS; stream++)
        for (uint32_t rank = 0, count = launch_file_count(what, stream, arena); rank < count; rank++) {
            const char *path = launch_file(what, stream, rank, arena);
            BERTH_PUSH(arena, files.all, (output_file){rank, has_run ? 0 : size_of(who, path), path});
        }
    return store(self, it, &files, err);
}

/* No job stops being followed during a poll. */
static void on_record(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    executor *self = berth_data(plugin);
    tracked *it = context;
    const berth_job *job = berth_find_job(berth_replica(plugin), it->id);
    const berth_record *record = reply ? ((const berth_reply_record *)reply)->record : NULL;
    it->has_files = reply || !g_str_equal(refusal->code, "unavailable");
    if (record && record->commands.count == 1 && job && berth_job_attempt(job) == it->attempt) {
        const launch what = {.job = job, .record = record, .nodes = attempt_places(job, berth_scratch(plugin))};
        output_files_begin(self, it, &what, true, &(berth_error){0});
    }
    if (reply) poll_by(self, berth_now(plugin));
    step_end(self);
}

bool output_files_recall(executor *self, tracked *it, const berth_job *job) {
    it->has_files = it->has_files || berth_job_origin(job) || !berth_state_dir(self->plugin) ||
                    output_files_load(self, it, berth_scratch(self->plugin)).complaint;
    if (it->has_files) return true;
    step_begin(self);
    berth_request(self->plugin, BERTH_REQUEST_RECORD_FETCH, &(berth_request_record_fetch){.job = it->id}, on_record,
                  it);
    return false;
}

void output_files_remove(const executor *self, berth_job_id id) {
    g_autofree char *path = store_path(self, id);
    if (path) unlink(path);
}
