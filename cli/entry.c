/* Chooses the program that enters a job, and makes its command line. */
#include "cli/entry.h"

#include <inttypes.h>
#include <unistd.h>

void entry_add(cli *self, berth_strings *argv, const char *const *words) {
    for (; *words; words++) BERTH_PUSH(self->arena, *argv, *words);
}

char **entry_ask(cli *self, const char *const *argv) {
    g_autofree char *output = NULL, *errors = NULL;
    g_autoptr(GError) failure = NULL;
    int status = 0;
    if (g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &errors, &status, &failure) &&
        g_spawn_check_wait_status(status, &failure))
        return g_strsplit(output, "\n", 0);
    berth_fail(self->err, "cannot find the job with %s: %s", argv[0],
               errors && *g_strstrip(errors) ? g_strdelimit(errors, "\n", ' ') : failure->message);
    return NULL;
}

const berth_job_view *entry_look_up(cli *self, berth_job_id id, berth_arena *arena) {
    const berth_request_job_list query = {.jobs = {.items = &id, .count = 1}};
    const berth_reply_jobs *reply = client_request(self->host, BERTH_REQUEST_JOB_LIST, &query, arena, self->err);
    if (reply && reply->jobs.count && reply->jobs.items[0]->id == id && !reply->jobs.items[0]->array)
        return reply->jobs.items[0];
    if (reply) berth_fail(self->err, "%" PRId64 " is an array; name one of its tasks, as in %" PRId64 "_0", id, id);
    return NULL;
}

static int entry_local(cli *self, const entry *wanted, bool has_terminal, berth_strings *argv) {
    const char *address = client_address(self->host);
    g_autofree char *state =
        address ? g_path_get_dirname(address + strlen("ipc://")) : g_strdup(client_state_dir(self->host));
    const char *socket =
        berth_format(self->arena, "%s/enter/%" PRId64 ".%" PRId64, state, wanted->job->id, wanted->job->attempts);
    entry_add(self, argv,
              ENTRY_WORDS("--enter", socket, berth_format(self->arena, "%" PRId64, wanted->rank),
                          has_terminal ? "--terminal" : "--pipes"));
    return 0;
}

static const struct way {
    const char *executor, *program; /* a program with a slash lies beside this one */
    entry_arguments *add_arguments;
} ways[] = {
    {"local", "../lib/berth/berth-shim", entry_local},
    {"slurm", "srun", entry_slurm},
    {"kubernetes", "kubectl", entry_kubernetes},
};

static const char *locate(cli *self, const char *program) {
    if (!strchr(program, '/')) return program;
    g_autofree char *own = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(own ? own : "");
    g_autofree char *path = g_canonicalize_filename(program, g_path_is_absolute(directory) ? directory : NULL);
    return berth_format(self->arena, "%s", path);
}

static const struct way *way_into(cli *self, const berth_job_view *job) {
    const struct way *way = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
        if (g_strcmp0(job->executor, ways[i].executor) == 0) way = &ways[i];
    g_autofree char *found = way ? g_find_program_in_path(locate(self, way->program)) : NULL;
    if (!way)
        berth_fail(self->err,
                   "job %" PRId64 " has the executor %s, and only those of local, slurm and kubernetes can be entered",
                   job->id, job->executor ? job->executor : "(none)");
    else if (way->add_arguments == entry_local && self->elsewhere && wire_is_tcp(client_address(self->host)))
        berth_fail(self->err,
                   "job %" PRId64 " runs on the host's machine, and cannot be entered over TCP; log in there", job->id);
    else if (!found)
        berth_fail(self->err,
                   "job %" PRId64
                   " has the executor %s, and entering it takes %s, which is not installed here or not in PATH",
                   job->id, job->executor, locate(self, way->program));
    else
        return way;
    return NULL;
}

int entry_check(cli *self, const berth_job_view *job) { return way_into(self, job) ? 0 : -1; }

static int check_running(cli *self, const entry *wanted) {
    const berth_job_view *job = wanted->job;
    if (job->state != BERTH_JOB_STATE_RUNNING)
        return berth_fail(self->err, "job %" PRId64 " is not running (state: %s)", job->id,
                          codec_words_job_state[job->state]);
    int64_t pods = 0;
    for (uint32_t i = 0; i < job->pod_sets.count; i++) pods = berth_add(pods, job->pod_sets.items[i]->count);
    if (wanted->rank < pods) return 0;
    return berth_fail(self->err, "job %" PRId64 " has no pod %" PRId64 " (its pods are 0 to %" PRId64 ")", job->id,
                      wanted->rank, pods - 1);
}

char **entry_command(cli *self, entry wanted) {
    const struct way *way = check_running(self, &wanted) ? NULL : way_into(self, wanted.job);
    if (!way) return NULL;
    berth_strings argv = {0};
    BERTH_PUSH(self->arena, argv, locate(self, way->program));
    if (way->add_arguments(self, &wanted, isatty(STDIN_FILENO) && isatty(STDOUT_FILENO), &argv)) return NULL;
    if (!wanted.command.count) entry_add(self, &argv, ENTRY_WORDS("/bin/sh", "-c", "exec \"${SHELL:-/bin/sh}\""));
    for (uint32_t i = 0; i < wanted.command.count; i++) BERTH_PUSH(self->arena, argv, wanted.command.items[i]);
    BERTH_PUSH(self->arena, argv, NULL);
    return (char **)argv.items;
}
