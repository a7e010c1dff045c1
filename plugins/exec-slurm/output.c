/* Copies what is new in a job's output file to the host's logs. The owner names that file, so it is opened with their
 * rights, and read only if it is a plain file of theirs. */
#include "tracking.h"

#include <berth/output.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_IN_POLL = 16 << 20, LONGEST_COMPLAINT = 600 };

static void append_field(GString *name, char letter, int width, const json_t *record) {
    const bool is_task = member_optional(record, "array_task_id").set;
    if (letter == 'j' || letter == 'J' || letter == 'A')
        g_string_append_printf(name, "%0*" PRId64, width,
                               member_number(record, letter == 'A' && is_task ? "array_job_id" : "job_id"));
    else if (letter == 'a')
        g_string_append_printf(name, "%0*" PRId64, width,
                               is_task ? member_number(record, "array_task_id") : UINT32_MAX - 1);
    else if (letter == 'n' || letter == 't')
        g_string_append_printf(name, "%0*d", width, 0);
    else if (letter == 'x' || letter == 'u' || letter == 'N')
        g_string_append(name, member_text(record, letter == 'x' ? "name" : letter == 'u' ? "user_name" : "batch_host"));
    else
        g_string_append(name, letter == 's' ? "batch" : "%");
}

/* Some releases give sbatch's pattern, or none for the default, and others the name. */
static const char *batch_file(const json_t *record, berth_arena *arena) {
    const char *at = member_text(record, "standard_output");
    if (!*at) at = member_optional(record, "array_task_id").set ? "slurm-%A_%a.out" : "slurm-%j.out";
    g_autoptr(GString) name = g_string_new(NULL);
    for (; *at; at++) {
        const size_t digits = *at == '%' ? strspn(at + 1, "0123456789") : 0;
        if (*at != '%' || !at[1 + digits] || !strchr("jJAantxuNs%", at[1 + digits])) {
            g_string_append_c(name, *at);
            continue;
        }
        append_field(name, at[1 + digits], digits ? (int)MIN(g_ascii_strtoull(at + 1, NULL, 10), 10) : 0, record);
        at += 1 + digits;
    }
    return berth_format(arena, "%s", name->str);
}

typedef struct {
    const executor *owner;
    tracked *it;
    const slurm_job *found;
    const berth_identity *who;
    berth_output_spec spec;
} copier;

/* -1 for a file that is empty, or is an earlier run's, which is about to be emptied. */
static int open_fresh(const berth_identity *who, const slurm_job *found, const char *path, int64_t *size) {
    struct stat file;
    const int fd = berth_identity_open(who, path);
    if (fd < 0) return -1;
    *size = !fstat(fd, &file) && file.st_mtime + 1 >= member_number(found->record, "start_time") ? file.st_size : 0;
    if (*size) return fd;
    close(fd);
    return -1;
}

static int64_t exit_code_in(const char *words) {
    static const char exited[] = "Exited with exit code ";
    if (g_str_has_prefix(words, exited)) return g_ascii_strtoll(words + strlen(exited), NULL, 10);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigdescr_np(number) && g_str_has_prefix(words, sigdescr_np(number))) return 128 + number;
    return 0;
}

/* Only srun tells which pod failed: "srun: error: n2: task 1: Exited with exit code 3". Then it kills the others, and
 * exits with the highest status of all. */
static void note_failure(tracked *it, const char *bytes, size_t size) {
    static const char start[] = "srun: error: ";
    const char *end = bytes + size;
    while (!it->failed_node && (bytes = memmem(bytes, (size_t)(end - bytes), start, strlen(start)))) {
        bytes += strlen(start);
        g_autofree char *rest = g_strndup(bytes, (size_t)MIN(end - bytes, 256));
        g_auto(GStrv) parts = g_strsplit(g_strdelimit(rest, "\n", '\0'), ": ", 3);
        if (g_strv_length(parts) < 3 || !g_str_has_prefix(parts[1], "task ")) continue;
        it->failed_node = g_strdup(parts[0]);
        it->failed_with = exit_code_in(parts[2]);
    }
}

/* A negative offset is the size of the log, for a file that is all of it. Returns whether the end was reached. */
static bool copy(copier *self, output_file *file) {
    int64_t length = 0;
    const int fd = open_fresh(self->who, self->found, file->path, &length);
    if (fd < 0) return true;
    if (file->offset > length) file->offset = 0;
    self->spec.rank = file->rank;
    berth_output *log = berth_output_open(self->owner->plugin, &self->spec, &(berth_error){0});
    if (log && file->offset < 0) file->offset = berth_output_size(log);
    char chunk[1 << 16];
    const int64_t stop = file->offset + MOST_IN_POLL;
    ssize_t size = 0;
    for (; log && file->offset < stop && (size = pread(fd, chunk, sizeof chunk, file->offset)) > 0;
         file->offset += size) {
        berth_output_write(log, chunk, size);
        if (!file->rank && self->spec.pods > 1) note_failure(self->it, chunk, (size_t)size);
    }
    berth_output_close(log);
    close(fd);
    return size <= 0;
}

static bool copy_named(copier *self, output_files *files) {
    bool whole = true, moved = false;
    for (uint32_t i = 0; i < files->all.count; i++) {
        const int64_t before = files->all.items[i].offset;
        whole &= copy(self, &files->all.items[i]);
        moved |= files->all.items[i].offset != before;
    }
    if (moved) output_files_save(self->owner, self->it, files);
    return whole;
}

static bool copy_usual(copier *self, const berth_job *job, berth_arena *arena) {
    const json_t *record = self->found->record;
    bool whole = true;
    for (int64_t rank = 0; rank < self->spec.pods; rank++) {
        const char *name = berth_job_origin(job) ? batch_file(record, arena) : pod_log_name(job, rank, arena);
        const char *folder = g_path_is_absolute(name) ? "" : member_text(record, "current_working_directory");
        whole &= copy(self, &(output_file){rank, -1, berth_format(arena, "%s/%s", folder, name)});
    }
    return whole;
}

static const berth_identity *owner_of(const slurm_job *found, berth_arena *arena) {
    return berth_identity_find((berth_optional){true, member_number(found->record, "user_id")}, arena,
                               &(berth_error){0});
}

bool output_copy(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    berth_arena *arena = berth_scratch(self->plugin);
    const json_t *record = found->record;
    if (!it->attempt || !berth_state_dir(self->plugin) || !json_is_true(json_object_get(record, "batch_flag")))
        return true;
    const berth_output_spec spec = {.job = it->id,
                                    .attempt = it->attempt,
                                    .pods = berth_job_origin(job) ? 1 : member_number(record, "node_count"),
                                    .limit = self->config.log_limit};
    copier each = {self, it, found, owner_of(found, arena), spec};
    if (!each.who) return true;
    output_files files = berth_job_origin(job) ? (output_files){0} : output_files_load(self, it, arena);
    return files.all.count ? copy_named(&each, &files) : copy_usual(&each, job, arena);
}

static const char *read_complaint(const char *path, const slurm_job *found, berth_arena *arena) {
    const berth_identity *who = path ? owner_of(found, arena) : NULL;
    int64_t size = 0;
    const int fd = who ? open_fresh(who, found, path, &size) : -1;
    if (fd < 0) return NULL;
    char bytes[LONGEST_COMPLAINT];
    size = read(fd, bytes, sizeof bytes);
    close(fd);
    g_autofree char *text = g_utf8_make_valid(bytes, MAX(size, 0));
    for (char *at = text; *at; at++)
        if (g_ascii_iscntrl(*at)) *at = ' ';
    return *g_strstrip(text) ? berth_format(arena, "%s", text) : NULL;
}

void output_explain(const executor *self, const tracked *it, const berth_job *job, const slurm_job *found,
                    berth_report *end) {
    berth_arena *arena = berth_scratch(self->plugin);
    const char *complaint = read_complaint(output_files_load(self, it, arena).complaint, found, arena);
    if (complaint) end->message = complaint;
    const berth_strings nodes = attempt_places(job, arena);
    if (!it->failed_node || !list_has(&nodes, it->failed_node)) return;
    end->node = it->failed_node;
    if (it->failed_with > 0) end->exit_code = (berth_optional){true, it->failed_with};
}
