/* Where an attempt of a job from `berth submit` runs and writes, and the port at which its pods meet. */
#include "tracking.h"

#include <inttypes.h>

/* Below those that Linux gives to connections, and that Kubernetes gives to Services. */
enum { FIRST_PORT = 20000, PORTS = 10000 };

static const berth_command *command_of(const launch *self) { return self->record->commands.items[0]; }

static const char *within(const char *folder, const char *path, berth_arena *arena) {
    return g_path_is_absolute(path) ? path : berth_format(arena, "%s/%s", folder, path);
}

static const char *submitters_directory(const launch *self) {
    return self->record->directory ? self->record->directory : "/";
}

const char *launch_directory(const launch *self, berth_arena *arena) {
    const char *own = command_of(self)->directory;
    return own && *own ? within(submitters_directory(self), own, arena) : submitters_directory(self);
}

const char *pod_log_name(const berth_job *job, int64_t rank, berth_arena *arena) {
    return berth_format(arena, "berth-%" PRId64 ".%" PRId64 ".%" PRId64 ".log", berth_job_number(job),
                        berth_job_attempt(job), rank);
}

bool launch_has_errors(const launch *self) {
    return command_of(self)->errors && g_strcmp0(command_of(self)->errors, command_of(self)->output) != 0;
}

const char *launch_file(const launch *self, stream_kind stream, int64_t rank, berth_arena *arena) {
    const char *pattern = stream == STREAM_ERRORS ? command_of(self)->errors : command_of(self)->output;
    const char *name =
        pattern ? berth_job_file_name(self->job, pattern, rank, arena) : pod_log_name(self->job, rank, arena);
    return within(launch_directory(self, arena), name, arena);
}

uint32_t launch_file_count(const launch *self, stream_kind stream, berth_arena *arena) {
    if (stream == STREAM_ERRORS && !launch_has_errors(self)) return 0;
    return g_str_equal(launch_file(self, stream, 0, arena), launch_file(self, stream, 1, arena)) ? 1
                                                                                                 : self->nodes.count;
}

const char *launch_complaint_file(const launch *self, berth_arena *arena) {
    return berth_format(arena, "%s/berth-%" PRId64 ".%" PRId64 ".error", submitters_directory(self),
                        berth_job_number(self->job), berth_job_attempt(self->job));
}

int launch_take_port(job_listing *queue, berth_job_id job) {
    int port = FIRST_PORT + (int)(job % PORTS);
    for (int tries = 0; tries < PORTS && !g_hash_table_add(queue->ports, GINT_TO_POINTER(port)); tries++)
        port = FIRST_PORT + (port - FIRST_PORT + 1) % PORTS;
    return port;
}
