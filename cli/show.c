/* berth show: all that is known of one job or array. */
#include "base/clock.h"
#include "base/terminal.h"
#include "cli/common/common.h"
#include "formats/batch/batch.h"

#include <inttypes.h>
#include <stdio.h>

enum { LABEL_WIDTH = 13, SECOND = 1000, MEBIBYTE = 1 << 20 };

/* Nothing is printed for no text. */
static void print_field(const char *label, const char *text) {
    if (!text || !*text) return;
    g_autofree char *safe = terminal_text(text);
    printf("%-*s%s\n", LABEL_WIDTH, label, safe);
}

/* The same, and frees the text. */
static void print_made(const char *label, char *text) {
    print_field(label, text);
    g_free(text);
}

static void print_time(const char *label, berth_time time) {
    if (time) print_made(label, phrase_clock(time));
}

static void print_labels(const char *label, const berth_labels *all) {
    for (uint32_t i = 0; i < all->count; i++)
        print_made(i ? "" : label, g_strconcat(all->items[i].name, "=", all->items[i].value, NULL));
}

static const char *memory_text(int64_t bytes, berth_arena *arena) {
    return bytes ? berth_amount_text(arena, "memory", berth_add(bytes, MEBIBYTE - 1) / MEBIBYTE * MEBIBYTE) : NULL;
}

static const char *span_text(berth_time span, berth_arena *arena) {
    return span > 0 ? berth_duration_text(arena, span < SECOND ? span : span - span % SECOND) : NULL;
}

static void print_standing(const berth_job_view *job, berth_arena *arena) {
    print_field(job->array ? "Array:" : "Job:", berth_format(arena, "%" PRId64 " (%s)", job->id, job->name));
    if (job->task) print_made("Task:", phrase_id(job));
    print_field("User:", job->user);
    print_field("Queue:", job->queue);
    print_field("State:", berth_format(arena, "%s%s", codec_words_job_state[job->state], job->held ? ", held" : ""));
    if (job->array) print_made("Tasks:", phrase_tasks(job->array));
    print_field("Reason:", job->reason);
    if (job->exit_code.set) print_field("Exit status:", berth_format(arena, "%" PRId64, job->exit_code.value));
    print_time("Submitted:", job->queued);
    print_time("Started:", job->started);
    print_time("Ended:", job->ended);
    print_field("Peak memory:", memory_text(job->peak_memory, arena));
    print_field("CPU time:", span_text(job->cpu_time, arena));
}

static void print_wishes(const berth_job_view *job, berth_arena *arena) {
    print_made("Requests:", phrase_requests(job->spec, arena));
    print_field("Priority:", berth_format(arena, "%" PRId64, job->priority));
    if (job->spec->time_limit) print_field("Time limit:", berth_duration_text(arena, job->spec->time_limit));
    print_field("Executor:", job->executor);
    print_labels("Labels:", &job->labels);
    print_labels("Annotations:", &job->annotations);
}

static void print_retry(const berth_retry *retry, int64_t used) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRId64 " of %" PRId64 " used", used, retry->most);
    for (uint32_t i = 0; i < retry->exit_codes.count; i++)
        g_string_append_printf(text, "%s%" PRId64, i ? ", " : ", only on exit status ", retry->exit_codes.items[i]);
    print_made("Retries:", g_string_free(text, FALSE));
}

static void print_conditions(const berth_job_view *job, berth_arena *arena) {
    static const char *const ENDINGS[] = {
        [BERTH_ENDING_SUCCESS] = "success", [BERTH_ENDING_FAILURE] = "failure", [BERTH_ENDING_ANY] = "end"};
    const berth_conditions *when = job->conditions;
    if (!when) return;
    for (uint32_t i = 0; i < when->after.count; i++) {
        const berth_dependency *each = when->after.items[i];
        print_field(i ? "" : "After:",
                    berth_format(arena, "the %s of %" PRId64, ENDINGS[MIN(each->on, BERTH_ENDING_ANY)], each->job));
    }
    print_time("Begin:", when->begin);
    if (when->retry) print_retry(when->retry, job->retried);
}

/* As a shell would need it. */
static char *command_line(const berth_strings *argv) {
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < argv->count; i++) {
        const char *word = argv->items[i];
        const bool is_plain = *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_")];
        g_autofree char *quoted = is_plain ? g_strdup(word) : g_shell_quote(word);
        g_string_append_printf(text, "%s%s", i ? " " : "", quoted);
    }
    return g_string_free(text, FALSE);
}

static void print_command(const berth_command *what, const char *directory, berth_arena *arena) {
    print_made("Command:", command_line(&what->argv));
    print_field("Image:", what->image);
    print_field("Directory:", what->directory ? what->directory : what->image ? NULL : directory);
    print_field("Output:", what->output);
    print_field("Errors:", what->errors);
    if (!what->warning) return;
    const char *name = batch_signal_name(what->warning->number);
    print_field("Signal:", berth_format(arena, "%s, %s before the time limit",
                                        name ? name : berth_format(arena, "%" PRId64, what->warning->number),
                                        berth_duration_text(arena, what->warning->before)));
}

static const char *outcome_of(const berth_attempt *each, berth_arena *arena) {
    if (each->evicted_by)
        return berth_format(arena, "evicted for job %" PRId64 "%s%s", each->evicted_by,
                            each->evicted_by_user ? " of " : "", each->evicted_by_user ? each->evicted_by_user : "");
    if (each->message && *each->message) return each->message;
    if (each->exit_code.set) return berth_format(arena, "exit status %" PRId64, each->exit_code.value);
    return each->ended ? "ended" : each->started ? "running" : "starting";
}

static void print_attempts(const berth_attempt_list *attempts, berth_arena *arena) {
    if (!attempts->count) return;
    g_autoptr(table) rows = table_new("ATTEMPT STARTED TIME NODES MEMORY CPU OUTCOME");
    for (uint32_t i = 0; i < attempts->count; i++) {
        const berth_attempt *each = attempts->items[i];
        g_autofree char *start = each->started ? phrase_clock(each->started) : NULL;
        table_number(rows, each->number);
        table_value(rows, start);
        table_value(rows, start ? span_text((each->ended ? each->ended : clock_wall()) - each->started, arena) : NULL);
        table_values(rows, &each->nodes, ",");
        table_value(rows, memory_text(each->peak_memory, arena));
        table_value(rows, span_text(each->cpu_time, arena));
        table_text(rows, outcome_of(each, arena));
    }
    putchar('\n');
    table_print(rows);
}

static void print_text(const berth_reply_job *all, berth_arena *arena) {
    print_standing(all->job, arena);
    print_wishes(all->job, arena);
    print_conditions(all->job, arena);
    for (uint32_t i = 0; i < all->commands.count; i++) print_command(all->commands.items[i], all->directory, arena);
    print_attempts(&all->attempts, arena);
}

static int run(cli *self) {
    berth_integers ids = {0};
    if (cli_parse(self, NULL) || cli_expect_operands(self, 1) || cli_job_ids(self, &ids)) return -1;
    const berth_reply_job *all = cli_ask(self, BERTH_REQUEST_JOB_SHOW, &(berth_request_job_show){.job = ids.items[0]});
    if (!all) return -1;
    if (self->json)
        output_line(codec_json(&codec_reply_job, all));
    else
        print_text(all, self->arena);
    return 0;
}

const command command_show = {
    .name = "show",
    .operands = "ID",
    .summary = "Show a job's command, conditions and attempts",
    .details =
        "Each attempt has its nodes, its peak memory and CPU time, and how it ended or whom it was evicted for.\n"
        "Only the job's owner and admins are shown its command.",
    .examples = "berth show 12\n"
                "berth show 20_3 -o json",
    .has_json = true,
    .run = run,
};
