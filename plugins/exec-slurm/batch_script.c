/* Writes the batch script of an attempt. It runs on the first node, and gives srun a second script on its standard
 * input, from which each pod's shell becomes the command. So no word of the job's is an option of Slurm's, or a
 * pattern that Slurm would fill in. */
#include "nodes.h"
#include "tracking.h"

#include <berth/script.h>
#include <inttypes.h>
#include <string.h>

#define SHELL_NAME "[A-Za-z_][A-Za-z0-9_]*="
/* Those that describe a job. A submitter who is in one has them too. */
#define OF_A_JOB "SLURM|SRUN_|BERTH_ARRAY_|CUDA_VISIBLE_DEVICES="
#define OF_A_GANG "(MASTER_ADDR|MASTER_PORT|WORLD_SIZE|RANK|NODE_RANK|BERTH_HOSTS)="

typedef struct {
    const launch *what;
    const berth_command *command;
    GString *text;
    berth_arena *arena;
} writer;

/* sbatch refuses a script with a DOS line break, and reads a line such as `#PBS` as its options even within quotes.
 * Nor can a line of the result end a here-document. */
static const char *quoted(const writer *self, const char *word) {
    g_autofree char *once = g_shell_quote(word);
    g_auto(GStrv) lines = g_strsplit(once, "\n", -1);
    g_autofree char *text = g_strjoinv("''\n''", lines);
    return berth_format(self->arena, "%s", text);
}

static void put(const writer *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void put(const writer *self, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_string_append_vprintf(self->text, format, values);
    va_end(values);
}

static void put_exports(const writer *self, const berth_strings *entries, const char *pattern) {
    g_autoptr(GRegex) passed = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    for (uint32_t i = 0; i < entries->count; i++)
        if (g_regex_match(passed, entries->items[i], 0, NULL))
            put(self, "command export %s\n", quoted(self, entries->items[i]));
}

/* A gang is given its own variables for training. A submitter who is in none has set them on purpose. */
static void put_inherited(const writer *self) {
    const berth_strings *all = &self->what->record->environment;
    bool in_a_gang = false;
    for (uint32_t i = 0; i < all->count; i++) in_a_gang |= g_str_has_prefix(all->items[i], "BERTH_HOSTS=");
    put_exports(self, all, in_a_gang ? "^(?!" OF_A_JOB "|" OF_A_GANG ")" SHELL_NAME : "^(?!" OF_A_JOB ")" SHELL_NAME);
}

static void put_functions(const writer *self) {
    put(self, "berth_fail() { printf '%%s (on node %%s)\\n' \"$1\" \"$SLURMD_NODENAME\" >%s; exit 126; }\n",
        quoted(self, launch_complaint_file(self->what, self->arena)));
    put(self, "berth_check() {\n"
              "set -- \"$1\" \"$2\" \"$({ true >>\"$2\"; } 2>&1)\"\n"
              "[ -z \"$3\" ] || berth_fail \"$1: cannot write to $2: ${3##*: }\"\n"
              "}\n");
    /* Slurm would go to /tmp instead. */
    const char *directory = launch_directory(self->what, self->arena);
    put(self, "cd %s || berth_fail %s\n", quoted(self, directory),
        quoted(self, berth_format(self->arena, "--chdir: cannot enter %s", directory)));
}

static void put_redirection(const writer *self, stream_kind stream, int64_t rank) {
    const bool is_named = stream == STREAM_ERRORS || self->command->output;
    const char *file = quoted(self, launch_file(self->what, stream, rank, self->arena));
    put(self, "berth_check %s %s\n", stream == STREAM_ERRORS ? "--error" : is_named ? "--output" : "'its log'", file);
    put(self, "exec %d>>%s\n", stream == STREAM_ERRORS ? 2 : 1, file);
}

/* A file that all pods share is written through srun, since appends from several machines can overwrite one another. */
static void put_pod_stream(const writer *self, stream_kind stream) {
    if (launch_file_count(self->what, stream, self->arena) < self->what->nodes.count) return;
    put(self, "case $SLURM_PROCID in\n");
    for (uint32_t rank = 0; rank < self->what->nodes.count; rank++) {
        put(self, "%u) ", rank);
        put_redirection(self, stream, rank);
        put(self, ";;\n");
    }
    put(self, "esac\n");
}

static void put_pod_variables(const writer *self) {
    const berth_job *job = self->what->job;
    if (self->what->nodes.count > 1) put(self, "export RANK=\"$SLURM_PROCID\" NODE_RANK=\"$SLURM_PROCID\"\n");
    put(self, "export BERTH_RANK=\"$SLURM_PROCID\" BERTH_NODE=\"$SLURMD_NODENAME\"\n");
    put_exports(self, &self->command->environment, "^(?!(CUDA_VISIBLE_DEVICES|BERTH_RANK|BERTH_NODE)=)" SHELL_NAME);
    put(self, "export JOB_COMPLETION_INDEX=\"$BERTH_RANK\" BERTH_SIZE=%u\n", self->what->nodes.count);
    put(self, "export BERTH_JOB_ID=%" PRId64 " BERTH_ATTEMPT=%" PRId64 "\n", berth_job_number(job),
        berth_job_attempt(job));
    berth_labels own = berth_job_variables(job, self->arena);
    BERTH_PUSH(self->arena, own, (berth_label){"BERTH_JOB_NAME", berth_job_name(job)});
    BERTH_PUSH(self->arena, own, (berth_label){"BERTH_QUEUE", berth_queue_config(berth_job_queue(job))->name});
    BERTH_PUSH(self->arena, own, (berth_label){"BERTH_POD_SET", berth_job_wants(job)->pod_sets.items[0]->name});
    for (uint32_t i = 0; i < own.count; i++)
        put(self, "export %s=%s\n", own.items[i].name, quoted(self, own.items[i].value));
}

/* The copy is unlinked at once, so that no kind of end leaves it behind. Python imports from the folder that it was
 * in, which therefore is not /tmp. */
static void put_script_copy(const writer *self) {
    put(self,
        "set -- \"$(command -p mktemp ./.berth-XXXXXX 2>&- || command -p mktemp \"${HOME:-.}/.berth-XXXXXX\")\"\n");
    put(self, "command exec 9<\"$1\" && command -p rm \"$1\" && printf %%s %s >/proc/$$/fd/9 ||\n",
        quoted(self, self->command->script));
    put(self, "berth_fail 'its script cannot be stored in the working directory, nor in the home directory'\n");
}

static void put_words(const writer *self, const berth_strings *words, uint32_t first) {
    for (uint32_t i = first; i < words->count; i++) put(self, " %s", quoted(self, words->items[i]));
}

/* The braces have the shell read all of it first. */
static void put_pod(const writer *self) {
    const char *script = self->command->script;
    put(self, "{\n");
    put_functions(self);
    put_pod_stream(self, STREAM_OUTPUT);
    launch_has_errors(self->what) ? put_pod_stream(self, STREAM_ERRORS) : put(self, "exec 2>&1\n");
    if (script) put_script_copy(self);
    put_pod_variables(self);
    put(self, "exec");
    if (script) {
        const berth_strings interpreter = berth_script_interpreter(script, self->arena);
        put_words(self, &interpreter, 0);
        put(self, " /proc/$$/fd/9");
    }
    put_words(self, &self->command->argv, script ? 1 : 0);
    put(self, "\n} </dev/null\n");
}

/* Slurm orders the nodes, and so the ranks. A node's name need not be in DNS, but its address is what Slurm uses. */
static void put_gang(const writer *self, const node_listing *known) {
    put(self, "berth_address() {\ncase $1 in\n");
    for (uint32_t i = 0; i < self->what->nodes.count; i++) {
        const slurm_node *node = g_hash_table_lookup(known->by_name, self->what->nodes.items[i]);
        if (node && node->address && *node->address)
            put(self, "%s) set -- %s;;\n", quoted(self, node->name), quoted(self, node->address));
    }
    put(self, "esac\nprintf ,%%s \"$1\"\n}\n"
              "BERTH_HOSTS=$(\"$2\" show hostnames | while read -r node; do berth_address \"$node\"; done)\n"
              "[ \"$BERTH_HOSTS\" ] || berth_fail 'scontrol does not list its nodes'\n"
              "export BERTH_HOSTS=\"${BERTH_HOSTS#,}\"\n");
    put(self, "export MASTER_ADDR=\"${BERTH_HOSTS%%%%,*}\" MASTER_PORT=%d WORLD_SIZE=%u\n", self->what->port,
        self->what->nodes.count);
}

/* Slurm's own --signal can come a minute early, and counts from a limit that is rounded up. The host may be down. */
static void put_warning(const writer *self) {
    const berth_warning_signal *warning = self->command->warning;
    const berth_time limit = berth_job_wants(self->what->job)->time_limit;
    if (!warning || !limit) return;
    put(self,
        "(trap 'kill $!; exit' TERM; \"$4\" %" PRId64 " & wait $! && \"$3\" --signal=%" PRId64 " \"$SLURM_JOB_ID\") &\n"
        "trap 'kill $! 2>&-' EXIT\n",
        MAX((limit - warning->before) / 1000, 1), warning->number);
}

int batch_script_check(const berth_command *what, berth_error *err) {
    for (uint32_t i = 0; i < what->environment.count; i++) {
        const char *entry = what->environment.items[i];
        if (!g_regex_match_simple("^" SHELL_NAME, entry, G_REGEX_RAW, 0))
            return berth_fail(err, "--env: on Slurm a name has only letters, digits and _, unlike \"%.*s\"",
                              (int)strcspn(entry, "="), entry);
    }
    return 0;
}

/* The programs are looked up before the submitter's PATH applies. With a trap, the shell outlasts srun when Slurm ends
 * the job. --overlap lets the command start steps of its own. */
char *batch_script_write(const executor *self, const launch *what) {
    const writer out = {what, what->record->commands.items[0], g_string_new("#!/bin/sh\n"),
                        berth_scratch(self->plugin)};
    put_functions(&out);
    put_redirection(&out, STREAM_OUTPUT, 0);
    launch_has_errors(what) ? put_redirection(&out, STREAM_ERRORS, 0) : put(&out, "exec 2>&1\n");
    put(&out,
        "berth_find() { command -v \"$1\" || echo \"$1\"; }\n"
        "set -- \"$(berth_find srun)\" \"$(berth_find scontrol)\" \"$(berth_find scancel)\" \"$(berth_find sleep)\"\n"
        "unset TZ\n");
    put_inherited(&out);
    if (what->nodes.count > 1) put_gang(&out, &self->nodes->listing);
    put_warning(&out);
    put(&out, "trap : TERM\n"
              "\"$1\" --kill-on-bad-exit=1 --overlap --cpus-per-task=\"$SLURM_CPUS_PER_TASK\" /bin/sh -s <<'END'\n");
    put_pod(&out);
    put(&out, "END\n");
    return g_string_free(out.text, FALSE);
}
