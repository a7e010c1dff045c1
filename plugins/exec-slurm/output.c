/* Copies what is new in a job's output file to the host's logs. The owner names that file, so it is opened with their
 * rights, and read only if it is a plain file of theirs. */
#include "tracking.h"

#include <berth/output.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_IN_POLL = 16 << 20 };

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

/* Returns whether the end of the file was reached. */
static bool copy(const executor *self, int fd, const berth_output_spec *spec) {
    berth_error err;
    berth_output *log = berth_output_open(self->plugin, spec, &err);
    if (!log) return true;
    char chunk[1 << 16];
    const int64_t stop = berth_output_size(log) + MOST_IN_POLL;
    ssize_t size = 0;
    while (berth_output_size(log) < stop && (size = pread(fd, chunk, sizeof chunk, berth_output_size(log))) > 0)
        berth_output_write(log, chunk, size);
    berth_output_close(log);
    return size <= 0;
}

bool output_copy(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    berth_arena *arena = berth_scratch(self->plugin);
    const json_t *record = found->record;
    if (!it->attempt || !berth_state_dir(self->plugin) || !json_is_true(json_object_get(record, "batch_flag")))
        return true;
    const int64_t owner = member_number(record, "user_id");
    berth_output_spec spec = {.job = it->id,
                              .attempt = it->attempt,
                              .pods = berth_job_origin(job) ? 1 : member_number(record, "node_count"),
                              .limit = self->config.log_limit};
    bool whole = true;
    for (; spec.rank < spec.pods; spec.rank++) {
        const char *name = berth_job_origin(job) ? batch_file(record, arena)
                                                 : pod_log_name(it, berth_format(arena, "%" PRId64, spec.rank), arena);
        const char *folder = g_path_is_absolute(name) ? "" : member_text(record, "current_working_directory");
        const int fd = account_open(owner, berth_format(arena, "%s/%s", folder, name));
        if (fd < 0) continue;
        /* An older file is an earlier run's, which Slurm is about to empty. */
        struct stat file;
        if (!fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_uid == owner && file.st_size &&
            file.st_mtime + 1 >= member_number(record, "start_time"))
            whole &= copy(self, fd, &spec);
        close(fd);
    }
    return whole;
}
