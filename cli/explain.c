/* berth explain: says why a job waits, what would unblock it and when it should start. */
#include "base/clock.h"
#include "base/terminal.h"
#include "cli/common/common.h"

#include <inttypes.h>
#include <stdio.h>

enum { INDENT = 2, LABEL_WIDTH = 11 };

static void print_line(int depth, const char *label, const char *text) {
    if (!text || !*text) return;
    g_autofree char *safe = terminal_text(text);
    printf("%*s%-*s%s\n", depth * INDENT, "", *label ? LABEL_WIDTH : 0, label, safe);
}

static void print_holder(const berth_holder *holder, const char *resource, berth_arena *arena) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "queue %s, %s", holder->queue, berth_amount_text(arena, resource, holder->amount));
    if (holder->borrowed)
        g_string_append_printf(text, " (%s borrowed)", berth_amount_text(arena, resource, holder->borrowed));
    for (uint32_t i = 0; i < holder->jobs.count; i++)
        g_string_append_printf(text, "%s%" PRId64,
                               i                        ? ", "
                               : holder->jobs.count > 1 ? "; largest jobs "
                                                        : "; job ",
                               holder->jobs.items[i]);
    print_line(1, "Held by:", text->str);
}

static void print_verdict(const berth_verdict *verdict, berth_arena *arena) {
    putchar('\n');
    print_line(0, "",
               verdict->flavor ? berth_format(arena, "Pod set %s on flavor %s", verdict->pod_set, verdict->flavor)
                               : berth_format(arena, "Pod set %s", verdict->pod_set));
    print_line(1, "Limit:", berth_format(arena, "%s: %s", verdict->limit, verdict->detail));
    if (verdict->resource && verdict->shortfall)
        print_line(1, "Short by:",
                   berth_format(arena, "%s %s", berth_amount_text(arena, verdict->resource, verdict->shortfall),
                                verdict->resource));
    for (uint32_t i = 0; verdict->resource && i < verdict->holders.count; i++)
        print_holder(verdict->holders.items[i], verdict->resource, arena);
    print_line(1, "Remedy:", verdict->remedy);
}

static void print_start(const berth_reply_explanation *answer, berth_arena *arena) {
    g_autofree char *time =
        g_str_equal(answer->estimate, "at") ? phrase_time(answer->start, clock_wall(), arena) : NULL;
    print_line(0,
               "Start:", berth_format(arena, "%s%s", time ? time : answer->estimate, answer->booked ? ", booked" : ""));
}

static void print_text(const berth_reply_explanation *answer, berth_arena *arena) {
    print_line(0, "Job:",
               answer->job ? berth_format(arena, "%" PRId64 " (%s)", answer->job, answer->name)
                           : berth_format(arena, "%s (a dry run: nothing is queued)", answer->name));
    print_line(0, "Queue:", answer->queue);
    if (answer->job) print_line(0, "State:", codec_words_job_state[answer->state]);
    print_line(0, "Reason:", answer->reason);
    print_line(0, "Earlier:", answer->eviction);
    if (answer->estimate) print_start(answer, arena);
    for (uint32_t i = 0; i < answer->notes.count; i++) print_line(0, "Note:", answer->notes.items[i]);
    for (uint32_t i = 0; i < answer->verdicts.count; i++) print_verdict(answer->verdicts.items[i], arena);
}

int cli_explain(cli *self, const berth_request_job_explain *request) {
    const berth_reply_explanation *answer = cli_ask(self, BERTH_REQUEST_JOB_EXPLAIN, request);
    if (!answer) return -1;
    if (self->json)
        output_line(codec_json(&codec_reply_explanation, answer));
    else
        print_text(answer, self->arena);
    return 0;
}

static int run(cli *self) {
    berth_integers ids = {0};
    if (cli_parse(self, NULL) || cli_job_ids(self, &ids)) return -1;
    if (ids.count != 1) return cli_usage(self, "give one job id");
    return cli_explain(self, &(berth_request_job_explain){.job = ids.items[0]});
}

const command command_explain = {
    .name = "explain",
    .operands = "ID",
    .summary = "Say why a job waits, what would unblock it, and when it should start",
    .details = "For each flavor: the limit that binds, the shortfall and who holds the capacity. For a job that was\n"
               "evicted: by whom and why. `berth submit --dry-run` gives the same answer beforehand.",
    .examples = "berth explain 12\n"
                "berth explain 12 -o json",
    .has_json = true,
    .run = run,
};
