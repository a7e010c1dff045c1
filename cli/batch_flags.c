/* Puts the flags of batch work into a submission. Every mistake here names its flag. */
#include "cli/batch_flags.h"

#include "base/clock.h"
#include "formats/batch/batch.h"

#include <errno.h>
#include <sys/stat.h>

static int blame(cli *self, const char *option) { return cli_usage(self, "%s: %s", option, self->err->message); }

int batch_flags_take_format(cli *self, batch_flags *given) {
    static const char *const MEANT_AS_FORMATS[] = {"json", "table", "csv", "jsonl", "tsv", "wide", "xml", "yaml", NULL};
    for (char **text = given->outputs; text && *text; text++) {
        g_autofree char *lower = g_ascii_strdown(*text, -1);
        if (g_str_equal(*text, "json") || g_str_equal(*text, "table"))
            self->json = g_str_equal(*text, "json");
        else if (g_strv_contains(MEANT_AS_FORMATS, lower))
            return cli_usage(self, "--output must be table or json, not \"%s\"; for a file, write ./%s", *text, *text);
        else
            given->output = *text;
    }
    return 0;
}

static int add_dependencies(cli *self, const char *option, char **lists, berth_ending on, berth_submission *job) {
    const char *what = berth_format(self->arena, "a job id of %s", option);
    for (; lists && *lists; lists++) {
        /* What `berth submit --copies` prints has an id on each line. */
        g_auto(GStrv) ids = g_strsplit_set(*lists, ",:\n", 0);
        for (char **id = ids; *id; id++) {
            berth_dependency *dependency = BERTH_ADD(self->arena, job->after);
            dependency->on = on;
            if (cli_job_id(self, what, g_strstrip(*id), &dependency->job)) return -1;
        }
    }
    return 0;
}

static int apply_start(cli *self, const batch_flags *given, berth_submission *job) {
    if (given->begin && batch_parse_time(given->begin, clock_wall(), BATCH_AHEAD, &job->begin, self->err))
        return blame(self, "--begin");
    /* They replace a script's, as with sbatch. Those of manifests hold a pipeline together, and stay. */
    if (!job->source && (given->after || given->after_failure || given->after_any)) job->after.count = 0;
    if (add_dependencies(self, "--after", given->after, BERTH_ENDING_SUCCESS, job) ||
        add_dependencies(self, "--after-failure", given->after_failure, BERTH_ENDING_FAILURE, job))
        return -1;
    return add_dependencies(self, "--after-any", given->after_any, BERTH_ENDING_ANY, job);
}

static int apply_retries(cli *self, const batch_flags *given, berth_submission *job) {
    if (given->retry_on && !given->retries && !job->retry) return cli_usage(self, "--retry-on needs --retries");
    if (given->retries && !job->retry) job->retry = berth_alloc(self->arena, sizeof *job->retry);
    if (!job->retry) return 0;
    if (cli_integer(self, "--retries", given->retries, 0, &job->retry->most)) return -1;
    if (job->retry->most > BATCH_MAX_RETRIES)
        return cli_usage(self, "--retries must be at most %d, not %s", BATCH_MAX_RETRIES, given->retries);
    if (given->retry_on) job->retry->exit_codes.count = 0;
    for (char **text = given->retry_on; text && *text; text++)
        if (batch_parse_exit_codes(*text, self->arena, &job->retry->exit_codes, self->err))
            return blame(self, "--retry-on");
    if (job->retry->most == 0) job->retry = NULL;
    return 0;
}

static int add_variable(cli *self, const char *text, berth_command *what) {
    const berth_label given = cli_label(self, text);
    if (!*given.name || strpbrk(given.name, " \t\n"))
        return cli_usage(self, "--env must be NAME or NAME=VALUE, not \"%s\"", text);
    const char *value = given.value ? given.value : g_getenv(given.name);
    if (!value) return cli_usage(self, "--env: %s is not set here; give it a value, as in %s=1", text, text);
    const char *prefix = berth_format(self->arena, "%s=", given.name);
    berth_strings others = {0};
    for (uint32_t i = 0; i < what->environment.count; i++)
        if (!g_str_has_prefix(what->environment.items[i], prefix))
            BERTH_PUSH(self->arena, others, what->environment.items[i]);
    BERTH_PUSH(self->arena, others, berth_format(self->arena, "%s%s", prefix, value));
    what->environment = others;
    return 0;
}

/* The files of a container, or of a host on another machine, cannot be seen from here. */
static int set_directory(cli *self, const char *option, const char *path, berth_command *what) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    what->directory = what->image ? path : berth_format(self->arena, "%s", absolute);
    if (what->image || self->elsewhere) return 0;
    struct stat found;
    const int cause = stat(absolute, &found) ? errno : S_ISDIR(found.st_mode) ? 0 : ENOTDIR;
    return cause ? cli_usage(self, "%s: cannot use \"%s\": %s", option, path, g_strerror(cause)) : 0;
}

/* No executor makes a directory, and the job would learn that only when its turn had come. */
static int check_file(cli *self, const char *option, const char *pattern, const berth_command *what) {
    if (!pattern || what->image || self->elsewhere) return 0;
    g_autofree char *start = g_canonicalize_filename(what->directory ? what->directory : ".", NULL);
    g_autofree char *path = g_canonicalize_filename(pattern, start), *folder = g_path_get_dirname(path);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return cli_usage(self, "%s: \"%s\" is a directory; add a name such as %%j.out", option, pattern);
    if (strchr(folder, '%') || g_file_test(folder, G_FILE_TEST_IS_DIR)) return 0;
    return cli_usage(self, "%s: \"%s\" would be in %s, which is no directory; make that first", option, pattern,
                     folder);
}

/* What an error calls an option, which the script gave if the command line did not. */
static const char *origin(cli *self, const char *option, const char *given, const berth_command *what) {
    return given || !what->script ? option : berth_format(self->arena, "%s: #SBATCH %s", what->argv.items[0], option);
}

static int apply_files(cli *self, const batch_flags *given, berth_command *what) {
    const char *directory = given->directory ? given->directory : what->script ? what->directory : NULL;
    if (directory && set_directory(self, origin(self, "--chdir", given->directory, what), directory, what)) return -1;
    if (given->output && batch_parse_pattern(given->output, self->arena, &what->output, self->err))
        return blame(self, "--output");
    if (given->errors && batch_parse_pattern(given->errors, self->arena, &what->errors, self->err))
        return blame(self, "--error");
    if (check_file(self, origin(self, "--output", given->output, what), what->output, what)) return -1;
    return check_file(self, origin(self, "--error", given->errors, what), what->errors, what);
}

static int apply_surroundings(cli *self, const batch_flags *given, berth_command *what) {
    if (what->manifest && (given->variables || given->directory))
        return cli_usage(self, "%s cannot change a Job that runs in its image; write it into the manifest",
                         given->variables ? "--env" : "--chdir");
    for (char **text = given->variables; text && *text; text++)
        if (add_variable(self, *text, what)) return -1;
    if (given->signal && batch_parse_signal(given->signal, self->arena, &what->warning, self->err))
        return blame(self, "--signal");
    return apply_files(self, given, what);
}

int batch_flags_apply(cli *self, const batch_flags *given, berth_submission *job) {
    if (given->array && batch_parse_array(given->array, self->arena, &job->array, self->err))
        return blame(self, "--array");
    if (job->array && job->copies > 1) return cli_usage(self, "give --array or --copies, not both");
    /* A job for the simulated executor needs no command, but a wrong value is wrong there too. */
    if (!job->commands.count && apply_surroundings(self, given, &(berth_command){0})) return -1;
    for (uint32_t i = 0; i < job->commands.count; i++)
        if (apply_surroundings(self, given, job->commands.items[i])) return -1;
    return apply_retries(self, given, job) ? -1 : apply_start(self, given, job);
}
