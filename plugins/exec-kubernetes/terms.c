/* A file in a container would go with it, so that of --output is written on the host's machine, as the submitter. */
#include "terms.h"

#include <berth/identity.h>
#include <glib.h>

struct job_terms {
    berth_plugin *plugin;
    berth_arena *arena; /* NULL unless it has a file */
    berth_warning_signal warning;
    const char *output, *directory;
    berth_identity *writer;
    const char *failure; /* why there is no writer */
};

static const berth_command *command_of(const berth_record *record) {
    return record && record->commands.count ? record->commands.items[0] : NULL;
}

static bool has_file(const berth_command *command) {
    return command && command->output && !g_str_equal(command->output, "/dev/null");
}

static berth_identity *find_writer(berth_plugin *plugin, const berth_record *record, berth_arena *arena,
                                   berth_error *err) {
    if (!berth_state_dir(plugin) || !record->uid.set) {
        berth_fail(err, "the file is written on the host's machine, which must have the executor and your account");
        return NULL;
    }
    berth_identity *writer = berth_identity_find(record->uid, arena, err);
    if (writer) writer->umask = record->umask;
    return writer;
}

int terms_check(berth_plugin *plugin, const berth_record *record, berth_error *err) {
    const berth_command *command = command_of(record);
    berth_error cause;
    if (command && command->errors && g_strcmp0(command->errors, command->output) != 0)
        return berth_fail(err, "--error: Kubernetes gives a pod's output and errors as one; use --output alone");
    if (has_file(command) && !find_writer(plugin, record, berth_scratch(plugin), &cause))
        return berth_fail(err, "--output: %s", cause.message);
    return 0;
}

job_terms *terms_new(berth_plugin *plugin, const berth_record *record) {
    const berth_command *command = command_of(record);
    job_terms *self = g_new0(job_terms, 1);
    self->plugin = plugin;
    if (command && command->warning) self->warning = *command->warning;
    if (!has_file(command)) return self;
    berth_error err;
    self->arena = berth_arena_new();
    self->output = berth_format(self->arena, "%s", command->output);
    self->directory = berth_format(self->arena, "%s", record->directory ? record->directory : "/");
    self->writer = find_writer(plugin, record, self->arena, &err);
    if (!self->writer) self->failure = berth_format(self->arena, "%s", err.message);
    return self;
}

void terms_free(job_terms *self) {
    if (self && self->arena) berth_arena_free(self->arena);
    g_free(self);
}

const berth_warning_signal *terms_warning(const job_terms *self) {
    return self && self->warning.number ? &self->warning : NULL;
}

static const char *file_of(const job_terms *self, const berth_job *job, int64_t rank) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const char *name = berth_job_file_name(job, self->output, rank, scratch);
    return g_path_is_absolute(name) ? name : berth_format(scratch, "%s/%s", self->directory, name);
}

int terms_write_output(const job_terms *self, const berth_job *job, int64_t rank, const char *bytes, size_t size,
                       berth_error *err) {
    if (!self || !self->output) return 0;
    berth_error cause;
    if (self->writer && !berth_identity_append(self->writer, file_of(self, job, rank), bytes, size, &cause)) return 0;
    return berth_fail(err, "--output: %s", self->writer ? cause.message : self->failure);
}

int terms_begin_output(const job_terms *self, const berth_job *job, berth_error *err) {
    if (!self || !self->output) return 0;
    const bool is_shared = g_str_equal(file_of(self, job, 0), file_of(self, job, 1));
    const int64_t files = is_shared ? 1 : berth_job_assignments(job, berth_scratch(self->plugin)).items[0]->count;
    for (int64_t rank = 0; rank < files; rank++)
        if (terms_write_output(self, job, rank, "", 0, err)) return -1;
    return 0;
}
